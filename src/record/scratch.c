#include "record/scratch.h"

#include "base/macros.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *scratch_folder(void)
{
    /* TMPDIR comes last: it is often private, and a child may become another user. */
    const char *folders[] = {"/tmp", "/dev/shm", "/var/tmp", getenv("TMPDIR")};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *folder = folders[i];
        if (folder && *folder == '/' && strlen(folder) <= SCRATCH_MAX_FOLDER_BYTES &&
            !strpbrk(folder, " :$") && access(folder, W_OK | X_OK) == 0)
            return folder;
    }
    return folders[0];
}
