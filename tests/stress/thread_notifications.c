/* A timer and a message queue do the work in threads that the C library starts for them. */
#include "stress/hazard.h"

#include <fcntl.h>
#include <mqueue.h>
#include <semaphore.h>

static sem_t done;

static void on_timer(union sigval value)
{
    CHECK(value.sival_int == 7 && is_blocked(SIGWINCH) == is_blocked(SIGUSR1));
    burn_cpu(0.1);
    sem_post(&done);
}

static void on_message(union sigval value)
{
    CHECK(is_blocked(SIGWINCH) == is_blocked(SIGUSR1));
    burn_cpu(0.1);
    sem_post(value.sival_ptr);
}

static void use_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_int = 7};
    event.sigev_notify_function = on_timer;
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(event.sigev_notify_function == on_timer);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL) == 0);
    CHECK(sem_wait(&done) == 0 && timer_delete(timer) == 0);
}

static void use_queue(void)
{
    char name[32];
    snprintf(name, sizeof name, "/notifications-%d", getpid());
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, NULL);
    if (queue < 0 && errno == ENOSYS)
        return;
    CHECK(queue >= 0 && mq_unlink(name) == 0);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &done};
    event.sigev_notify_function = on_message;
    CHECK(mq_notify(queue, &event) == 0 && mq_send(queue, "", 1, 0) == 0);
    CHECK(sem_wait(&done) == 0 && mq_close(queue) == 0);
}

int main(void)
{
    /* As clean-up code does that runs before any timer has been made. */
    CHECK(timer_delete((timer_t){0}) < 0 && errno == EINVAL);
    sem_init(&done, 0, 0);
    use_timer();
    use_timer();
    use_queue();
    puts("ok");
}
