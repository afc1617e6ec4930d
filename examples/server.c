/* A server whose profile can be cut by tenant, route and request.
 *
 *     stacklark record -- server
 *     curl http://127.0.0.1:PORT/acme/primes     (or /TENANT/collatz, and /quit at the end)
 *     stacklark report --by tenant
 *
 * Each answer holds the CPU seconds that the request took. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stacklark.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 4 };

static int listener;
static atomic_ulong request_count;

static long count_primes(void)
{
    long count = 0;
    for (long candidate = 2; candidate < 600000; candidate++) {
        long divisor = 2;
        while (divisor * divisor <= candidate && candidate % divisor)
            divisor++;
        count += divisor * divisor > candidate;
    }
    return count;
}

static long count_collatz_steps(void)
{
    long steps = 0;
    for (long start = 1; start < 400000; start++)
        for (long number = start; number > 1; steps++)
            number = number % 2 ? 3 * number + 1 : number / 2;
    return steps;
}

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void answer(int client, const char *tenant, const char *route)
{
    char id[24];
    snprintf(id, sizeof id, "%lu", ++request_count);
    lark_set_label("tenant", tenant);
    lark_set_label("route", route);
    lark_set_label("request", id);

    double start = cpu_seconds();
    long result = strcmp(route, "primes") == 0 ? count_primes() : count_collatz_steps();
    dprintf(client, "HTTP/1.0 200 OK\r\n\r\n%ld %f\n", result, cpu_seconds() - start);

    lark_clear_labels();
}

static void *work(void *unused)
{
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        char request[4096] = "";
        char tenant[32] = "";
        char route[32];
        if (read(client, request, sizeof request - 1) > 0 &&
            sscanf(request, "GET /%31[a-z]/%31[a-z]", tenant, route) == 2)
            answer(client, tenant, route);
        else
            dprintf(client, "HTTP/1.0 200 OK\r\n\r\nAsk for /TENANT/primes or /TENANT/collatz.\n");
        if (strcmp(tenant, "quit") == 0)
            shutdown(listener, SHUT_RD);
    }
    return unused;
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &size)) {
        perror("server");
        return 1;
    }
    printf("http://127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);

    pthread_t workers[WORKERS];
    int count = 0;
    while (count < WORKERS && pthread_create(&workers[count], NULL, work, NULL) == 0)
        count++;
    while (count > 0)
        pthread_join(workers[--count], NULL);
}
