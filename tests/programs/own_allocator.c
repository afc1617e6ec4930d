/* With OWN, a program that has its own malloc. Otherwise one that only takes the address of the C
 * library's, and with PLUGIN a library whose constructor allocates. */
#include <stdlib.h>

#ifdef OWN
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}
#endif

static void *(*volatile allocate)(size_t);
static void *volatile block;

#ifdef PLUGIN
__attribute__((constructor)) static void construct(void)
#else
int main(void)
#endif
{
    allocate = malloc;
    block = allocate(64 << 20);
    block = NULL;
}
