#include "record/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static void fill_standard_streams(void)
{
    /* Such a descriptor refuses reads and writes, like a closed one. */
    int fd;
    do
        fd = open("/", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

void launch_prepare(struct heritage *out)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &out->mask);
    /* If it were ignored, the kernel would reap the command, and its status with it. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &out->child_action);
    getrlimit(RLIMIT_NOFILE, &out->descriptor_limit);
    rlim_t most = out->descriptor_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    fill_standard_streams();
}

void launch_release_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
        if (!isatty(fd))
            close(fd);
    fill_standard_streams();
}

static _Noreturn void become(char *const *command, const struct heritage *heritage, int error_fd)
{
    setrlimit(RLIMIT_NOFILE, &heritage->descriptor_limit);
    sigaction(SIGCHLD, &heritage->child_action, NULL);
    sigprocmask(SIG_SETMASK, &heritage->mask, NULL);
    execvp(command[0], command);
    int error = errno;
    _exit(write(error_fd, &error, sizeof error) < 0 ? 125 : 127);
}

pid_t launch_command(char *const *command, const struct heritage *heritage, int *exec_error)
{
    *exec_error = 0;
    int errors[2];
    if (pipe2(errors, O_CLOEXEC) < 0)
        return -errno;
    pid_t pid = fork();
    if (pid == 0)
        become(command, heritage, errors[1]);
    pid = pid < 0 ? -errno : pid;
    close(errors[1]);
    if (pid > 0 && read(errors[0], exec_error, sizeof *exec_error) > 0) {
        waitpid(pid, NULL, 0);
        pid = -*exec_error;
    }
    close(errors[0]);
    return pid;
}
