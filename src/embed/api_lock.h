/* The lock of a public interface. A thread cannot be cancelled while it holds it. */
#pragma once

#include <pthread.h>

struct api_lock {
    pthread_mutex_t mutex;
    pthread_once_t once;
    void (*prepare)(void); /* runs before the first holder gets it */
};

#define API_LOCK(prepare)                                     \
    {                                                         \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_ONCE_INIT, prepare \
    }

/* Returns the state of cancellation, for api_unlock(). */
static inline int api_lock(struct api_lock *lock)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_once(&lock->once, lock->prepare);
    pthread_mutex_lock(&lock->mutex);
    return cancel_state;
}

static inline void api_unlock(struct api_lock *lock, int cancel_state)
{
    pthread_mutex_unlock(&lock->mutex);
    pthread_setcancelstate(cancel_state, NULL);
}
