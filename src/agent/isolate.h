/* Membership of isolates. A membership is the address of an isolate plus a role, as a context keeps
 * it; 0 is none, for which these do nothing. No call takes a lock or allocates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A mutator of an exclusive isolate has a seat for as long as its context is current. */
bool isolate_take_seat(uintptr_t membership);
void isolate_give_seat(uintptr_t membership);

/* Ends a membership that has no seat. */
void isolate_leave(uintptr_t membership);
