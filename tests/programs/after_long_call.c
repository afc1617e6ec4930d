/* A long system call, then short ones, then a little computing, over and over. Prints the CPU
 * seconds of each kind of call. */
#include "support/program.h"

#include <fcntl.h>
#include <stdlib.h>

static char buffer[2 << 20];

__attribute__((noinline)) static void long_call(int fd)
{
    CHECK(read(fd, buffer, sizeof buffer / 2 + (size_t)random() % (sizeof buffer / 2)) > 0);
}

__attribute__((noinline)) static void short_calls(int fd)
{
    for (int i = 0; i < 48; i++)
        CHECK(read(fd, buffer, 16 << 10) > 0);
}

int main(void)
{
    int fd = open("/dev/urandom", O_RDONLY);
    double in_long = 0;
    double in_short = 0;
    while (in_long + in_short < 3) {
        double start = cpu_now();
        long_call(fd);
        double middle = cpu_now();
        short_calls(fd);
        in_long += middle - start;
        in_short += cpu_now() - middle;
        spin((int)(random() % 2000000));
    }
    printf("long_call %f\nshort_calls %f\n", in_long, in_short);
}
