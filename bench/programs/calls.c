/* Prints the nanoseconds of CPU time that the API call named by the argument takes. */
#include "support/program.h"

#include <stacklark.h>
#include <string.h>

enum { REPEATS = 20000000 };

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    lark_isolate *isolate = lark_isolate_create("bench");
    double start = cpu_now();
    if (strcmp(argv[1], "tag") == 0) {
        for (int i = 0; i < REPEATS; i++)
            lark_set_vm_tag((lark_tag)i & 1);
    } else if (strcmp(argv[1], "disable") == 0) {
        for (int i = 0; i < REPEATS; i++)
            CHECK(lark_thread_disable_profiling() == 0 && lark_thread_enable_profiling() == 0);
    } else {
        for (int i = 0; i < REPEATS; i++)
            CHECK(lark_isolate_enter(isolate, LARK_MUTATOR) == 0 && lark_isolate_exit() == 0);
    }
    printf("%f\n", (cpu_now() - start) * 1e9 / REPEATS);
}
