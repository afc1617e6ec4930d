#include "wire/session.h"

#include "base/macros.h"
#include "wire/region.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void session_format(const struct session *session, char text[SESSION_TEXT_BYTES])
{
    const struct settings *settings = &session->settings;
    snprintf(text, SESSION_TEXT_BYTES, "%zu,%" PRIu64 ",%" PRIu64 ",%u,%u,%u,%u,%s,%s",
             sizeof(struct region), settings->period_ns, settings->alloc_interval_bytes,
             settings->depth, settings->flags, session->tool_pid, session->tool_uid, session->token,
             session->socket_path);
}

/* strtoull would do, but it needs a locale, and this can run before the C library has one. */
static bool read_number(const char **text, uint64_t *out)
{
    for (*out = 0; **text >= '0' && **text <= '9'; ++*text)
        *out = *out * 10 + (uint64_t)(**text - '0');
    return *(*text)++ == ',';
}

bool session_parse(const char *text, struct session *out)
{
    enum { LAYOUT, PERIOD, ALLOC_PERIOD, DEPTH, FLAGS, PID, UID, FIELDS };
    uint64_t fields[FIELDS];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!read_number(&text, &fields[i]))
            return false;
    size_t rest = strlen(text);
    if (fields[LAYOUT] != sizeof(struct region) || fields[PERIOD] == 0 || fields[DEPTH] == 0 ||
        fields[DEPTH] > SETTINGS_MAX_DEPTH || rest <= SESSION_TOKEN_BYTES ||
        rest - SESSION_TOKEN_BYTES > sizeof out->socket_path)
        return false;

    *out = (struct session){
        .settings = {fields[PERIOD], fields[ALLOC_PERIOD], (uint32_t)fields[DEPTH],
                     (uint32_t)fields[FLAGS]},
        .tool_pid = (uint32_t)fields[PID],
        .tool_uid = (uint32_t)fields[UID],
    };
    memcpy(out->token, text, SESSION_TOKEN_BYTES);
    memcpy(out->socket_path, text + SESSION_TOKEN_BYTES + 1, rest - SESSION_TOKEN_BYTES);
    return true;
}

socklen_t session_address(const struct session *session, bool abstract, struct sockaddr_un *out)
{
    size_t size = strlen(session->socket_path);
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(out->sun_path + abstract, session->socket_path, size);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size + 1);
}

bool session_is_library(const char *path, size_t size)
{
    static const char *const names[] = {PRELOADING_LIBRARY, PRELOADING_ALLOC_LIBRARY};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (size >= strlen(names[i]) &&
            memcmp(path + size - strlen(names[i]), names[i], strlen(names[i])) == 0)
            return true;
    return false;
}
