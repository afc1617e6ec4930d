#include "symbols/names.h"

#include "base/macros.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

/* libiberty refuses a longer C++ name, to bound its stack. The parameters, which we leave out, come
 * last, so the start of such a name is often enough. */
enum { MAX_CXX_SYMBOL_BYTES = DEMANGLE_RECURSION_LIMIT / 2 };

struct demangling {
    struct name *name;
    jmp_buf full;
};

void name_cut(struct name *name, size_t size)
{
    name->size = size;
    name->text[size] = '\0';
}

static bool append_bytes(struct name *name, const char *bytes, size_t size)
{
    size_t room = sizeof name->text - 1 - name->size;
    size_t taken = size < room ? size : room;
    memcpy(name->text + name->size, bytes, taken);
    name_cut(name, name->size + taken);
    if (taken < size)
        memset(name->text + name->size - 3, '.', 3);
    return taken == size;
}

bool name_append(struct name *name, const char *text)
{
    return append_bytes(name, text, strlen(text));
}

/* Whether a compiler added this, to a part or a specialised copy of a function. Other dots stay:
 * Go's names are full of them. */
static bool is_clone_suffix(const char *suffix)
{
    static const char *const numbered[] = {
        ".cold.", ".constprop.", ".isra.",        ".llvm.",   ".lto_priv.",
        ".part.", ".__uniq.",    ".specialized.", ".__part.", ".localalias.",
    };
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        size_t size = strlen(numbered[i]);
        if (strncmp(suffix, numbered[i], size) == 0 && isdigit((unsigned char)suffix[size]))
            return true;
    }
    return strcmp(suffix, ".cold") == 0 || strcmp(suffix, ".localalias") == 0;
}

static void remove_suffixes(struct name *symbol)
{
    const char *version = strchr(symbol->text, '@');
    if (version && version != symbol->text)
        name_cut(symbol, (size_t)(version - symbol->text));
    for (size_t i = 1; i < symbol->size; i++)
        if (symbol->text[i] == '.' && is_clone_suffix(symbol->text + i))
            name_cut(symbol, i);
}

/* Back references let a short symbol stand for gigabytes, and a callback has no way to say stop. */
static void take_piece(const char *piece, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (!append_bytes(demangling->name, piece, size))
        longjmp(demangling->full, 1);
}

static bool append_demangled(struct name *name, const char *symbol,
                             int (*demangle)(const char *, int, demangle_callbackref, void *))
{
    struct demangling demangling = {.name = name};
    size_t start = name->size;
    if (setjmp(demangling.full))
        return true;
    if (demangle(symbol, DMGL_NO_OPTS, take_piece, &demangling) && name->size > start)
        return true;
    name_cut(name, start);
    return false;
}

static bool append_cxx(struct name *name, const char *symbol)
{
    char start[MAX_CXX_SYMBOL_BYTES + 1];
    *(char *)mempcpy(start, symbol, strnlen(symbol, MAX_CXX_SYMBOL_BYTES)) = '\0';
    return append_demangled(name, start, cplus_demangle_v3_callback);
}

void name_append_symbol(struct name *name, const char *symbol)
{
    struct name bare;
    name_cut(&bare, 0);
    name_append(&bare, symbol);
    remove_suffixes(&bare);

    /* Rust first: its older names are also valid C++, with the hash as their last part. */
    if (!append_demangled(name, bare.text, rust_demangle_callback) && !append_cxx(name, bare.text))
        name_append(name, bare.text);

    const char *suffix = strrchr(symbol, '@');
    if (suffix && suffix != symbol && strcmp(suffix, "@plt") == 0)
        name_append(name, suffix);
}
