/* Starts itself again in every way, with SIGWINCH blocked, ignored, pending or none of these, and
 * with and without its environment. The new program must find just that state, and an environment
 * that was emptied must be empty. */
#include "stress/hazard.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>

enum { BLOCKED = 1, IGNORED = 2, PENDING = 4, ANY_OTHER_BLOCKED = 8, NO_ENVIRONMENT = 16 };
enum way { EXECVE, EXECLE, EXECVPE, FEXECVE, EXECVEAT, BY_NUMBER, VFORK, SPAWN, SPAWNP, WAYS };

static char *self;

static int current_state(void)
{
    struct sigaction action;
    sigaction(SIGWINCH, NULL, &action);
    int state = (is_blocked(SIGWINCH) ? BLOCKED : 0) |
                (action.sa_handler == SIG_IGN ? IGNORED : 0) |
                (is_pending(SIGWINCH) ? PENDING : 0) | (*environ ? 0 : NO_ENVIRONMENT);
    for (int signal = 1; signal < NSIG; signal++)
        state |= signal != SIGWINCH && is_blocked(signal) ? ANY_OTHER_BLOCKED : 0;
    return state;
}

static void replace(enum way way, char **arguments, char **environment)
{
    switch (way) {
    case EXECLE:
        execle(self, self, "report", NULL, environment);
        break;
    case EXECVPE:
        execvpe(self, arguments, environment);
        break;
    case FEXECVE:
        fexecve(open(self, O_RDONLY | O_CLOEXEC), arguments, environment);
        break;
    case EXECVEAT:
        execveat(AT_FDCWD, self, arguments, environment, 0);
        break;
    case BY_NUMBER:
        syscall(SYS_execve, self, arguments, environment);
        break;
    default:
        execve(self, arguments, environment);
    }
    _exit(100);
}

static pid_t start(enum way way, int state)
{
    char *arguments[] = {self, "report", NULL}, *nothing[] = {NULL};
    char **environment = state & NO_ENVIRONMENT ? nothing : environ;
    pid_t child = -1;
    if (way == SPAWN || way == SPAWNP) {
        (way == SPAWN ? posix_spawn : posix_spawnp)(&child, self, NULL, NULL, arguments,
                                                    environment);
        return child;
    }
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    child = way == VFORK ? vfork() : fork();
    if (child == 0) {
        if (state & PENDING)
            kill(getpid(), SIGWINCH);
        replace(way, arguments, environment);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    return child;
}

/* The shell may clear the mask, but it passes on what is ignored. */
static void try_shells(int state)
{
    char command[4096];
    snprintf(command, sizeof command, "exec '%s' report", self);
    // NOLINTBEGIN(cert-env33-c)
    CHECK((WEXITSTATUS(system(command)) & ~BLOCKED) == (state & IGNORED));
    CHECK((WEXITSTATUS(pclose(popen(command, "r"))) & ~BLOCKED) == (state & IGNORED));
    // NOLINTEND(cert-env33-c)
}

static void try_state(int state)
{
    signal(SIGWINCH, state & IGNORED ? SIG_IGN : SIG_DFL);
    change_mask(SIG_SETMASK, set_of(state & BLOCKED ? SIGWINCH : 0));
    for (enum way way = 0; way < (state & PENDING ? SPAWN : WAYS); way++) {
        for (int emptied = 0; emptied <= NO_ENVIRONMENT; emptied += NO_ENVIRONMENT) {
            int status = status_of(start(way, state | emptied));
            if (status != W_EXITCODE(state | emptied, 0))
                fail("way %d with state %d gave status %#x", way, state | emptied, status);
        }
    }
    try_shells(state);
    CHECK(execl("./absent", "absent", NULL) < 0 && errno == ENOENT);
    burn_cpu(4 * A_FEW_TICKS);
    CHECK(current_state() == (state & ~PENDING));
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return current_state();
    self = argv[0];
    try_state(0);
    try_state(BLOCKED);
    try_state(IGNORED);
    try_state(BLOCKED | PENDING);
    puts("ok");
}
