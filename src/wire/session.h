/* What `stacklark record` tells the programs that it runs, and how they answer.
 *
 * The tool listens on two SOCK_SEQPACKET sockets, since an abstract one cannot be reached from a
 * new network namespace, nor a path from a new root. Each process image connects without blocking,
 * sends the token with its region's memfd (sealed against shrinking) in one message, and closes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SESSION_VARIABLE "STACKLARK_SESSION"
#define PRELOADING_LIBRARY "libstacklark-preload.so"
#define PRELOADING_ALLOC_LIBRARY "libstacklark-preload-alloc.so" /* wraps the allocator too */

enum {
    SESSION_TOKEN_BYTES = 32, /* hexadecimal digits */
    SESSION_TEXT_BYTES = 320,
    SETTINGS_DEFAULT_DEPTH = 1024,
    SETTINGS_MAX_DEPTH = 4096,
    SETTINGS_DEFAULT_PERIOD_NS = 1000000,
    SETTINGS_DEFAULT_ALLOC_INTERVAL_BYTES = 512 * 1024,
    SETTINGS_MAX_ALLOC_INTERVAL_BYTES = 1 << 30, /* a block then stands for up to 2^31 objects */
};

enum settings_flag {
    SETTINGS_PERF_EVENTS = 1 << 0, /* the period is below the tick: add a perf event per thread */
    SETTINGS_WALL = 1 << 1,        /* an observer looks at the blocked threads */
};

/* How to sample. */
struct settings {
    uint64_t period_ns;
    uint64_t alloc_interval_bytes; /* 0 for no allocation samples */
    uint32_t depth;
    uint32_t flags;
};

struct session {
    struct settings settings;
    uint32_t tool_pid;
    uint32_t tool_uid;
    char token[SESSION_TOKEN_BYTES + 1];
    char socket_path[100]; /* the abstract socket has the same name */
};

static inline const char *session_library(const struct settings *settings)
{
    return settings->alloc_interval_bytes ? PRELOADING_ALLOC_LIBRARY : PRELOADING_LIBRARY;
}

/* Whether a path of `size` bytes ends in the name of either library. */
bool session_is_library(const char *path, size_t size);

/* Writes the value of SESSION_VARIABLE. */
void session_format(const struct session *session, char text[SESSION_TEXT_BYTES]);

/* Reads it back. False if it is malformed or from another version. Does not allocate. */
bool session_parse(const char *text, struct session *out);

/* Fills in one of the two addresses, and returns its length. */
socklen_t session_address(const struct session *session, bool abstract, struct sockaddr_un *out);
