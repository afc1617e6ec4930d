/* The options of `record` that belong to continuous profiling. */
#pragma once

#include "cli/cli.h"
#include "fleet/options.h"

enum fleet_flag {
    FLAG_PUSH = 0x200,
    FLAG_SERVICE,
    FLAG_LABEL,
    FLAG_INTERVAL,
    FLAG_TENANT,
    FLAG_PUSH_USER,
    FLAG_PASSWORD_FILE,
    FLAG_CA_FILE,
    FLAG_LISTEN,
    FLAG_EVERY,
    FLAG_KEEP,
};

/* Takes `optarg`, or reports it and returns false. `options` starts zeroed. */
bool fleet_flags_take(struct fleet_options *options, enum fleet_flag flag);

/* Checks that the options go together, and fills in the defaults. */
bool fleet_flags_finish(struct fleet_options *options);
