#include "symbols/view.h"

#include "symbols/rights.h"
#include "symbols/rooted_path.h"
#include "symbols/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* O_NONBLOCK, because even a regular file can block an open, by a lease. */
enum { READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

struct view {
    _Atomic unsigned references;
    struct view_process process;
    bool is_self;
    bool lowers_rights; /* we are root and it is not */
    struct rights rights;
    int root_fd;     /* -1 if its root is ours */
    char *root_path; /* what /proc puts in front of its paths after a chroot, or NULL */
    char *directory;
};

struct proc_path {
    char text[96];
};

static struct proc_path proc_path(const struct view *view, const char *name)
{
    struct proc_path path;
    if (view->is_self)
        (void)snprintf(path.text, sizeof path.text, "/proc/self/%s", name);
    else
        (void)snprintf(path.text, sizeof path.text, "/proc/%d/%s", view->process.pid, name);
    return path;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

/* Turns a path that /proc shows us into the one that the process would use. */
static const char *path_in_root(const struct view *view, const char *path)
{
    const char *rest = view->root_path ? after_prefix(path, view->root_path) : NULL;
    if (rest && !*rest)
        return "/";
    return rest && *rest == '/' ? rest : path;
}

static char *read_path_link(const struct view *view, const char *name)
{
    char path[PATH_MAX];
    ssize_t size = readlink(proc_path(view, name).text, path, sizeof path - 1);
    if (size <= 0)
        return NULL;
    path[size] = '\0';
    return strdup(path_in_root(view, path));
}

static bool is_other_file(const char *path, const char *other_path)
{
    struct stat one;
    struct stat other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 &&
           (one.st_dev != other.st_dev || one.st_ino != other.st_ino);
}

static int take_root(struct view *view)
{
    struct proc_path root = proc_path(view, "root");
    if (!is_other_file(root.text, "/") &&
        !is_other_file(proc_path(view, "ns/mnt").text, "/proc/self/ns/mnt"))
        return -1;
    view->root_path = read_path_link(view, "root");
    return roots_acquire(root.text);
}

static bool next_number(const char **text, unsigned long *number)
{
    char *end;
    *number = strtoul(*text, &end, 10);
    bool found = end != *text;
    *text = end;
    return found;
}

/* Takes the groups and the innermost pid. The groups count only while the process is still the user
 * who connected: it may have run a setuid program since, or its pid may be another's by now. */
static void read_status(struct view *view)
{
    FILE *status = fopen(proc_path(view, "status").text, "re");
    if (!status)
        return;
    bool wants_inner_pid = view->process.inner_pid == 0;
    bool same_user = true;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, status) > 0) {
        const char *rest = line + strcspn(line, "\t");
        unsigned long number;
        if (after_prefix(line, "Uid:")) {
            while (next_number(&rest, &number))
                same_user &= number == view->process.uid;
        } else if (after_prefix(line, "Groups:") && same_user) {
            while (next_number(&rest, &number))
                (void)ARRAY_PUSH(&view->rights.groups, (gid_t)number);
        } else if (after_prefix(line, "NSpid:") && wants_inner_pid) {
            while (next_number(&rest, &number))
                view->process.inner_pid = (pid_t)number;
        }
    }
    free(line);
    (void)fclose(status);
}

static struct view *create(struct view_process process, bool is_self)
{
    struct view *view = malloc(sizeof *view);
    if (!view)
        return NULL;
    *view = (struct view){
        .references = 1,
        .process = process,
        .is_self = is_self,
        .lowers_rights = process.uid != 0 && geteuid() == 0,
        .rights = {.uid = process.uid, .gid = process.gid},
    };
    if (view->lowers_rights || !process.inner_pid)
        read_status(view);
    if (!view->process.inner_pid)
        view->process.inner_pid = process.pid;
    view->root_fd = is_self ? -1 : take_root(view);
    view->directory = read_path_link(view, "cwd");
    return view;
}

struct view *view_of_process(struct view_process process)
{
    return create(process, false);
}

struct view *view_of_self(void)
{
    return create((struct view_process){getpid(), getpid(), geteuid(), getegid()}, true);
}

struct view *view_retain(struct view *view)
{
    if (view)
        atomic_fetch_add(&view->references, 1);
    return view;
}

void view_release(struct view *view)
{
    if (!view || atomic_fetch_sub(&view->references, 1) > 1)
        return;
    if (view->root_fd >= 0)
        roots_release(view->root_fd);
    free(view->rights.groups.items);
    free(view->root_path);
    free(view->directory);
    free(view);
}

