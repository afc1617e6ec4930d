/* Signals strike a thread that maps and unmaps memory, while others allocate. The handler maps
 * memory too, and then returns, jumps away or forks; a child goes on from where the signal struck.
 * Before there are threads, the same befalls free.
 */
#include "stress/hazard.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { SIZE = 1 << 20, GAP_BYTES = 64 << 20, SIGNALS = 600, FORK_ONE_IN = 20 };

static sigjmp_buf restart;
static volatile sig_atomic_t signals, is_child;
static atomic_bool is_over;

static void map_and_unmap(void)
{
    char *area = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && mprotect(area, SIZE / 2, PROT_READ | PROT_WRITE) == 0);
    area[0] = 1;
    CHECK(munmap(area + SIZE / 8, SIZE / 8) == 0 && munmap(area, SIZE / 8) == 0);
    CHECK(munmap(area + SIZE / 4, SIZE - SIZE / 4) == 0);
}

static void on_alarm(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    map_and_unmap();
    signals = signals + 1;
    if (signals % FORK_ONE_IN == 0) {
        pid_t child = fork();
        is_child = child == 0;
        CHECK(is_child || status_of(child) == 0);
    } else if (signals % 2) {
        siglongjmp(restart, 1);
    }
}

static void fork_and_return(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    pid_t child = fork();
    is_child = child == 0;
    CHECK(is_child || status_of(child) == 0);
    signals = signals + 1;
}

/* A gap above all that a profiler maps, so that what it maps in a child lands somewhere new. */
static void *gap;

static void map_gap(void)
{
    gap = mmap(NULL, GAP_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = map_gap;

/* The blocks are small, so that the allocator is quick and any hook on it is not. */
static void fork_inside_free(void)
{
    static void *volatile blocks[2000];
    CHECK(munmap(gap, GAP_BYTES) == 0);
    handle(SIGALRM, fork_and_return, 0, set_of(0));
    for (int round = 0; round < 150; round++) {
        for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
            blocks[i] = malloc(1000);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + round % 30}, NULL);
        for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
            free(blocks[i]);
        while (signals == round)
            spin(100);
        if (is_child)
            _exit(0);
    }
    signals = 0;
}

static void *allocate(void *unused)
{
    for (size_t size = 1; !is_over; size = size * 7 % 100003) {
        void *volatile block = malloc(size);
        free(block);
        spin(2000);
    }
    return unused;
}

int main(void)
{
    fork_inside_free();
    change_mask(SIG_BLOCK, set_of(SIGALRM));
    pthread_t threads[] = {start_thread(allocate, NULL), start_thread(allocate, NULL)};
    handle(SIGALRM, on_alarm, 0, set_of(0));
    change_mask(SIG_UNBLOCK, set_of(SIGALRM));
    if (!sigsetjmp(restart, true))
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    while (signals < SIGNALS && !is_child)
        map_and_unmap();
    CHECK(!is_blocked(SIGALRM) && !is_blocked(SIGTERM));
    change_mask(SIG_BLOCK, set_of(SIGALRM));
    if (is_child) {
        map_and_unmap();
        _exit(0);
    }
    is_over = true;
    join_thread(threads[0]);
    join_thread(threads[1]);
    puts("ok");
}
