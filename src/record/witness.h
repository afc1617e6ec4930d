/* Tells a signal sent to our process group, which the command has had too, from one sent to us
 * alone. Nothing in the signal says which, so an idle child waits in the group to be asked. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* not positive if there is none */
    int fd;
};

/* If it cannot be started, it will have seen nothing. Call it before any thread is started. */
void witness_start(struct witness *witness);

/* Whether it has had the signal since it was last asked. */
bool witness_saw(struct witness *witness, int signal_number);

void witness_stop(struct witness *witness);
