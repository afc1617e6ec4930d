/* The two variables that make a program load our library and find the tool. */
#pragma once

#include "wire/session.h"

/* Sets them in our own environment, for the command to inherit. Returns 0, -ENOENT if the library
 * is not where it belongs, or another negative errno. */
int preloading_prepare(const struct session *session);
