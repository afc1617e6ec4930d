#include "preload/real.h"

#include <dlfcn.h>

/* The linker gathers the slots, and names the two ends of their section. */
extern struct real_function first_slot[] __asm__("__start_real_functions");
extern struct real_function end_of_slots[] __asm__("__stop_real_functions");

void *real_find(struct real_function *function)
{
    void *address = dlsym(RTLD_NEXT, function->name);
    atomic_store_explicit(&function->address, address, memory_order_relaxed);
    return address;
}

void real_find_all(void)
{
    for (struct real_function *slot = first_slot; slot < end_of_slots; slot++)
        real_find(slot);
}
