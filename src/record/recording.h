/* One run of `stacklark record`, from starting the command to its exit status. */
#pragma once

#include "profile/profile.h"
#include "wire/session.h"

/* As from `env` or a shell. */
enum { RECORDING_FAILED = 125, RECORDING_CANNOT_RUN = 126, RECORDING_NOT_FOUND = 127 };

struct recording_options {
    char *const *command;
    const char *output_path;
    struct settings settings;
    uint32_t types;    /* as in struct tally_options */
    uint32_t max_rows; /* likewise */
    bool rate_was_asked;
    uint64_t delay_ns;
    uint64_t duration_ns; /* 0 for no limit */
    bool wait_for_daemons;
    bool quiet;
    struct tap *tap; /* or NULL; see tap.h */
    /* Prints one line about a failure. */
    __attribute__((format(printf, 1, 2))) bool (*complain)(const char *format, ...);
};

/* Adds the notes that follow from the options alone. Context: any thread. */
void recording_note_options(const struct recording_options *options, struct profile *profile);

/* Returns the status to exit with. Leaves signals blocked. */
int recording_run(const struct recording_options *options);
