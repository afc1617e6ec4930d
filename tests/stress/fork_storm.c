/* Two threads fork over and over while two others allocate; each child computes, allocates and
 * leaves. Every fork must succeed and every child must end with its own status. */
#include "support/program.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>

__attribute__((noreturn)) static void *allocate_forever(void *unused)
{
    (void)unused;
    for (unsigned i = 0;; i++) {
        void *volatile block = malloc(1 + i % 50000);
        free(block);
    }
}

static void *forker(void *unused)
{
    int round = 0;
    for (double end = now() + 0.7; now() < end; round++) {
        pid_t child = fork();
        if (child < 0)
            fail("fork: %m");
        if (child == 0) {
            burn(round % 8 ? 0.0001 : 0.006);
            void *volatile block = malloc(100000);
            _exit(block ? round % 100 : 101);
        }
        int status;
        if (waitpid(child, &status, 0) != child)
            fail("waitpid: %m");
        if (!WIFEXITED(status) || WEXITSTATUS(status) != round % 100)
            fail("child %d ended with status %#x", round, status);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        if (pthread_create(&threads[i], NULL, i ? allocate_forever : forker, NULL))
            fail("pthread_create failed");
    forker(NULL);
    pthread_join(threads[0], NULL);
    puts("ok");
}
