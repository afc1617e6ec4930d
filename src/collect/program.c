#include "collect/program.h"

#include <dlfcn.h>
#include <gelf.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* As in the kernel. */
enum { MAX_INTERPRETERS = 4, FIRST_LINE_BYTES = 256 };

/* The linker's name for the header of the file that holds this code. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static bool gains_rights(int fd, const struct view_process *process)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != process->uid) ||
           ((status.st_mode & S_ISGID) && status.st_gid != process->gid) ||
           (process->uid != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

/* Any other belongs to another C library, or to a glibc that may be too old for our libraries. The
 * wrappers judge a child by the same rule. */
static bool is_our_linker(const char *path)
{
    Dl_info linker;
    struct stat ours, theirs;
    if (!dladdr((const void *)_r_debug.r_ldbase, &linker)) // NOLINT(performance-no-int-to-ptr)
        return true;
    return stat(linker.dli_fname, &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static enum program_obstacle inspect_linker(int fd, const GElf_Phdr *segment)
{
    char path[256] = "";
    bool is_read = pread(fd, path, sizeof path - 1, (off_t)segment->p_offset) > 0;
    return is_read && !is_our_linker(path) ? PROGRAM_FOREIGN : PROGRAM_NO_OBSTACLE;
}

static enum program_obstacle inspect_elf(int fd, Elf *elf)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return PROGRAM_NO_OBSTACLE;
    if (header.e_machine != own_header.e_machine || header.e_ident[EI_CLASS] != ELFCLASS64)
        return PROGRAM_FOREIGN;
    GElf_Phdr segment;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return inspect_linker(fd, &segment);
    return PROGRAM_STATIC;
}

static enum program_obstacle inspect_binary(const struct view *view, int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    enum program_obstacle obstacle = inspect_elf(fd, elf);
    elf_end(elf);
    if (obstacle == PROGRAM_NO_OBSTACLE && gains_rights(fd, view_process(view)))
        return PROGRAM_SETUID;
    return obstacle;
}

static int open_path(const struct view *view, const char *path)
{
    char absolute[2 * PATH_MAX];
    snprintf(absolute, sizeof absolute, "%s/%s", view_directory(view), path);
    return view_open(view, *path == '/' ? path : absolute);
}

static int open_program(const struct view *view, const char *name)
{
    const char *folder = strchr(name, '/') ? NULL : getenv("PATH");
    while (folder && *folder) {
        char path[PATH_MAX];
        size_t size = strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s%s%s", (int)size, folder, size ? "/" : "", name);
        int fd = open_path(view, path);
        if (fd >= 0)
            return fd;
        folder += size + (folder[size] == ':');
    }
    return open_path(view, name);
}

/* Returns the interpreter's path, within `line`, or NULL if the file is not a script. */
static const char *read_interpreter(int fd, char line[FIRST_LINE_BYTES])
{
    ssize_t size = pread(fd, line, FIRST_LINE_BYTES - 1, 0);
    if (size < 2 || memcmp(line, "#!", 2) != 0)
        return NULL;
    line[size] = '\0';
    char *path = line + 2 + strspn(line + 2, " \t");
    path[strcspn(path, " \t\n")] = '\0';
    return path;
}

bool program_is_linker(const char *path)
{
    return strstr(path, "/ld-linux");
}

enum program_obstacle program_inspect(const struct view *view, const char *path)
{
    char line[FIRST_LINE_BYTES];
    enum program_obstacle obstacle = PROGRAM_NO_OBSTACLE;
    /* The dynamic linker looks static, but when run as a command it preloads as usual. */
    for (int i = 0; path && i <= MAX_INTERPRETERS && !program_is_linker(path); i++) {
        int fd = open_program(view, path);
        if (fd < 0)
            break;
        path = read_interpreter(fd, line);
        if (!path)
            obstacle = inspect_binary(view, fd);
        close(fd);
    }
    return obstacle;
}
