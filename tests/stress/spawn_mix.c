/* Starts shell commands with vfork(), posix_spawn(), system() and popen() between bursts of
 * computing. Each must give its exact status and output, and no unknown child may be left. */
#include "support/program.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static char *const exit_3[] = {"sh", "-c", "exit 3", NULL};

static void expect_3(const char *how, int status)
{
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 3)
        fail("%s: status %#x", how, status);
    burn_cpu(0.003);
}

static int wait_for(pid_t child)
{
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        fail("no child to wait for: %m");
    return status;
}

static pid_t start_with_vfork(void)
{
    pid_t child = vfork();
    if (child == 0) {
        execv("/bin/sh", exit_3);
        _exit(127);
    }
    return child;
}

int main(void)
{
    for (double end = process_cpu_now() + 0.2; process_cpu_now() < end;) {
        expect_3("vfork", wait_for(start_with_vfork()));

        pid_t child;
        if (posix_spawn(&child, "/bin/sh", NULL, NULL, exit_3, environ))
            fail("posix_spawn failed");
        expect_3("posix_spawn", wait_for(child));

        expect_3("system", system("exit 3"));

        char text[64] = "";
        FILE *output = popen("echo hello; exit 3", "r");
        if (!output || !fread(text, 1, sizeof text - 1, output) || strcmp(text, "hello\n") != 0)
            fail("popen gave '%s'", text);
        expect_3("popen", pclose(output));
    }
    if (waitpid(-1, NULL, WNOHANG) != -1 || errno != ECHILD)
        fail("there is a child that this program did not start");
    puts("ok");
}
