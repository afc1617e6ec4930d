/* Where the tool puts what the command's processes must be able to reach by name. */
#pragma once

enum { SCRATCH_MAX_FOLDER_BYTES = 60 };

/* A short absolute path with no space or colon, of a folder that we can write if there is any. */
const char *scratch_folder(void);
