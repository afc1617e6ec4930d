#include "preload/child.h"

#include "agent/aside.h"
#include "agent/guest.h"
#include "base/raw_syscall.h"
#include "preload/environment.h"
#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 256,     /* as much of a script's first line as the kernel reads */
    MAX_INTERPRETERS = 4, /* scripts that run scripts, as far as the kernel follows them */
};

/* Below these limits our share would be most of the room, and loading us could fail outright. */
enum { LEAST_ADDRESS_SPACE_BYTES = 24 << 20, LEAST_DATA_BYTES = 8 << 20 };

static const char *preload_path;
static const char *agent_path;
static const char *loader_path;

static const char *path_of_module(const void *address)
{
    struct dl_find_object module;
    return _dl_find_object((void *)address, &module) == 0 ? module.dlfo_link_map->l_name : "";
}

void child_prepare(void)
{
    preload_path = path_of_module(&preload_header);
    agent_path = path_of_module(lark_private_attach);
    loader_path = path_of_module((const void *)_r_debug.r_ldbase);
}

const char *child_library(void)
{
    return preload_path;
}

/* Tests with the real ids and no capabilities, which is what the child will be left with. */
static bool readable(const char *path)
{
    return RAW_SYSCALL(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
}

static bool look_at(int directory, const char *path, struct stat *out)
{
    return RAW_SYSCALL(SYS_newfstatat, directory, path, out, AT_EMPTY_PATH) == 0;
}

/* Opening a pipe or a device, which exec would refuse, could have effects of its own. */
static bool is_regular(int directory, const char *path)
{
    struct stat status = {0};
    return look_at(directory, path, &status) && S_ISREG(status.st_mode);
}

static bool read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    return RAW_SYSCALL(SYS_pread64, fd, buffer, size, offset) > 0;
}

/* Any other loader belongs to another C library, or to a glibc that may be too old for us. */
static bool is_our_loader(const char *path)
{
    struct stat ours = {0}, theirs = {0};
    return strcmp(path, loader_path) == 0 ||
           (look_at(AT_FDCWD, loader_path, &ours) && look_at(AT_FDCWD, path, &theirs) &&
            ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino);
}

/* A static program has no loader to object, and its children may be ordinary. */
static bool is_foreign_elf(int fd, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != preload_header.e_machine)
        return true;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment) ||
            segment.p_type == PT_LOAD) /* the loader's name comes before these */
            break;
        if (segment.p_type == PT_INTERP) {
            char loader[HEAD_BYTES] = "";
            return read_at(fd, loader, sizeof loader - 1, segment.p_offset) &&
                   !is_our_loader(loader);
        }
    }
    return false;
}

static bool is_foreign(int directory, const char *path)
{
    union {
        char text[HEAD_BYTES + 1];
        Elf64_Ehdr elf;
    } head;
    for (int depth = 0; depth <= MAX_INTERPRETERS && is_regular(directory, path); depth++) {
        bool opens = *path;
        int fd = opens ? (int)RAW_SYSCALL(SYS_openat, directory, path,
                                          O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                       : directory;
        memset(&head, 0, sizeof head);
        bool foreign = read_at(fd, head.text, HEAD_BYTES, 0) &&
                       memcmp(head.text, ELFMAG, SELFMAG) == 0 && is_foreign_elf(fd, &head.elf);
        if (opens && fd >= 0)
            RAW_SYSCALL(SYS_close, fd);
        if (memcmp(head.text, "#!", 2) != 0)
            return foreign;

        char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        directory = AT_FDCWD;
        path = interpreter;
    }
    return false;
}

static const char *search_path(void)
{
    const char *folders = environment_find(environ, "PATH");
    return folders ? folders : "/bin:/usr/bin";
}

size_t child_search_bytes(const char *name)
{
    size_t size = strlen(search_path()) + sizeof "/" + strlen(name);
    return size < PATH_MAX ? size : PATH_MAX;
}

const char *child_search(const char *name, char *room, size_t room_bytes)
{
    if (strchr(name, '/'))
        return name;
    for (const char *folder = search_path();; folder++) {
        size_t size = strcspn(folder, ":");
        if (size + sizeof "/" + strlen(name) <= room_bytes) {
            stpcpy(stpcpy(mempcpy(room, folder, size), size ? "/" : ""), name);
            if (RAW_SYSCALL(SYS_faccessat, AT_FDCWD, room, X_OK) == 0 && is_regular(AT_FDCWD, room))
                return room;
        }
        folder += size;
        if (!*folder)
            return name;
    }
}

static bool is_limited_below(int resource, rlim_t bytes)
{
    struct rlimit limit = {0};
    return RAW_SYSCALL(SYS_prlimit64, 0, resource, NULL, &limit) == 0 && limit.rlim_cur < bytes;
}

enum exec_note child_examine(int directory, const char *path, char *const *environment)
{
    if (!environment_preloads(environment, preload_path))
        return EXEC_ENVIRONMENT_CLEARED;
    if (environment_find(environment, "LD_TRACE_LOADED_OBJECTS"))
        return EXEC_ONLY_LISTING;
    if (is_limited_below(RLIMIT_AS, LEAST_ADDRESS_SPACE_BYTES) ||
        is_limited_below(RLIMIT_DATA, LEAST_DATA_BYTES))
        return EXEC_TIGHT_LIMITS;
    if (!readable(preload_path) || !readable(agent_path))
        return EXEC_PRELOAD_UNREACHABLE;
    /* A descriptor that only names its file cannot be read. */
    char by_number[sizeof "/proc/self/fd/" + 10];
    if (!*path && RAW_SYSCALL(SYS_fcntl, directory, F_GETFL) & O_PATH) {
        snprintf(by_number, sizeof by_number, "/proc/self/fd/%u", (unsigned)directory);
        path = by_number;
    }
    if (is_foreign(directory, path))
        return EXEC_FOREIGN_PROGRAM;
    return environment_find(environment, SESSION_VARIABLE) ? EXEC_STARTING
                                                           : EXEC_ENVIRONMENT_CLEARED;
}

struct examination {
    const char *path;
    char *const *environment;
    enum exec_note note;
};

static void examine(void *argument)
{
    struct examination *examination = argument;
    examination->note = child_examine(AT_FDCWD, examination->path, examination->environment);
}

enum exec_note child_examine_aside(const char *path, char *const *environment)
{
    int saved_errno = errno;
    struct examination examination = {path, environment, EXEC_STARTING};
    if (__libc_single_threaded || !aside_run(examine, &examination))
        examine(&examination);
    errno = saved_errno;
    return examination.note;
}
