/* Prints what glibc's debugging allocator does for it. With an argument it then writes past a
 * block.
 */
#include "support/program.h"

#include <malloc.h>
#include <mcheck.h>
#include <stdlib.h>

enum { SIZE = 2000 };

static void *kept[6];

__attribute__((noinline)) static void keep_blocks(void)
{
    kept[0] = malloc(SIZE);
    kept[1] = calloc(1, SIZE);
    kept[2] = realloc(malloc(1), SIZE);
    kept[3] = aligned_alloc(16, SIZE);
    kept[4] = memalign(16, SIZE);
    CHECK(posix_memalign(&kept[5], 16, SIZE) == 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    mtrace();
    keep_blocks();
    muntrace();
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        printf("%d\n", malloc_usable_size(kept[i]) == SIZE);
    volatile unsigned char *block = kept[0];
    printf("%d\n", block[SIZE / 2]);
    fflush(stdout);
    if (argc > 1) {
        block[SIZE] ^= 1;
        free(kept[0]);
    }
}
