/* Children lower one resource limit each to the least that they need, then compute, start a
 * thread, take a resize, fork and exec. None of that may fail. */
#include "stress/hazard.h"

#include <fcntl.h>
#include <sys/resource.h>

static const struct limit {
    int resource;
    rlim_t value;
} limits[] = {
    {RLIMIT_NOFILE, 4}, /* the loader needs one beside the standard three */
    {RLIMIT_FSIZE, 0},   {RLIMIT_SIGPENDING, 0},    {RLIMIT_AS, 32 << 20},
    {RLIMIT_MEMLOCK, 0}, {RLIMIT_STACK, 128 << 10}, {RLIMIT_DATA, 16 << 20},
};

static const struct limit *limit;

static void *compute_on_thread(void *unused)
{
    burn_cpu(0.01);
    return unused;
}

static void work(void)
{
    resizes = 0;
    signal(SIGWINCH, count_resize);
    join_thread(start_thread(compute_on_thread, NULL));
    burn_cpu(0.01);
    raise(SIGWINCH);
    CHECK(resizes == 1);
}

static void run_under_limit(void)
{
    burn_cpu(4 * A_FEW_TICKS);
    closefrom(3);
    CHECK(setrlimit(limit->resource, &(struct rlimit){limit->value, limit->value}) == 0);
    CHECK(open("/dev/null", O_RDONLY | O_CLOEXEC) == 3);
    work();
    CHECK(status_in_child(work) == 0);
    execl("/proc/self/exe", "limits", "again", NULL);
    fail("exec: %m");
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        work();
        return 0;
    }
    for (limit = limits; limit < limits + sizeof limits / sizeof *limits; limit++) {
        int status = status_in_child(run_under_limit);
        if (status)
            fail("status %#x under limit %d", status, limit->resource);
    }
    puts("ok");
}
