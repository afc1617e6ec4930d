/* Detached threads end with a thread_local destructor and a repeating key destructor, both of which
 * allocate. Every destructor must run the right number of times, and every thread must finish. */
#include "support/program.h"

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <pthread.h>
#include <semaphore.h>
#include <string>
#include <thread>
#include <vector>

constexpr int batch = 8;
constexpr std::uintptr_t key_rounds = 3;
static pthread_key_t key;
static sem_t finished;
static std::atomic<long> objects_destroyed, keys_destroyed;

static void allocate()
{
    std::vector<std::string> lines;
    for (int i = 0; i < 300; i++)
        lines.emplace_back(100 + 7 * i, 'x');
    if (lines.back().back() != 'x')
        fail("a string was overwritten");
}

struct Cache {
    ~Cache()
    {
        allocate();
        objects_destroyed++;
    }
};

static void destroy_key(void *value)
{
    allocate();
    keys_destroyed++;
    std::uintptr_t left = reinterpret_cast<std::uintptr_t>(value) - 1;
    if (left)
        pthread_setspecific(key, reinterpret_cast<void *>(left));
    else
        sem_post(&finished);
}

static void worker()
{
    thread_local Cache cache;
    pthread_setspecific(key, reinterpret_cast<void *>(key_rounds));
}

int main()
{
    if (pthread_key_create(&key, destroy_key) || sem_init(&finished, 0, 0))
        fail("could not make the key or the semaphore");
    long started = 0;
    for (double end = process_cpu_now() + 0.4; process_cpu_now() < end; started += batch) {
        for (int i = 0; i < batch; i++)
            std::thread(worker).detach();
        for (int i = 0; i < batch; i++)
            while (sem_wait(&finished) && errno == EINTR) {
            }
    }
    if (objects_destroyed != started || keys_destroyed != started * long(key_rounds))
        fail("%ld threads ran %ld object and %ld key destructors", started,
             objects_destroyed.load(), keys_destroyed.load());
    puts("ok");
}
