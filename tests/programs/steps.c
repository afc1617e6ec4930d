/* Takes the steps that its arguments name, in order. Each may have a number, as in work=0.5. */
#include "support/program.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define KEPT __attribute__((noinline))

static volatile sig_atomic_t caught;

KEPT static void work(double seconds)
{
    burn_cpu(seconds);
}

KEPT static void other_work(double seconds)
{
    burn_cpu(seconds);
    spin(1);
}

KEPT static void deep_work(double levels)
{
    if (levels > 1)
        deep_work(levels - 1);
    else
        work(0.3);
    spin(1);
}

/* Works until a line comes on standard input. */
KEPT static void work_until_told(double unused)
{
    (void)unused;
    for (int waiting = 0; ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting == 0;)
        spin(100000);
    char line[64];
    CHECK(read(STDIN_FILENO, line, sizeof line) > 0);
}

static void rest(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

static void say_ready(double unused)
{
    (void)unused;
    printf("ready %d\n", getpid());
    fflush(stdout);
}

static void die_of(double number)
{
    raise((int)number);
}

static void leave(double status)
{
    _exit((int)status);
}

static void count_signal(int number)
{
    (void)number;
    caught = caught + 1;
}

static void catch_signal(double number)
{
    signal((int)number, count_signal);
}

/* Waits for the first signal, and then long enough for a second. */
static void print_caught(double seconds)
{
    while (!caught)
        rest(0.01);
    for (double end = now() + seconds; now() < end;)
        rest(0.01);
    printf("caught %d\n", caught);
}

static void become_daemon(double unused)
{
    (void)unused;
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() != 0) {
        close(ends[1]);
        _exit((int)read(ends[0], ends, 1));
    }
    setsid();
    closefrom(0);
}

static void become_user(double id)
{
    CHECK(setgid((gid_t)id) == 0 && setuid((uid_t)id) == 0);
}

/* As a stray pointer might: writes over the first pages of the memory shared with the tool. */
static void scribble(double seed)
{
    char line[512];
    void *region = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (!region && fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:stacklark"))
            sscanf(line, "%p", &region);
    CHECK(region);
    fclose(maps);
    srand((unsigned)seed);
    for (size_t i = 0; i < 16384; i++)
        ((char *)region)[i] = (char)rand();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*take)(double number);
    } steps[] = {
        {"work", work},
        {"other", other_work},
        {"deep", deep_work},
        {"rest", rest},
        {"until", work_until_told},
        {"ready", say_ready},
        {"raise", die_of},
        {"_exit", leave},
        {"catch", catch_signal},
        {"caught", print_caught},
        {"daemon", become_daemon},
        {"scribble", scribble},
        {"user", become_user},
        {NULL, NULL},
    };
    for (int i = 1; i < argc; i++) {
        char *number = argv[i];
        const char *name = strsep(&number, "=");
        size_t step = 0;
        while (steps[step].name && strcmp(steps[step].name, name) != 0)
            step++;
        CHECK(steps[step].name);
        steps[step].take(number ? atof(number) : 0);
    }
    return 0;
}
