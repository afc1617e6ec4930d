/* Allocates where a hook on malloc is least at home: before any constructor, round a failed dlsym,
 * in the last round of a thread's destructors, on a thread of the C library's, and on a stack with
 * no room to spare. errno, dlerror and the floating-point flags must stay as they are. */
#include "stress/hazard.h"

#include <dlfcn.h>
#include <fenv.h>
#include <limits.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 65536, TIGHT_STACK_BYTES = 1024 };

static void *volatile block;

/* Enough for any sampler to take some. */
static void allocate(void)
{
    for (size_t size = 100; size < 4000000; size *= 2) {
        void *volatile own = malloc(size);
        own = realloc(own, 2 * size);
        free(own);
    }
}

static void before_constructors(void)
{
    /* The message of a failure is allocated, and freed by the next call. */
    CHECK(!dlsym(RTLD_DEFAULT, "no such function"));
    block = calloc(1, 1000000);
    CHECK(dlerror() && !dlerror());
    allocate();
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = before_constructors;

static void keeps_state(void)
{
    CHECK(!dlerror() && !dlsym(RTLD_DEFAULT, "no such function"));
    feclearexcept(FE_ALL_EXCEPT);
    errno = EDOM;
    allocate();
    free(valloc(100));
    CHECK(errno == EDOM && !fetestexcept(FE_ALL_EXCEPT));
    CHECK(strstr(dlerror(), "no such function"));
}

static pthread_key_t key;

static void destroy(void *round)
{
    allocate();
    if ((long)round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, (char *)round + 1);
}

static void *set_key(void *first_round)
{
    pthread_setspecific(key, first_round);
    return NULL;
}

static void on_timer(union sigval done)
{
    allocate();
    sem_post(done.sival_ptr);
}

static void on_library_thread(void)
{
    static sem_t done;
    sem_init(&done, 0, 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &done};
    event.sigev_notify_function = on_timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    CHECK(sem_wait(&done) == 0);
}

static void on_tight_stack(void)
{
    char *area = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && mprotect(area, PAGE, PROT_NONE) == 0);
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = area + PAGE, .ss_size = TIGHT_STACK_BYTES};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, allocate, 0);
    swapcontext(&caller, &coroutine);
}

int main(void)
{
    keeps_state();
    free(block);
    CHECK(pthread_key_create(&key, destroy) == 0);
    run_threads(8, set_key, (void *)1);
    on_library_thread();
    on_tight_stack();
    burn_cpu(4 * A_FEW_TICKS);
    atexit(allocate);
    puts("ok");
}
