#include "preload/child.h"

#include "agent/guest.h"
#include "base/raw_syscall.h"
#include "preload/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 256,     /* as much of a script's first line as the kernel reads */
    MAX_INTERPRETERS = 4, /* scripts that run scripts, as far as the kernel follows them */
};

extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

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
    preload_path = path_of_module(&own_header);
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
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != own_header.e_machine)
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
    for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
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

/* Opening a pipe or a device, which exec would refuse, could have effects of its own. */
static enum exec_note examine_file(int directory, const char *path)
{
    struct stat status = {0};
    if (!look_at(directory, path, &status) || !S_ISREG(status.st_mode))
        return EXEC_FAILED;
    return is_foreign(directory, path) ? EXEC_FOREIGN_PROGRAM : EXEC_STARTING;
}

static enum exec_note examine_in_folder(const char *folder, size_t folder_size, const char *name)
{
    size_t name_size = strlen(name) + 1;
    if (folder_size + name_size >= PATH_MAX)
        return EXEC_FAILED;
    char path[folder_size + 1 + name_size];
    char *end = mempcpy(path, folder, folder_size);
    if (folder_size)
        *end++ = '/';
    memcpy(end, name, name_size);
    if (RAW_SYSCALL(SYS_faccessat, AT_FDCWD, path, X_OK) < 0)
        return EXEC_FAILED;
    return examine_file(AT_FDCWD, path);
}

static enum exec_note examine_along_path(const char *name)
{
    const char *folder = environment_find(environ, "PATH");
    folder = folder ? folder : "/bin:/usr/bin";
    for (;;) {
        size_t size = strcspn(folder, ":");
        enum exec_note note = examine_in_folder(folder, size, name);
        if (note != EXEC_FAILED || !folder[size])
            return note;
        folder += size + 1;
    }
}

enum exec_note child_examine(struct child_file file, char *const *environment)
{
    if (!environment_preloads(environment, preload_path))
        return EXEC_ENVIRONMENT_CLEARED;
    if (!readable(preload_path) || !readable(agent_path))
        return EXEC_PRELOAD_UNREACHABLE;
    bool searches = file.search && !strchr(file.path, '/');
    enum exec_note note =
        searches ? examine_along_path(file.path) : examine_file(file.directory, file.path);
    if (note == EXEC_FOREIGN_PROGRAM)
        return note;
    return environment_find(environment, SESSION_VARIABLE) ? EXEC_STARTING
                                                           : EXEC_ENVIRONMENT_CLEARED;
}
