#include "support/output_file.h"

#include "base/clock.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

struct output_file {
    int stream; /* what cannot be replaced stays open here; otherwise -1 */
    char path[PATH_MAX];
};

/* Sets `out`, which may be `path`, to the path of `name` as seen from the folder of `path`. */
static int sibling_path(const char *path, const char *name, char out[PATH_MAX])
{
    const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
    size_t folder_length = slash ? (size_t)(slash + 1 - path) : 0;
    size_t name_size = strlen(name) + 1;
    if (folder_length + name_size > PATH_MAX)
        return -ENAMETOOLONG;
    memmove(out, path, folder_length);
    memcpy(out + folder_length, name, name_size);
    return 0;
}

static bool is_in_proc(const char *path)
{
    char folder[PATH_MAX];
    struct statfs system;
    return sibling_path(path, ".", folder) == 0 && statfs(folder, &system) == 0 &&
           system.f_type == PROC_SUPER_MAGIC;
}

/* Unlike realpath(), follows a link whose target does not exist yet. Stops at a link in /proc,
 * which stands for a descriptor and not for the path that it shows. */
static int follow_links(char path[PATH_MAX])
{
    for (int links = 0; links < MAX_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0 || is_in_proc(path))
            return 0;
        target[length] = '\0';
        int err = sibling_path(path, target, path);
        if (err)
            return err;
    }
    return -ELOOP;
}

/* The kernel answers a write past the limit with a fatal signal, so ask first. */
static bool exceeds_size_limit(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur;
}

static int write_all(int fd, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, bytes, size);
        if (written < 0 && errno != EINTR)
            return -errno;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

/* Takes back the signal that comes with a failed write, whatever the program's action for it. */
static int write_stream(int fd, const void *bytes, size_t size)
{
    sigset_t signals, previous;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &previous);
    int err = write_all(fd, bytes, size);
    if (err == -EPIPE || err == -EFBIG) {
        sigdelset(&signals, err == -EPIPE ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return err;
}

static void inherit_rights(int fd, const char *path)
{
    struct stat earlier;
    if (stat(path, &earlier) < 0)
        return;
    /* Only root may give a file away. For others the new file is theirs, which is no error. */
    (void)!fchown(fd, earlier.st_uid, earlier.st_gid);
    fchmod(fd, earlier.st_mode & ACCESSPERMS);
}

/* Writes a new file beside `path` and sets `draft` to its path. A failure leaves nothing. */
static int write_draft(const char *path, const void *bytes, size_t size, char draft[PATH_MAX])
{
    char name[32];
    snprintf(name, sizeof name, ".stacklark-%016" PRIx64,
             hash_mix(clock_now_ns(), (uint64_t)gettid() << 32));
    int err = sibling_path(path, name, draft);
    if (err)
        return err;
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0)
        return -errno;
    inherit_rights(fd, path);
    err = write_all(fd, bytes, size);
    if (!err && size > 0 && fdatasync(fd) < 0 && errno != EINVAL)
        err = -errno;
    if (close(fd) < 0 && !err)
        err = -errno;
    if (err)
        unlink(draft);
    return err;
}

static int replace(const char *path, const void *bytes, size_t size)
{
    char draft[PATH_MAX];
    int err = write_draft(path, bytes, size, draft);
    if (!err && rename(draft, path) < 0) {
        err = -errno;
        unlink(draft);
    }
    return err;
}

/* True for a file that we may write though not replace: its folder is not ours, or it is mounted
 * on its own, as in a container. */
static bool can_only_overwrite(const char *path, int replace_err)
{
    return (replace_err == -EACCES || replace_err == -EPERM || replace_err == -EBUSY ||
            replace_err == -EROFS) &&
           eaccess(path, W_OK) == 0;
}

/* Claims the space first, so that a full disk is met while the earlier content is still there. */
static int overwrite(const char *path, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int err = 0;
    if (size > 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) < 0 && errno != EOPNOTSUPP)
        err = -errno;
    if (!err)
        err = write_all(fd, bytes, size);
    if (!err && ftruncate(fd, (off_t)size) < 0)
        err = -errno;
    if (close(fd) < 0 && !err)
        err = -errno;
    return err;
}

static int check_replaceable(const char *path)
{
    char draft[PATH_MAX];
    if (eaccess(path, W_OK) < 0 && errno != ENOENT)
        return -errno;
    int err = write_draft(path, "", 0, draft);
    if (!err)
        unlink(draft);
    return can_only_overwrite(path, err) ? 0 : err;
}

static int prepare(struct output_file *file, const char *path)
{
    struct stat status;
    if (!*path)
        return -ENOENT;
    /* The kernel goes first, as it refuses links that others have planted in a shared folder. */
    if (stat(path, &status) < 0 && errno != ENOENT)
        return -errno;
    int err = sibling_path("", path, file->path);
    if (!err)
        err = follow_links(file->path);
    if (err)
        return err;
    if (lstat(file->path, &status) < 0 || S_ISREG(status.st_mode))
        return check_replaceable(file->path);
    file->stream = open(file->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return file->stream < 0 ? -errno : 0;
}

int output_file_open(const char *path, struct output_file **out)
{
    struct output_file *file = malloc(sizeof *file);
    if (!file)
        return -ENOMEM;
    file->stream = -1;
    int err = prepare(file, path);
    if (err)
        free(file);
    else
        *out = file;
    return err;
}

int output_file_commit(struct output_file *file, const void *bytes, size_t size)
{
    if (file->stream >= 0)
        return write_stream(file->stream, bytes, size);
    if (exceeds_size_limit(size))
        return -EFBIG;
    int err = replace(file->path, bytes, size);
    return can_only_overwrite(file->path, err) ? overwrite(file->path, bytes, size) : err;
}

void output_file_close(struct output_file *file)
{
    if (file && file->stream >= 0)
        close(file->stream);
    free(file);
}

int output_file_write(const char *path, const void *bytes, size_t size)
{
    struct output_file *file = NULL;
    int err = output_file_open(path, &file);
    if (file)
        err = output_file_commit(file, bytes, size);
    output_file_close(file);
    return err;
}
