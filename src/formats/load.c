#include "formats/load.h"

#include "base/macros.h"
#include "formats/folded_read.h"
#include "formats/pprof_read.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    CHUNK_BYTES = 256 * 1024,
    SNIFFED_BYTES = 256,
    /* Deflate reaches 1,032 to 1. One row of a profile, repeated, stays under 400. */
    MAX_EXPANSION = 500,
    ANY_EXPANSION_BYTES = 64 << 20,
};

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1
#define LEGACY_ADVICE "; convert it with: go tool pprof -proto PROGRAM FILE > profile.pb.gz"
#define GPERFTOOLS_CPU "this is a CPU profile in gperftools' legacy format" LEGACY_ADVICE
#define UTF16 "this is UTF-16 text; convert it with: iconv -f UTF-16 -t UTF-8"

/* Files that people may well bring, and what to tell them. */
static const struct stranger {
    const char *signature;
    size_t size;
    const char *advice;
} strangers[] = {
    {SIGNATURE("PERFILE2"), "this is a perf.data file; convert it to folded stacks with: "
                            "perf script report stackcollapse -i FILE > profile.folded"},
    {SIGNATURE("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), GPERFTOOLS_CPU},
    {SIGNATURE("\0\0\0\0\3\0\0\0"), GPERFTOOLS_CPU},
    {SIGNATURE("heap profile: "),
     "this is a heap profile in gperftools' legacy format" LEGACY_ADVICE},
    {SIGNATURE("heap_v2/"), "this is a jemalloc heap profile; convert it with: "
                            "jeprof --collapsed PROGRAM FILE > profile.folded"},
    {SIGNATURE("\177ELF"), "this is a program, not a profile; profile it with: "
                           "stacklark record -- PROGRAM"},
    {SIGNATURE("\x28\xb5\x2f\xfd"), "this is compressed with zstd; unpack it first"},
    {SIGNATURE("\3757zXZ\0"), "this is compressed with xz; unpack it first"},
    {SIGNATURE("PK\3\4"), "this is a zip archive; unpack it first"},
    {SIGNATURE("\x1f\x8b"), "this is gzipped twice; unpack it once first"},
    {SIGNATURE("\xff\xfe"), UTF16},
    {SIGNATURE("\xfe\xff"), UTF16},
};

typedef ARRAY(char) byte_array;

static bool check_not_stranger(const char *bytes, size_t size, struct reader_error *error)
{
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        if (size >= strangers[i].size &&
            memcmp(bytes, strangers[i].signature, strangers[i].size) == 0)
            return folded_recognize(bytes, size) || reader_fail(error, "%s", strangers[i].advice);
    return true;
}

static bool starts_as_text(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && i < SNIFFED_BYTES; i++)
        if (iscntrl((unsigned char)bytes[i]) && !isspace((unsigned char)bytes[i]) &&
            bytes[i] != '\033')
            return false;
    return true;
}

struct profile *load_bytes(const void *bytes, size_t size, struct reader_error *error)
{
    if (size == 0) {
        reader_fail(error, "it is empty");
        return NULL;
    }
    if (!check_not_stranger(bytes, size, error))
        return NULL;

    /* A pprof file has no signature, and its start can pass for a folded line. But it always holds
     * a NUL, which is the length of its first string. */
    bool seems_folded = folded_recognize(bytes, size);
    if (!seems_folded && !starts_as_text(bytes, size))
        return pprof_read(bytes, size, error);
    if (memchr(bytes, '\0', size)) {
        struct profile *profile = pprof_read(bytes, size, error);
        if (profile || !seems_folded)
            return profile;
    }
    struct reader_error detail;
    struct profile *profile = folded_read(bytes, size, &detail);
    if (!profile && seems_folded)
        *error = detail;
    else if (!profile)
        reader_fail(error, "not a pprof file or folded stacks: %s", detail.text);
    return profile;
}

static bool check_size(size_t size, struct reader_error *error)
{
    return size <= READER_MAX_BYTES ||
           reader_fail(error, "it is larger than the limit of %d MiB, uncompressed",
                       READER_MAX_BYTES >> 20);
}

/* A pipe has neither a size nor an offset, so only the limit on content applies to it. */
static bool check_so_far(gzFile file, const byte_array *content, size_t file_size,
                         struct reader_error *error)
{
    bool is_first_chunk = content->count <= CHUNK_BYTES;
    if ((is_first_chunk && !check_not_stranger(content->items, content->count, error)) ||
        !check_size(content->count, error) || !check_size(file_size, error))
        return false;
    z_off_t consumed = gzoffset(file);
    if (content->count > ANY_EXPANSION_BYTES && consumed > 0 &&
        content->count / MAX_EXPANSION > (size_t)consumed)
        return reader_fail(error, "it expands to more than the limit of %d times its size",
                           MAX_EXPANSION);
    return true;
}

static bool check_end(gzFile file, struct reader_error *error)
{
    int status;
    int err = errno;
    gzerror(file, &status);
    switch (status) {
    case Z_OK:
        return true;
    case Z_ERRNO:
        return reader_fail(error, "%s", strerror(err));
    case Z_MEM_ERROR:
        return reader_out_of_memory(error);
    case Z_BUF_ERROR:
        return reader_fail(error, "it is cut short: its gzip data ends early");
    default:
        return reader_fail(error, "its gzip data is corrupt");
    }
}

static bool read_content(gzFile file, size_t file_size, byte_array *content,
                         struct reader_error *error)
{
    gzbuffer(file, CHUNK_BYTES / 4);
    for (;;) {
        if (!ARRAY_RESERVE(content, CHUNK_BYTES))
            return reader_out_of_memory(error);
        int count = gzread(file, content->items + content->count, CHUNK_BYTES);
        if (count <= 0)
            return check_end(file, error);
        content->count += (size_t)count;
        if (!check_so_far(file, content, file_size, error))
            return false;
    }
}

struct profile *load_descriptor(int fd, struct reader_error *error)
{
    struct stat status;
    size_t file_size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    gzFile file = gzdopen(fd, "rb"); /* passes on what is not gzipped as it is */
    if (!file) {
        close(fd);
        reader_out_of_memory(error);
        return NULL;
    }
    byte_array content = {0};
    bool ok = read_content(file, file_size, &content, error);
    gzclose(file);
    struct profile *profile = ok ? load_bytes(content.items, content.count, error) : NULL;
    free(content.items);
    return profile;
}
