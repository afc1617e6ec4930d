/* How a rate that was asked for can be delivered. */
#pragma once

#include "wire/session.h"

/* Turns perf events on if the period is shorter than the kernel's tick and they are allowed.
 * Returns false if they are needed and denied. Call it before starting any thread. */
bool rate_choose_trigger(struct settings *settings);
