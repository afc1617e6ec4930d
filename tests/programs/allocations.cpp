/* Allocates in every common way, and prints what each of its functions asked for and left live:
 * `NAME BYTES OBJECTS LIVE_BYTES LIVE_OBJECTS`. The argument names a scenario. */
#include "support/program.h"

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <initializer_list>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SITE extern "C" __attribute__((noipa))

enum : size_t { BLOCKS = 20000, PAGE = 4096, MIB = 1 << 20 };

static void *volatile blocks[BLOCKS];
static volatile size_t too_much = SIZE_MAX / 2;

static void print(const char *name, size_t bytes, size_t objects, size_t live_bytes,
                  size_t live_objects)
{
    printf("%s %zu %zu %zu %zu\n", name, bytes, objects, live_bytes, live_objects);
    fflush(stdout);
}

/* Makes many blocks, and frees the earlier half. */
#define MANY(name, size, allocate, release)                                    \
    SITE void name()                                                           \
    {                                                                          \
        for (size_t i = 0; i < BLOCKS; i++)                                    \
            CHECK(blocks[i] = (allocate));                                     \
        for (size_t i = 0; i < BLOCKS / 2; i++) {                              \
            void *block = blocks[i];                                           \
            release;                                                           \
        }                                                                      \
        print(#name, BLOCKS *(size), BLOCKS, BLOCKS / 2 * (size), BLOCKS / 2); \
    }

static void *aligned_block(size_t size)
{
    void *block;
    return posix_memalign(&block, 64, size) ? nullptr : block;
}

struct plain {
    char bytes[200];
};
struct alignas(128) wide {
    char bytes[256];
};
static const char text[] = "0123456789012345678901234567890123456789012345678901234567890123456789"
                           "01234567890123456789012345678";

MANY(by_malloc, 100, malloc(100), free(block))
MANY(by_calloc, 300, calloc(3, 100), free(block))
MANY(by_realloc, 150, realloc(blocks[i] = nullptr, 150), CHECK(!realloc(block, too_much));
     free(block))
MANY(by_reallocarray, 160, reallocarray(nullptr, 4, 40), free(block))
MANY(by_memalign, 128, memalign(64, 128), free(block))
MANY(by_aligned_alloc, 192, aligned_alloc(64, 192), free(block))
MANY(by_posix_memalign, 320, aligned_block(320), free(block))
MANY(by_strdup, sizeof text, strdup(text), free(block))
MANY(by_new, sizeof(plain), new plain, delete static_cast<plain *>(block))
MANY(by_new_array, 120, new char[120], delete[] static_cast<char *>(block))
MANY(by_new_nothrow, 140, new (std::nothrow) char[140], delete[] static_cast<char *>(block))
MANY(by_new_aligned, sizeof(wide), new wide, delete static_cast<wide *>(block))
MANY(by_new_aligned_array, 2 * sizeof(wide), new wide[2], delete[] static_cast<wide *>(block))

/* Found as a plug-in would find them, after the start. */
static void *(*late_new)(size_t);
static void (*late_delete)(void *);
static void *(*mallocx)(size_t, int);
static void (*sdallocx)(void *, size_t, int);
MANY(by_late_new, 180, late_new(180), late_delete(block))
MANY(by_mallocx, 220, mallocx(220, 0), sdallocx(block, 220, 0))

SITE void before_growth()
{
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(100);
    print(__func__, BLOCKS * 100, BLOCKS, BLOCKS / 2 * 100, BLOCKS / 2);
}

/* A realloc that fails leaves its block as it was. */
SITE void growth()
{
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = realloc(blocks[i], i < BLOCKS / 2 ? 400 : too_much);
    print(__func__, BLOCKS / 2 * 400, BLOCKS / 2, BLOCKS / 2 * 400, BLOCKS / 2);
}

SITE void failures()
{
    CHECK(!malloc(too_much) && !calloc(too_much, 4) && !reallocarray(nullptr, too_much, 4));
    print(__func__, 0, 0, 0, 0);
}

SITE void throws()
{
    try {
        blocks[0] = new char[too_much];
        fail("new did not throw");
    } catch (const std::bad_alloc &) {
    }
}

SITE void large()
{
    free(blocks[0] = malloc(40 * MIB));
    blocks[0] = malloc(3 * MIB + 1);
    print(__func__, 43 * MIB + 1, 2, 3 * MIB + 1, 1);
}

SITE void *producer(void *)
{
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(100);
    print(__func__, BLOCKS * 100, BLOCKS, 0, 0);
    return nullptr;
}

SITE void *consumer(void *)
{
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return nullptr;
}

static void on_thread(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, routine, nullptr) == 0);
    pthread_join(thread, nullptr);
}

template <typename pointer> static bool find(pointer *function, const char *name)
{
    return (*function = reinterpret_cast<pointer>(dlsym(RTLD_DEFAULT, name)));
}

static void family()
{
    for (auto site :
         {by_malloc, by_calloc, by_realloc, by_reallocarray, by_memalign, by_aligned_alloc,
          by_posix_memalign, by_strdup, by_new, by_new_array, by_new_nothrow, by_new_aligned,
          by_new_aligned_array, before_growth, growth, failures, large})
        site();
    CHECK(find(&late_new, "_Znwm") && find(&late_delete, "_ZdlPv"));
    by_late_new();
    if (find(&mallocx, "mallocx") && find(&sdallocx, "sdallocx"))
        by_mallocx();
    if (!dlsym(RTLD_DEFAULT, "mi_malloc")) /* which aborts instead, when it is built as C */
        throws();
    on_thread(producer);
    on_thread(consumer);
}

