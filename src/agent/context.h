#pragma once

#include "agent/thread.h"

/* Lets go of the context of a thread that has ended, and empties its own for the next thread. */
void context_end_thread(struct thread *thread);
