/* The program's alternate signal stack.
 *
 * The kernel knows only ours, so no tick ever lands on a stack that is too small, in use or freed.
 * When the kernel puts the frame of one of the program's SA_ONSTACK handlers there, we move it to
 * where it would have been. All is signal-safe, and concerns the calling thread. */
#pragma once

#include "preload/machine.h"

/* Takes note of a stack that was installed before we started, and makes way for ours. */
void altstack_take_over(void);

/* Installs the program's stack, or none, in place of ours. */
void altstack_give_back(void);

/* Moves a signal frame off our stack, and updates `entry`. Context: every signal blocked. */
void altstack_move_frame(struct handler_entry *entry);

/* Shows a handler the program's stack in its context, and disarms it if it asks for that. Returns
 * what the kernel put there, which altstack_leave_handler must be given. */
stack_t altstack_enter_handler(ucontext_t *context);
void altstack_leave_handler(ucontext_t *context, stack_t kernels);
