/* Forks a process with a sparse 16 GiB heap, whose page tables take many milliseconds to copy.
 * Every fork must finish rather than restart for ever, and the child must see the parent's data. */
#include "support/program.h"

#include <sys/mman.h>
#include <sys/wait.h>

int main(void)
{
    const size_t size = (size_t)16 << 30, stride = (size_t)2 << 20;
    double end = now() + 0.6;
    char *heap = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (heap == MAP_FAILED)
        fail("mmap: %m");
    madvise(heap, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += stride)
        heap[at] = 7;

    for (int round = 0; round < 2 || now() < end; round++) {
        pid_t child = fork();
        if (child < 0)
            fail("fork: %m");
        if (child == 0)
            _exit(heap[size - stride]);
        int status;
        if (waitpid(child, &status, 0) != child)
            fail("waitpid: %m");
        if (!WIFEXITED(status) || WEXITSTATUS(status) != 7)
            fail("the child ended with status %#x", status);
    }
    puts("ok");
}
