/* Six threads allocate, grow and free blocks of many sizes through every common call, and swap them
 * with each other. Blocks must keep their contents and alignment, and calloc() must return zeros.
 * */
#include "stress/hazard.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>

enum { SLOTS = 512 };
static _Atomic(unsigned char *) slots[SLOTS];
static atomic_uint next_seed = 1;

static unsigned char *make_block(size_t size, int how)
{
    void *block = NULL;
    if (how == 0)
        block = malloc(size);
    else if (how == 1)
        block = calloc(1, size);
    else if (how == 2)
        block = realloc(strdup("grown"), size);
    else if (posix_memalign(&block, 256, size) || (uintptr_t)block % 256)
        fail("posix_memalign failed or gave a misaligned block");
    if (!block || malloc_usable_size(block) < size)
        fail("no usable block of %zu bytes", size);

    unsigned char *bytes = block;
    if ((how == 1 && bytes[size - 1]) || (how == 2 && strcmp(block, "grown") != 0))
        fail("calloc or realloc gave the wrong contents");
    memcpy(bytes, &size, sizeof size);
    bytes[size - 1] = size % 251;
    return bytes;
}

static void *worker(void *unused)
{
    unsigned seed = next_seed++;
    for (double end = now() + 0.7; now() < end;) {
        size_t size = 16 + rand_r(&seed) % (rand_r(&seed) % 64 ? 2000 : 400000);
        unsigned char *block = make_block(size, rand_r(&seed) % 4);
        block = atomic_exchange(&slots[rand_r(&seed) % SLOTS], block);
        if (!block)
            continue;
        memcpy(&size, block, sizeof size);
        if (size > malloc_usable_size(block) || block[size - 1] != size % 251)
            fail("a block was overwritten");
        free(block);
    }
    return unused;
}

int main(void)
{
    run_threads(6, worker, NULL);
    puts("ok");
}
