/* Ways to copy a process that run no fork handlers. */
#pragma once

#include <stdint.h>

/* Starts sampling a child that was cloned with these flags, if it is a process of its own.
 * Context: that child, at once. */
void fork_follow(uint64_t clone_flags);
