/* The file system as a profiled process sees it.
 *
 * Every path that a program gives us is opened here: in its root, with no more than its rights,
 * without blocking, and only if it names a regular file. A view stays usable after its process has
 * gone. It holds a descriptor only if the process has a root that is not ours.
 * Context: any thread. A view never changes once it is made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct view;

struct view_process {
    pid_t pid;       /* as we see it */
    pid_t inner_pid; /* as it sees itself; 0 to take it from /proc */
    uid_t uid;       /* from SO_PEERCRED */
    gid_t gid;
};

/* Call it while the process lives. If it has gone, the view has our root, the given user and group
 * and no other groups. Returns NULL if memory ran out. */
struct view *view_of_process(struct view_process process);

/* For a program that profiles itself. Nothing opened through this view is kept open. */
struct view *view_of_self(void);

/* Views are counted: each view_of_*() and view_retain() needs one release. NULL is ignored. */
struct view *view_retain(struct view *view);
void view_release(struct view *view);

const struct view_process *view_process(const struct view *view);
bool view_is_self(const struct view *view);
bool view_has_our_root(const struct view *view);

/* Whether a file with this owner could have been made by the process, or else by root. */
bool view_trusts_owner(const struct view *view, uid_t owner);

/* The working directory when the view was made, in the process's root; empty if unknown. */
const char *view_directory(const struct view *view);

/* Opens an absolute path for reading. Returns a descriptor or a negative errno; -ENOEXEC means
 * that it is not a regular file. */
int view_open(const struct view *view, const char *path);

/* Likewise for a link under /proc/PID, such as "exe", which reaches even a deleted file. */
int view_open_link(const struct view *view, const char *name);

struct view_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file */
    bool is_executable;
    const char *path; /* in the process's root, without " (deleted)" */
};

/* Calls `visit` for each mapping of a file until it returns true, and says whether it did. */
bool view_find_mapping(const struct view *view,
                       bool (*visit)(void *context, const struct view_mapping *mapping),
                       void *context);

/* Likewise through one of its threads, which works even after the main one has ended. */
bool view_find_mapping_through(const struct view *view, pid_t tid,
                               bool (*visit)(void *context, const struct view_mapping *mapping),
                               void *context);

/* Opens the file of a mapping, through /proc or else by its path. Returns as view_open() does. */
int view_open_mapping(const struct view *view, const struct view_mapping *mapping);
