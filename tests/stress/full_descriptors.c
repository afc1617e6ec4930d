/* Uses up its descriptors, then computes on a thread and in a child, while another thread checks
 * that spawning programs never takes the lowest free descriptor from it. */
#include "stress/hazard.h"

#include <spawn.h>
#include <sys/resource.h>

static _Atomic bool spawning = true;

static void *reopen_lowest(void *unused)
{
    int lowest = dup(0);
    while (spawning)
        CHECK(close(lowest) == 0 && dup(0) == lowest);
    return unused;
}

static void spawn_beside_thread(void)
{
    pthread_t thread = start_thread(reopen_lowest, NULL);
    for (int i = 0; i < 10; i++) {
        pid_t child;
        CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        CHECK(status_of(child) == 0);
    }
    spawning = false;
    join_thread(thread);
}

static void *compute(void *unused)
{
    burn_cpu(10 * A_FEW_TICKS);
    return unused;
}

static void compute_with_none_free(void)
{
    CHECK(dup(0) < 0 && errno == EMFILE);
    join_thread(start_thread(compute, NULL));
}

int main(void)
{
    spawn_beside_thread();
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}) == 0);
    while (dup(0) >= 0) {
    }
    compute_with_none_free();
    CHECK(status_in_child(compute_with_none_free) == 0);
    puts("ok");
}
