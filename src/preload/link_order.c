/* gcc's AddressSanitizer refuses to start unless it is the first library, for fear that calls will
 * not reach it. Ours passes them on, so until we have started, which is after it, we stay off the
 * list. An option turns the check off, but programs replace the options. */
#include "preload/preload.h"
#include "preload/real.h"

#include <link.h>

typedef int module_visitor(struct dl_phdr_info *module, size_t size, void *data);

struct visit {
    module_visitor *visitor;
    void *data;
};

static int visit_unless_ours(struct dl_phdr_info *module, size_t size, void *argument)
{
    const struct visit *visit = argument;
    bool is_ours = module->dlpi_addr == (uintptr_t)&preload_header;
    return is_ours ? 0 : visit->visitor(module, size, visit->data);
}

__attribute__((noinline)) static int visit_others(module_visitor *visitor, void *data)
{
    return REAL(dl_iterate_phdr)(visit_unless_ours, &(struct visit){visitor, data});
}

/* It must end in a jump: the C library lists the namespace of whoever it will return to. */
EXPORTED int dl_iterate_phdr(module_visitor *visitor, void *data)
{
    if (preload_state == PRELOAD_UNSTARTED)
        return visit_others(visitor, data);
    return REAL(dl_iterate_phdr)(visitor, data);
}
