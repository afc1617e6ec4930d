/* Alternates, about once a tick, between a function that computes and one that works in the
 * kernel. Prints the CPU seconds of each. With an argument it only computes. */
#include "support/program.h"

#include <fcntl.h>
#include <stdlib.h>

__attribute__((noinline)) static void in_user(void)
{
    spin(2000000 +
         (int)(random() % 4000000)); /* uneven, so as not to fall in step with the samples */
}

__attribute__((noinline)) static void in_kernel(int fd)
{
    static char buffer[1 << 20];
    CHECK(read(fd, buffer, sizeof buffer) > 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    int fd = open("/dev/urandom", O_RDONLY);
    double user = 0;
    double kernel = 0;
    for (double start = cpu_now(); user + kernel < 1.5;) {
        in_user();
        double middle = cpu_now();
        if (argc == 1)
            in_kernel(fd);
        double end = cpu_now();
        user += middle - start;
        kernel += end - middle;
        start = end;
    }
    printf("in_user %f\nin_kernel %f\n", user, kernel);
}