const struct view_process *view_process(const struct view *view)
{
    return &view->process;
}

bool view_is_self(const struct view *view)
{
    return view->is_self;
}

bool view_has_our_root(const struct view *view)
{
    return view->root_fd < 0;
}

bool view_trusts_owner(const struct view *view, uid_t owner)
{
    /* A server that starts as root has since become the owner of its folder in /proc. */
    struct stat status;
    return owner == view->process.uid || owner == 0 ||
           (stat(proc_path(view, "").text, &status) == 0 && owner == status.st_uid);
}

const char *view_directory(const struct view *view)
{
    return view->directory ? view->directory : "";
}

/* An O_PATH descriptor touches no driver, and reopening it cannot reach any other file. */
static int reopen_if_regular(int path_fd)
{
    struct stat status;
    if (fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOEXEC;
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/thread-self/fd/%d", path_fd);
    int fd = open(path, READ_FLAGS);
    return fd < 0 ? -errno : fd;
}

static int open_in_root(int root_fd, const char *path)
{
    int path_fd = rooted_path_open(root_fd, path);
    if (path_fd < 0)
        return path_fd;
    int fd = reopen_if_regular(path_fd);
    close(path_fd);
    return fd;
}

/* A program has no reason to race with itself, and it may live where there is no /proc. */
static int open_for_self(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return -ENOEXEC;
    int fd = open(path, READ_FLAGS);
    return fd < 0 ? -errno : fd;
}

/* Opens `path` with `fd` as its root, or with no `path` reopens `fd` itself. */
static int open_with_its_rights(const struct view *view, int fd, const char *path)
{
    struct rights own;
    if (view->lowers_rights && !rights_assume(&view->rights, &own))
        return -EPERM;
    int result = path ? open_in_root(fd, path) : reopen_if_regular(fd);
    if (view->lowers_rights)
        rights_restore(&own);
    return result;
}

static int open_from(const struct view *view, const char *start, const char *path)
{
    int start_fd = open(start, O_PATH | O_CLOEXEC);
    if (start_fd < 0)
        return -errno;
    int fd = open_with_its_rights(view, start_fd, path);
    close(start_fd);
    return fd;
}

int view_open(const struct view *view, const char *path)
{
    if (path[0] != '/')
        return -ENOENT;
    if (view->is_self)
        return open_for_self(path);
    if (view_has_our_root(view))
        return open_from(view, "/", path);
    return open_with_its_rights(view, view->root_fd, path);
}

int view_open_link(const struct view *view, const char *name)
{
    return open_from(view, proc_path(view, name).text, NULL);
}

static bool parse_mapping(const struct view *view, char *line, struct view_mapping *out)
{
    char *path = strchr(line, '/');
    if (!path)
        return false;
    path[strcspn(path, "\n")] = '\0';
    char *note = strrchr(path, ' ');
    if (note && strcmp(note, " (deleted)") == 0)
        *note = '\0';

    char *next;
    out->start = strtoull(line, &next, 16);
    out->end = strtoull(next + 1, &next, 16);
    out->is_executable = next[strlen(" rw")] == 'x';
    out->offset = strtoull(next + strlen(" rwxp"), NULL, 16);
    out->path = path_in_root(view, path);
    return true;
}

bool view_find_mapping_through(const struct view *view, pid_t tid,
                               bool (*visit)(void *context, const struct view_mapping *mapping),
                               void *context)
{
    char name[32] = "maps";
    if (tid)
        (void)snprintf(name, sizeof name, "task/%d/maps", tid);
    FILE *maps = fopen(proc_path(view, name).text, "re");
    if (!maps)
        return false;
    bool found = false;
    char *line = NULL;
    size_t capacity = 0;
    while (!found && getline(&line, &capacity, maps) > 0) {
        struct view_mapping mapping;
        found = parse_mapping(view, line, &mapping) && visit(context, &mapping);
    }
    free(line);
    (void)fclose(maps);
    return found;
}

bool view_find_mapping(const struct view *view,
                       bool (*visit)(void *context, const struct view_mapping *mapping),
                       void *context)
{
    return view_find_mapping_through(view, 0, visit, context);
}

int view_open_mapping(const struct view *view, const struct view_mapping *mapping)
{
    /* This is sure to be the right file, but only root may follow it. */
    char name[48];
    (void)snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
                   mapping->end);
    int fd = view_open_link(view, name);
    return fd >= 0 ? fd : view_open(view, mapping->path);
}
