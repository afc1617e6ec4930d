/* Four threads call dl_iterate_phdr() and backtrace() in a loop, as loggers and crash reporters do.
 * The walk must always find this program's code, and a backtrace from one place must keep its
 * depth. */
#include "stress/hazard.h"

#include <execinfo.h>
#include <link.h>
#include <stdint.h>

static int find_code(struct dl_phdr_info *info, size_t size, void *found)
{
    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)find_code - info->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz)
            ++*(int *)found;
    }
    return 0;
}

static void *worker(void *unused)
{
    int first_depth = 0;
    for (double end = now() + 0.7; now() < end;) {
        for (int i = 0; i < 20; i++) {
            int found = 0;
            dl_iterate_phdr(find_code, &found);
            if (found != 1)
                fail("this program's code is in %d segments", found);
        }
        void *frames[64];
        int depth = backtrace(frames, 64);
        if (!first_depth)
            first_depth = depth;
        if (depth < 2 || depth != first_depth)
            fail("backtrace depth went from %d to %d", first_depth, depth);
    }
    return unused;
}

int main(void)
{
    run_threads(4, worker, NULL);
    puts("ok");
}
