/* Starts a daemon (fork, setsid, fork, chdir, standard streams to /dev/null) that computes on a
 * thread and exits. The daemon must finish normally and leave its new working folder empty. */
#include "support/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void *worker(void *unused)
{
    burn(0.4);
    return unused;
}

/* A daemon is outside its starter's process group, so a stuck one has to end itself. */
static void limit_lifetime(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {12, 0}}, NULL);
}

static void become_daemon(const char *folder)
{
    limit_lifetime();
    if (setsid() < 0)
        exit(2);
    pid_t child = fork();
    if (child != 0)
        exit(child < 0 ? 3 : 0);
    limit_lifetime();
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || chdir(folder))
        exit(4);
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    pthread_t thread;
    exit(pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL) ? 5 : 0);
}

int main(void)
{
    char folder[] = "daemon-XXXXXX";
    if (!mkdtemp(folder) || prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
        fail("setting up: %m");
    burn(0.1);
    pid_t child = fork();
    if (child < 0)
        fail("fork: %m");
    if (child == 0)
        become_daemon(folder);

    for (int i = 0; i < 2; i++) {
        int status = -1;
        if (wait(&status) < 0 || status != 0)
            fail("the daemon or its parent ended with status %#x", status);
    }
    if (rmdir(folder))
        fail("removing the daemon's folder: %m");
    puts("ok");
}
