/* Runs one of its functions in a second mapping of its own file, as V8 does with its builtins. */
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>
#include <time.h>

/* The start of the file. Code lies as far from it in memory as on disk. */
extern const char file_start[] __asm__("__ehdr_start");

static void count_down(void)
{
    for (volatile int i = 1000000; i > 0; i--)
        continue;
}

int main(void)
{
    size_t offset = (size_t)((const char *)count_down - file_start);
    char *copy = mmap(NULL, offset + 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                      open("/proc/self/exe", O_RDONLY), 0);
    if (copy == MAP_FAILED)
        return 1;
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        ((void (*)(void))(copy + offset))();
    return 0;
}