static char *map(size_t size, int protection = PROT_READ | PROT_WRITE, char *place = nullptr)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED : 0);
    void *start = mmap(place, size, protection, flags, -1, 0);
    CHECK(start != MAP_FAILED);
    return static_cast<char *>(start);
}

SITE void unmaps_in_parts()
{
    char *start = map(16 * MIB);
    munmap(start, MIB);
    munmap(start + 15 * MIB, MIB);
    munmap(start + 4 * MIB, 2 * MIB);
    munmap(start + 8 * MIB, MIB - 1);
    CHECK(munmap(start + 10 * MIB + 1, MIB) < 0);
    munmap(map(8 * MIB), 8 * MIB);
    print(__func__, 24 * MIB, 2, 11 * MIB, 1);
}

SITE void reserves()
{
    char *start = map(3 * MIB * MIB, PROT_NONE) + 2 * MIB * MIB;
    for (int i = 0; i < 2; i++)
        CHECK(mprotect(start + MIB, 2 * MIB, PROT_READ | PROT_WRITE) == 0);
    map(4 * MIB, PROT_READ | PROT_WRITE, start + 8 * MIB);
    map(MIB, PROT_NONE, start + 8 * MIB);
    print(__func__, 6 * MIB, 2, 5 * MIB, 2);
}

SITE void remaps()
{
    char *start = map(MIB);
    CHECK(mremap(start, MIB, too_much, MREMAP_MAYMOVE) == MAP_FAILED);
    CHECK(mremap(start, MIB, 5 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
    print(__func__, 6 * MIB, 2, 5 * MIB, 1);
}

SITE void maps_a_file()
{
    int fd = memfd_create("file", 0);
    CHECK(ftruncate(fd, 4 * MIB) == 0);
    void *start = mmap(nullptr, 2 * MIB, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(mremap(start, 2 * MIB, 4 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
    print(__func__, 0, 0, 0, 0);
}

MANY(maps_pages, PAGE, map(PAGE), munmap(block, PAGE))

/* Each child and thread allocates less than an interval, and all in the same way. */
SITE void *brief(void *)
{
    for (size_t i = 0; i < 10; i++)
        blocks[i] = malloc(100);
    return nullptr;
}

static void brief_lives(bool as_processes)
{
    const size_t lives = as_processes ? 300 : 3000;
    for (size_t i = 0; i < lives; i++) {
        if (!as_processes) {
            on_thread(brief);
        } else if (fork() == 0) {
            brief(nullptr);
            _exit(0);
        }
        wait(nullptr);
    }
    print("brief", lives * 1000, lives * 10, lives * 1000, lives * 10);
}

static void forks()
{
    by_malloc();
    if (fork() == 0) {
        for (size_t i = BLOCKS / 2; i < BLOCKS; i++)
            free(blocks[i]);
        by_calloc();
        exit(0);
    }
    wait(nullptr);
}

/* Its two sizes make up one interval, so a fixed stride would see only one of them. */
SITE void in_step_small()
{
    free(blocks[0] = malloc(256));
}

SITE void in_step_large()
{
    free(blocks[0] = malloc(768));
}

static void in_step()
{
    for (size_t i = 0; i < BLOCKS; i++) {
        in_step_small();
        in_step_large();
    }
    print("in_step_small", BLOCKS * 256, BLOCKS, 0, 0);
    print("in_step_large", BLOCKS * 768, BLOCKS, 0, 0);
}

/* Threads pass blocks to each other, so that addresses are used again at once. */
SITE void *juggle(void *)
{
    for (size_t i = 0; i < 2000; i++) {
        void *block = __atomic_exchange_n(&blocks[i % 7], malloc(100), __ATOMIC_SEQ_CST);
        free(realloc(block, 200));
        munmap(mremap(map(PAGE), PAGE, 2 * PAGE, MREMAP_MAYMOVE), 2 * PAGE);
    }
    return nullptr;
}

static void jugglers()
{
    pthread_t threads[4];
    for (pthread_t &thread : threads)
        CHECK(pthread_create(&thread, nullptr, juggle, nullptr) == 0);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

/* More live blocks than the table has room for, faster than a collector can follow. */
SITE void flood()
{
    const size_t count = 200000;
    for (size_t i = 0; i < count; i++)
        blocks[0] = malloc(16);
    print(__func__, count * 16, count, count * 16, count);
}

/* Stops the tool, which is our parent, for that long. */
static void unattended(void (*work)())
{
    kill(getppid(), SIGSTOP);
    work();
    kill(getppid(), SIGCONT);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    auto is = [&](const char *name) { return strcmp(argv[1], name) == 0; };
    if (is("family")) {
        family();
    } else if (is("mappings")) {
        for (auto site : {unmaps_in_parts, reserves, remaps, maps_a_file, maps_pages})
            site();
    } else if (is("threads") || is("processes")) {
        brief_lives(is("processes"));
    } else if (is("fork")) {
        forks();
    } else if (is("in-step")) {
        in_step();
    } else if (is("jugglers")) {
        jugglers();
    } else if (is("flood")) {
        unattended(flood);
    } else if (is("unattended")) {
        unattended([] { by_malloc(), by_calloc(), by_new(); });
    } else {
        by_malloc();
        large();
        if (is("exec"))
            execl("/bin/true", "true", nullptr);
        raise(is("crash") ? SIGSEGV : is("kill") ? SIGKILL : 0);
    }
}
