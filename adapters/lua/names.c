#include "names.h"

#include "base/hash.h"

#include <ctype.h>
#include <lauxlib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { NAME_BYTES = 160, CACHE_SLOTS = 16384, FUNCTION_BITS = 24 };

/* Each word is the top of a key's hash with the function below it, so threads need no lock. */
static _Atomic uint64_t cache[CACHE_SLOTS];

static bool recall(uint64_t hash, lark_function *out)
{
    uint64_t word = atomic_load_explicit(&cache[hash % CACHE_SLOTS], memory_order_relaxed);
    *out = word & ((1U << FUNCTION_BITS) - 1);
    return word >> FUNCTION_BITS == hash >> FUNCTION_BITS;
}

static lark_function remember(uint64_t hash, lark_function function)
{
    atomic_store_explicit(&cache[hash % CACHE_SLOTS],
                          hash >> FUNCTION_BITS << FUNCTION_BITS | function, memory_order_relaxed);
    return function;
}

static FILE *open_source(const lua_Debug *call)
{
    if (call->source[0] == '=')
        return NULL;
    if (call->source[0] != '@')
        return fmemopen((void *)call->source, call->srclen, "r");
    /* Reading a pipe again would block, or take the script's input. */
    struct stat status;
    const char *path = call->source + 1;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
}

/* The line on which the function is defined, for the caller to free, or NULL. */
static char *read_definition(const lua_Debug *call)
{
    FILE *source = open_source(call);
    if (!source)
        return NULL;
    char *line = NULL;
    size_t capacity = 0;
    int number = 0;
    while (number < call->linedefined && getline(&line, &capacity, source) >= 0)
        number++;
    fclose(source);
    if (number == call->linedefined)
        return line;
    free(line);
    return NULL;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || (character && strchr("_.:", character));
}

/* Leaves only the line's code, by blanking its quoted strings and cutting off its comment. */
static char *keep_code(char *line)
{
    char quote = 0;
    for (char *at = line; *at; at++) {
        if (quote && *at != quote) {
            if (*at == '\\' && at[1])
                *at++ = ' ';
            *at = ' ';
        } else if (*at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
        } else if (*at == '-' && at[1] == '-') {
            *at = '\0';
            break;
        }
    }
    return line;
}

static const char *find_keyword(const char *line, const char *from)
{
    static const char keyword[] = "function";
    for (; (from = strstr(from, keyword)); from++)
        if ((from == line || !is_name_character(from[-1])) &&
            !is_name_character(from[sizeof keyword - 1]))
            return from;
    return NULL;
}

/* Finds NAME in `function NAME(` or `NAME = function(`. False if the line has two functions. */
static bool parse_name(const char *line, char name[NAME_BYTES])
{
    const char *keyword = find_keyword(line, line);
    if (!keyword || find_keyword(line, keyword + 1))
        return false;
    const char *start = keyword + strlen("function");
    start += strspn(start, " \t");
    const char *end = start;
    while (is_name_character(*end))
        end++;
    if (end == start) {
        bool is_assigned = false;
        for (end = keyword; end > line && strchr(" \t=", end[-1]); end--)
            is_assigned |= end[-1] == '=';
        for (start = end; is_assigned && start > line && is_name_character(start[-1]);)
            start--;
        /* What is left of `list[1].name`. */
        start += *start == '.';
    }
    snprintf(name, NAME_BYTES, "%.*s", (int)(end - start), start);
    return end > start;
}

static lark_function intern(const lua_Debug *call, const char *name)
{
    const char *file = call->source[0] == '@' ? call->source + 1 : call->short_src;
    return lark_function_intern(name, file, (uint32_t)call->linedefined);
}

/* The name in its definition, which holds however the function is called; 0 if there is none. */
static lark_function defined_name(const lua_Debug *call)
{
    enum { HASHED_BYTES = 1024 };
    uint64_t hash =
        hash_bytes(call->source, call->srclen < HASHED_BYTES ? call->srclen : HASHED_BYTES);
    hash = hash_mix(hash_mix(hash, call->srclen), (uint64_t)call->linedefined);
    lark_function function;
    if (recall(hash, &function))
        return function;
    if (call->linedefined == 0)
        return remember(hash, intern(call, "main chunk"));
    char name[NAME_BYTES];
    char *line = read_definition(call);
    function = line && parse_name(keep_code(line), name) ? intern(call, name) : 0;
    free(line);
    return remember(hash, function);
}

lark_function names_of_lua_function(const lua_Debug *call)
{
    lark_function function = defined_name(call);
    if (function)
        return function;
    if (call->name && strcmp(call->name, "?") != 0)
        return intern(call, call->name);
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "function <%s:%d>", call->short_src, call->linedefined);
    return intern(call, name);
}

/* Looks in the table at the top of the stack. */
static lark_function find_field(lua_State *state, const char *module, lua_CFunction function)
{
    for (lua_pushnil(state); lua_next(state, -2); lua_pop(state, 1)) {
        if (lua_type(state, -2) != LUA_TSTRING || lua_tocfunction(state, -1) != function)
            continue;
        bool is_global = strcmp(module, LUA_GNAME) == 0;
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "%s%s%s", is_global ? "" : module, is_global ? "" : ".",
                 lua_tostring(state, -2));
        lua_pop(state, 2);
        return lark_function_intern(name, "[C]", 0);
    }
    return 0;
}

lark_function names_of_c_function(lua_State *state, lua_CFunction function)
{
    uint64_t hash = hash_mix(0, (uintptr_t)function);
    lark_function found;
    if (recall(hash, &found))
        return found;
    found = 0;
    int top = lua_gettop(state);
    if (lua_getfield(state, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) == LUA_TTABLE)
        for (lua_pushnil(state); !found && lua_next(state, top + 1); lua_pop(state, 1))
            if (lua_type(state, -2) == LUA_TSTRING && lua_istable(state, -1))
                found = find_field(state, lua_tostring(state, -2), function);
    lua_settop(state, top);
    return remember(hash, found);
}
