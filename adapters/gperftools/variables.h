/* The CPUPROFILE variables. A program with raised privileges sees none of them. */
#pragma once

#include "stacklark_profile.h"

struct lark_profiler_options variables_options(void);

/* The file of the whole run, for the caller to free, or NULL. Call it once: it tells this process's
 * children to use other files. */
char *variables_claim_path(void);

/* The signal that starts and stops profiling, or 0. */
int variables_toggle_signal(void);
