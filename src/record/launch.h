/* Starts the command with exactly the signal actions, mask, limits and descriptors that we had. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

/* What the tool changes about itself, as it was before. */
struct heritage {
    sigset_t mask;
    struct sigaction child_action;
    struct rlimit descriptor_limit;
};

/* Readies the tool to be a parent: blocks the signals of failed writes, lifts the limit on
 * descriptors, and keeps its own files off closed standard streams. Call it before opening any, or
 * blocking any other signal. */
void launch_prepare(struct heritage *out);

/* Closes our copies of standard input and output, unless they are a terminal, so that the other end
 * of a pipe notices when the command closes its own. */
void launch_release_streams(void);

/* Returns the command's pid, or a negative errno. `*exec_error` is then 0 unless exec failed. */
pid_t launch_command(char *const *command, const struct heritage *heritage, int *exec_error);
