/* Scenes in which it is known how long threads wait, and for what. */
#include "support/self.h"
#include "support/stopwatch.h"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { WAIT_MS = 200 };

static long count_sleeps(void)
{
    struct rusage usage;
    OK(getrusage(RUSAGE_THREAD, &usage));
    return usage.ru_nvcsw;
}

TIMED(in_short_wait, OK(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1 * MS}, NULL)))
TIMED(in_longer_wait, OK(nanosleep(&(struct timespec){.tv_nsec = 3 * MS}, NULL)))
TIMED(in_long_wait, OK(poll(NULL, 0, WAIT_MS)))

/* Any signal would end one of these waits early, or have the kernel begin it again. */
static void undisturbed(void)
{
    for (int i = 0; i < 300; i++) {
        burn_cpu(0.0005);
        in_short_wait();
        in_longer_wait();
    }
    long sleeps = count_sleeps();
    in_long_wait();
    BETWEEN(1, count_sleeps() - sleeps, 1);
}

TIMED(in_brief_wait, OK(ppoll(NULL, 0, &(struct timespec){.tv_nsec = MS / 5}, NULL)))

/* A look that is put off until the work is done finds the brief wait. */
static void brief_after_work(void)
{
    for (int i = 0; i < 300; i++) {
        burn_cpu(0.001);
        in_brief_wait();
        in_longer_wait();
    }
}

TIMED(compete, burn_cpu(0.2))

static void *run_competitor(void *unused)
{
    compete();
    return unused;
}

static void one_processor(void)
{
    cpu_set_t here = {0};
    CPU_SET((size_t)sched_getcpu(), &here);
    OK(sched_setaffinity(0, sizeof here, &here));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        threads[i] = spawn(run_competitor, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static pthread_mutex_t recursive_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t checking_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t adaptive_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t inheriting_lock, robust_lock;
static pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;

/* Another library's lock, which has a mutex's futex, and data that could pass for its holder. */
static _Alignas(pthread_mutex_t) uint32_t foreign_lock[10] = {2, 0, 1, 7};

static void *take_mutex(void *mutex)
{
    struct timespec deadline = {.tv_sec = time(NULL) + 100};
    OK(mutex == &checking_lock ? pthread_mutex_timedlock(mutex, &deadline)
                               : pthread_mutex_lock(mutex));
    OK(pthread_mutex_unlock(mutex));
    return NULL;
}

static void *take_other(void *lock)
{
    if (lock == &shared_lock)
        OK(pthread_rwlock_rdlock(lock));
    else if (lock == &semaphore)
        OK(sem_wait(lock));
    else
        syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, 2, &(struct timespec){0, WAIT_MS * MS});
    return NULL;
}

static void locks(void)
{
    pthread_mutexattr_t attributes;
    OK(pthread_mutexattr_init(&attributes));
    OK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST));
    OK(pthread_mutex_init(&robust_lock, &attributes));
    OK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
    OK(pthread_mutex_init(&inheriting_lock, &attributes));
    pthread_mutex_t local_lock = PTHREAD_MUTEX_INITIALIZER;
    printf("%p\n", (void *)&local_lock);

    pthread_mutex_t *mutexes[] = {&recursive_lock,  &checking_lock, &adaptive_lock,
                                  &inheriting_lock, &robust_lock,   &local_lock};
    enum { MUTEXES = sizeof mutexes / sizeof(pthread_mutex_t *) };
    OK(sem_init(&semaphore, 0, 0));
    OK(pthread_rwlock_wrlock(&shared_lock));
    pthread_t threads[MUTEXES + 3] = {spawn(take_other, &shared_lock),
                                      spawn(take_other, &semaphore),
                                      spawn(take_other, foreign_lock)};
    for (int i = 0; i < MUTEXES; i++) {
        OK(pthread_mutex_lock(mutexes[i]));
        threads[i + 3] = spawn(take_mutex, mutexes[i]);
    }
    usleep(2 * WAIT_MS * 1000);
    for (int i = 0; i < MUTEXES; i++)
        OK(pthread_mutex_unlock(mutexes[i]));
    OK(pthread_rwlock_unlock(&shared_lock));
    OK(sem_post(&semaphore));
    for (int i = 0; i < MUTEXES + 3; i++)
        pthread_join(threads[i], NULL);
}

static pthread_mutex_t relay_lock = PTHREAD_MUTEX_INITIALIZER;

static void *run_leg(void *name)
{
    OK(prctl(PR_SET_NAME, name));
    OK(pthread_mutex_lock(&relay_lock));
    usleep(WAIT_MS * 1000);
    OK(pthread_mutex_unlock(&relay_lock));
    return NULL;
}

/* The last in the queue sleeps on while the mutex changes hands. */
static void relay(void)
{
    OK(pthread_mutex_lock(&relay_lock));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        threads[i] = spawn(run_leg, (char *[]){"first", "second", "third"}[i]);
    usleep(WAIT_MS * 1000);
    OK(pthread_mutex_unlock(&relay_lock));
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *hold_briefly(void *unused)
{
    OK(pthread_mutex_lock(&relay_lock));
    OK(sem_post(&semaphore));
    OK(prctl(PR_SET_NAME, "newcomer"));
    usleep(5000);
    OK(pthread_mutex_unlock(&relay_lock));
    return unused;
}

static void newcomers(void)
{
    OK(sem_init(&semaphore, 0, 0));
    for (int i = 0; i < 50; i++) {
        pthread_t thread = spawn(hold_briefly, NULL);
        OK(sem_wait(&semaphore));
        take_mutex(&relay_lock);
        pthread_join(thread, NULL);
    }
}

TIMED(in_idleness, OK(sem_wait(&semaphore)))

static void *idle(void *unused)
{
    in_idleness();
    return unused;
}

/* Prints the share of a processor that the tool uses meanwhile, in parts of a million. */
static void idlers(void)
{
    static pthread_t threads[1000];
    clockid_t tool;
    OK(clock_getcpuclockid(getppid(), &tool));
    OK(sem_init(&semaphore, 0, 0));
    for (int i = 0; i < 1000; i++)
        threads[i] = spawn(idle, NULL);
    sleep(1);
    double began = now();
    double used = clock_seconds(tool);
    sleep(3);
    printf("tool_ppm %.0f\n", (clock_seconds(tool) - used) / (now() - began) * 1e6);
    for (int i = 0; i < 1000; i++)
        OK(sem_post(&semaphore));
    for (int i = 0; i < 1000; i++)
        pthread_join(threads[i], NULL);
}

static void work_and_wait(void)
{
    compete();
    in_long_wait();
    in_long_wait();
}

static void undumpable(void)
{
    OK(prctl(PR_SET_DUMPABLE, 0));
    work_and_wait();
}

SCENES(SCENE(undisturbed), SCENE(one_processor), SCENE(locks), SCENE(relay), SCENE(idlers),
       SCENE(work_and_wait), SCENE(undumpable), SCENE(brief_after_work), SCENE(newcomers))
