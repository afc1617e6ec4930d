/* Computes and at once replaces itself with exec, 30 times; the last image gets an empty
 * environment. No image may be killed by a left-over timer or signal, and the last must find no
 * signal blocked. */
#include "support/program.h"

#include <signal.h>
#include <stdlib.h>

enum { IMAGES = 30 };

int main(int argc, char **argv)
{
    int image = argc > 1 ? atoi(argv[1]) : 0;
    sigset_t mask;
    sigemptyset(&mask);
    if (image == 0)
        sigprocmask(SIG_SETMASK, &mask, NULL);

    if (image < IMAGES) {
        char next[16];
        snprintf(next, sizeof next, "%d", image + 1);
        char *args[] = {argv[0], next, NULL}, *empty[] = {NULL};
        execv("./absent", args); /* fails, like the first tries of a search along PATH */
        burn(0.008 + image * 0.0001);
        execve("/proc/self/exe", args, image + 1 < IMAGES ? environ : empty);
        fail("execve: %m");
    }

    burn(0.15);
    sigprocmask(SIG_SETMASK, NULL, &mask);
    for (int sig = 1; sig <= SIGRTMAX; sig++)
        if (sigismember(&mask, sig) == 1)
            fail("signal %d is blocked in the new image", sig);
    puts("ok");
}
