/* Calls in which the C library makes a child and starts a program in it, out of our reach. */
#include "preload/actions.h"
#include "preload/child.h"
#include "preload/environment.h"
#include "preload/masks.h"
#include "preload/preload.h"
#include "preload/real.h"

#include <paths.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef __typeof__(posix_spawn) spawn_function;

/* A copy of the attributes that gives the child the thread's mask, as the program means it. */
static posix_spawnattr_t with_true_mask(const posix_spawnattr_t *given)
{
    posix_spawnattr_t attributes;
    if (given)
        attributes = *given;
    else
        posix_spawnattr_init(&attributes);
    short flags;
    posix_spawnattr_getflags(&attributes, &flags);
    if (!(flags & POSIX_SPAWN_SETSIGMASK)) {
        sigset_t mask = {0};
        masks_change(SIG_BLOCK, NULL, &mask);
        posix_spawnattr_setsigmask(&attributes, &mask);
        posix_spawnattr_setflags(&attributes, (short)(flags | POSIX_SPAWN_SETSIGMASK));
    }
    return attributes;
}

struct spawn {
    spawn_function *real;
    bool searches;
    const char *path;
    const posix_spawn_file_actions_t *files;
    const posix_spawnattr_t *attributes;
    char *const *arguments;
};

static int call_real(pid_t *out, const struct spawn *spawn, char *const *environment,
                     bool without_us)
{
    char *room[without_us ? environment_copy_words(environment) : 1];
    if (without_us)
        environment = environment_copy_without(environment, child_library(), room);
    return spawn->real(out, spawn->path, spawn->files, spawn->attributes, spawn->arguments,
                       environment);
}

static int start_child(pid_t *out, struct spawn spawn, char *const *environment)
{
    if (!preload_recording())
        return call_real(out, &spawn, environment, preload_state == PRELOAD_SANDBOXED);

    char room[spawn.searches ? child_search_bytes(spawn.path) : 1];
    const char *path = spawn.searches ? child_search(spawn.path, room, sizeof room) : spawn.path;
    enum exec_note note = child_examine_aside(path, environment);
    posix_spawnattr_t attributes = with_true_mask(spawn.attributes);
    spawn.attributes = &attributes;
    pid_t child;
    out = out ? out : &child;

    uint64_t ignored = actions_expose_ignored();
    int error = call_real(out, &spawn, environment, child_cannot_load_us(note));
    actions_hide_ignored(ignored);
    if (!error)
        lark_private_note_exec(*out, path, note);
    return error;
}

EXPORTED int posix_spawn(pid_t *out, const char *path, const posix_spawn_file_actions_t *files,
                         const posix_spawnattr_t *attributes, char *const arguments[],
                         char *const environment[])
{
    struct spawn spawn = {REAL(posix_spawn), false, path, files, attributes, arguments};
    return start_child(out, spawn, environment);
}

EXPORTED int posix_spawnp(pid_t *out, const char *name, const posix_spawn_file_actions_t *files,
                          const posix_spawnattr_t *attributes, char *const arguments[],
                          char *const environment[])
{
    struct spawn spawn = {REAL(posix_spawnp), true, name, files, attributes, arguments};
    return start_child(out, spawn, environment);
}

/* A shell inherits from the process itself, so for a while the process shows its true state. */
struct exposure {
    uint64_t ignored;
    bool blocked;
};

static struct exposure expose_to_shell(void)
{
    if (!preload_recording())
        return (struct exposure){0};
    enum exec_note note = child_examine_aside(_PATH_BSHELL, environ);
    if (child_cannot_load_us(note))
        environment_drop_in_place(environ, child_library());
    if (note != EXEC_STARTING)
        lark_private_note_exec(0, _PATH_BSHELL, note);

    struct exposure exposure = {actions_expose_ignored(), mask_current() & MASK_CARRIER};
    if (exposure.blocked)
        mask_change(SIG_BLOCK, MASK_GUEST);
    return exposure;
}

static void end_exposure(void *argument)
{
    const struct exposure *exposure = argument;
    actions_hide_ignored(exposure->ignored);
    if (exposure->blocked)
        mask_change(SIG_UNBLOCK, MASK_GUEST);
}

EXPORTED int system(const char *command)
{
    struct exposure exposure = expose_to_shell();
    int status;
    pthread_cleanup_push(end_exposure, &exposure);
    status = REAL(system)(command);
    pthread_cleanup_pop(true);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    struct exposure exposure = expose_to_shell();
    FILE *stream = REAL(popen)(command, mode);
    end_exposure(&exposure);
    return stream;
}
