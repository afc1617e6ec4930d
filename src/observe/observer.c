#include "observe/observer.h"

#include "observe/pace.h"
#include "observe/roster.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* The longer, the more waits a correction is spread over; but the later they are given out. */
#define SETTLING_INTERVAL_NS NS_PER_S
#define MAX_ROUND_NS (10 * NS_PER_MS)
#define MIN_SLICE_NS (10 * NS_PER_MS)
#define SLICE_PER_THREAD_NS NS_PER_MS
#define FIRST_RENAMING_NS (8 * NS_PER_MS)
#define IDLE_NS NS_PER_S

enum { RENAMING_BACKOFF = 8 };

/* The number of a wait that the program has asked to be left out. */
#define EXCUSED_WAIT UINT32_MAX

struct observer {
    struct observatory *observatory;
    struct observer_image image;
    struct observer_output output;
    struct roster roster;
    struct layout layout;
    struct pool waits;
    uint64_t start_ns;
    uint64_t previous_round_ns;
    uint64_t settled_ns;
    size_t counted_threads; /* in the observatory's count */
    size_t cursor;          /* where the last round ran out of time */
    enum observer_obstacle obstacle;
    bool has_told_obstacle;
};

void observatory_init(struct observatory *observatory, const struct observer_options *options,
                      struct symbolizer *symbolizer)
{
    observatory->options = *options;
    observatory->spaces.symbolizer = symbolizer;
}

void observatory_free(struct observatory *observatory)
{
    free(observatory->spaces.list.items);
}

void observer_set_image(struct observer *observer, struct observer_image image)
{
    struct observatory *observatory = observer->observatory;
    layout_free(&observer->layout);
    observer->layout = (struct layout){
        .spaces = &observatory->spaces, .view = image.view, .remote = &observatory->remote};
    observer->image = image;
    observer->obstacle = OBSERVER_NO_OBSTACLE;
    observer->has_told_obstacle = false;
    /* A look since the exec had the old program's tables to go by, so each must be made anew. */
    for (size_t i = 0; i < observer->roster.threads.count; i++) {
        struct roster_thread *thread = &observer->roster.threads.items[i];
        thread->next_look_ns = thread->moved_ns = 0;
        thread->start_routine = 0;
        /* Whichever thread calls exec takes the id of the main one, even if that had ended. */
        if (thread->is_gone && thread->is_listed) {
            thread->is_gone = false;
            thread->is_older = true;
        }
    }
}

struct observer *observer_create(struct observatory *observatory, struct observer_image image,
                                 struct observer_output output, uint64_t start_ns)
{
    struct observer *observer = calloc(1, sizeof *observer);
    if (!observer)
        return NULL;
    const struct view_process *process = view_process(image.view);
    observer->observatory = observatory;
    observer->output = output;
    observer->start_ns = observer->settled_ns = observer->previous_round_ns = start_ns;
    observer->roster = (struct roster){
        .pid = view_is_self(image.view) ? 0 : (uint32_t)process->pid,
        .shares_our_ids = process->pid == process->inner_pid,
        .spare_fds = &observatory->options.max_descriptors,
    };
    observer_set_image(observer, image);
    return observer;
}

void observer_destroy(struct observer *observer)
{
    if (!observer)
        return;
    observer->observatory->thread_count -= observer->counted_threads;
    roster_free(&observer->roster);
    layout_free(&observer->layout);
    pool_free(&observer->waits);
    free(observer);
}

/* Many threads share the rows of a profile, and get longer slices. */
static uint64_t slice_ns(const struct observer *observer)
{
    return MAX(MIN_SLICE_NS, observer->observatory->thread_count * SLICE_PER_THREAD_NS);
}

static const struct wait *wait_at(const struct observer *observer, uint32_t id)
{
    return id && id != EXCUSED_WAIT ? pool_bytes(&observer->waits, id) : NULL;
}

/* A time that the program gave, on our clock and within reason. */
static uint64_t our_time_ns(const struct observer *observer, uint64_t program_ns, uint64_t now_ns)
{
    return MIN(MAX(program_ns + observer->image.clock_shift_ns, observer->start_ns), now_ns);
}

/* Names the holder of the mutex for which the wait in the buffer is, and returns its number. */
static uint32_t keep_wait(struct observer *observer)
{
    struct observatory *observatory = observer->observatory;
    struct wait *wait = &observatory->buffer.wait;
    if (wait->lock_address) {
        struct wait_holder claim = wait_read_holder(&observatory->remote, wait->lock_address);
        struct roster_thread *holder = roster_find(&observer->roster, claim.tid);
        /* A new thread's first look comes after those at the threads that wait for it. */
        struct task_status status;
        if (holder && !holder->named_ns && task_read_status(&holder->task, &status) == 0)
            memcpy(holder->name, status.name, sizeof holder->name);
        /* Between two holders, the time stays with the last. A number that is no thread's is more
         * likely the data behind another library's lock. */
        if (holder || (claim.tid && claim.may_be_elsewhere && observer->roster.shares_our_ids)) {
            wait->holder_tid = holder ? holder->task.tid : claim.tid;
            strncpy(wait->holder_name, holder ? holder->name : "", sizeof wait->holder_name);
        }
    }
    return pool_add(&observer->waits, wait, wait_size(wait));
}

static uint32_t keep_hidden_wait(struct observer *observer, enum observer_obstacle obstacle,
                                 int64_t call)
{
    observer->obstacle = obstacle;
    wait_describe_hidden(call, &observer->observatory->buffer);
    return keep_wait(observer);
}

/* Returns the number of the wait, or 0 if the thread has left it. */
static uint32_t find_wait(struct observer *observer, struct roster_thread *thread, char state,
                          const struct wait_context *context)
{
    struct observatory *observatory = observer->observatory;
    bool is_stopped = state == 'T' || state == 't';
    if (thread->is_excused)
        return EXCUSED_WAIT;
    struct task_call call;
    int error = task_read_call(&thread->task, &call);
    if (error == -EACCES || error == -EPERM)
        return keep_hidden_wait(observer, OBSERVER_NOT_TRACEABLE,
                                is_stopped ? WAIT_STOPPED : WAIT_UNKNOWN);
    if (error || !call.sp)
        return 0;
    if (is_stopped)
        call.number = WAIT_STOPPED;

    uint64_t word;
    observatory->walker.depth = observatory->options.depth;
    observatory->walker.code_table_address = observer->image.region->code_table_address;
    if (!remote_read(&observatory->remote, call.sp, &word, sizeof word) &&
        observatory->remote.was_refused)
        return keep_hidden_wait(observer, OBSERVER_NOT_READABLE, call.number);
    wait_describe(&observatory->walker, &observer->layout, &call, context, &observatory->buffer);
    return keep_wait(observer);
}

/* A thread's figures start at its birth, so it is at least as old as they add up to. */
static void open_account(struct observer *observer, struct roster_thread *thread,
                         const struct account_look *look, uint64_t claimed_birth_ns)
{
    struct account_look start = {.time_ns = look->time_ns};
    uint64_t busy_ns = look->times.run_ns + look->times.delay_ns;
    if (claimed_birth_ns)
        start.time_ns = our_time_ns(observer, claimed_birth_ns, look->time_ns);
    else if (thread->earliest_ns)
        start.time_ns -= (look->time_ns - thread->earliest_ns) / 2;
    start.time_ns = MIN(start.time_ns, look->time_ns - MIN(busy_ns, look->time_ns));

    if (start.time_ns < observer->start_ns || thread->is_older)
        start = *look;
    account_open(&thread->account, &start);
    thread->has_account = true;
}

static int see_moved(struct observer *observer, struct roster_thread *thread,
                     struct account_look look)
{
    const struct observer_options *options = &observer->observatory->options;
    struct remote *remote = &observer->observatory->remote;
    struct task_status status;
    int error = task_read_status(&thread->task, &status);
    if (error || status.state == 'Z' || status.state == 'X')
        return error ? error : -ESRCH;
    memcpy(thread->name, status.name, sizeof thread->name);
    thread->inner_tid = status.inner_tid;
    thread->moved_ns = thread->named_ns = look.time_ns;
    look.switches = status.switches;

    struct region_thread entry = roster_read_entry(thread, observer->image.region);
    remote_begin(remote, thread->task.tid);
    struct wait_context context = wait_read_context(remote, &entry);
    if (entry.tid) /* which it no longer has, as it ends */
        thread->start_routine = entry.start_routine;
    look.is_excused = thread->is_excused = context.is_disabled ||
                                           (options->only_listed && !entry.tid) ||
                                           (options->only_in_isolates && !context.membership);

    if (status.state != 'R') {
        /* What was read is one stack only if the thread has not been on a processor since. */
        struct task_times after;
        uint32_t wait = find_wait(observer, thread, status.state, &context);
        if (task_read_times(&thread->task, &after) == 0 && after.arrivals == look.times.arrivals) {
            look.wait = wait;
            look.times = after;
        }
    }
    if (!thread->has_account)
        open_account(observer, thread, &look, entry.born_ns);
    account_see_moved(&thread->account, &look, slice_ns(observer));
    return 0;
}

/* A thread that has not run keeps its stack, but others can rename it, or pass its mutex on. */
static void see_still(struct observer *observer, struct roster_thread *thread, uint64_t now_ns)
{
    struct observatory *observatory = observer->observatory;
    account_see_still(&thread->account, now_ns, slice_ns(observer));

    struct task_status status;
    uint64_t still_ns = now_ns - thread->moved_ns;
    if (still_ns > FIRST_RENAMING_NS + (thread->named_ns - thread->moved_ns) * RENAMING_BACKOFF &&
        task_read_status(&thread->task, &status) == 0) {
        memcpy(thread->name, status.name, sizeof thread->name);
        thread->named_ns = now_ns;
    }
    if (still_ns > IDLE_NS)
        task_close(&thread->task, TASK_STATUS);

    const struct wait *wait = wait_at(observer, thread->account.wait);
    if (wait && wait->lock_address) {
        memcpy(&observatory->buffer, wait, wait_size(wait));
        remote_begin(&observatory->remote, thread->task.tid);
        thread->account.wait = keep_wait(observer);
    }
}

static int see(struct observer *observer, struct roster_thread *thread, uint64_t now_ns)
{
    const struct task_times *known = &thread->account.times;
    struct account_look look = {.time_ns = now_ns, .times = *known};
    if (!task_is_surely_still(&thread->task, known)) {
        int error = task_read_times(&thread->task, &look.times);
        if (error)
            return error;
    }
    if (!thread->moved_ns || memcmp(&look.times, known, sizeof *known) != 0)
        return see_moved(observer, thread, look);
    see_still(observer, thread, now_ns);
    return 0;
}

static void look_at(struct observer *observer, struct roster_thread *thread, uint64_t now_ns)
{
    struct observatory *observatory = observer->observatory;
    if (thread->has_account) {
        observatory->look_count++;
        observatory->watched_ns += now_ns - MIN(thread->account.seen_ns, now_ns);
    }
    if (see(observer, thread, now_ns) != -ESRCH) {
        thread->next_look_ns =
            now_ns + pace_rest_ns(now_ns - thread->moved_ns, observatory->thread_count);
        return;
    }
    uint64_t alive_ns = MAX(observer->previous_round_ns, thread->account.seen_ns);
    thread->gone_ns = alive_ns + (now_ns - MIN(alive_ns, now_ns)) / 2;
    thread->is_gone = true;
    task_close(&thread->task, 0);
    observer->roster.is_in_doubt |= thread->is_listed;
}

static bool is_ours(const struct observer_options *options, const struct roster_thread *thread)
{
    return !thread->task.pid &&
           (thread->task.tid == options->own_tids[0] || thread->task.tid == options->own_tids[1]);
}

void observer_look(struct observer *observer, bool at_all)
{
    struct observatory *observatory = observer->observatory;
    struct roster *roster = &observer->roster;
    uint64_t start_ns = clock_now_ns();
    roster_update(roster, start_ns);
    observatory->thread_count += roster->listed_count - observer->counted_threads;
    observer->counted_threads = roster->listed_count;

    size_t count = roster->threads.count;
    size_t first = observer->cursor;
    for (size_t i = 0; i < count; i++) {
        observer->cursor = (first + i) % count;
        struct roster_thread *thread = &roster->threads.items[observer->cursor];
        if ((!at_all && thread->next_look_ns > start_ns) || thread->is_gone ||
            is_ours(&observatory->options, thread))
            continue;
        uint64_t now_ns = clock_now_ns();
        if (!at_all && i > 0 && now_ns - start_ns > MAX_ROUND_NS)
            break;
        look_at(observer, thread, now_ns);
    }
    observer->previous_round_ns = start_ns;
}

void observer_take_life(struct observer *observer, const struct record_life *life)
{
    struct roster_thread *thread = roster_find(&observer->roster, life->tid);
    uint64_t end_ns = our_time_ns(observer, life->head.time_ns, clock_now_ns());
    if (!thread && !(thread = roster_add(&observer->roster, life->tid)))
        return;
    thread->last_word = (struct account_look){
        .time_ns = end_ns,
        .times.run_ns = MIN(life->cpu_ns, end_ns),
        .switches = {life->sleeps, life->preemptions},
    };
    memcpy(thread->name, life->thread_name, sizeof thread->name - 1);
    thread->start_routine = life->start_routine;
    thread->is_excused = life->head.flags & LIFE_IS_DISABLED;
    if (!thread->has_account)
        open_account(observer, thread, &thread->last_word, life->born_ns);
}

uint64_t observer_take_preempted(struct observer *observer, uint32_t tid, uint64_t time_ns)
{
    struct roster_thread *thread = roster_find(&observer->roster, tid);
    return thread ? account_take_preempted(&thread->account, time_ns) : 0;
}

struct payee {
    const struct observer *observer;
    const struct roster_thread *thread;
};

static void pay(void *context, const struct account_payment *payment)
{
    const struct observer *observer = ((struct payee *)context)->observer;
    const struct roster_thread *thread = ((struct payee *)context)->thread;
    struct observation observation = {
        .time_ns = payment->time_ns,
        .tid = thread->inner_tid,
        .thread_name = thread->name,
        .wait = wait_at(observer, payment->wait),
        .start_routine = thread->start_routine,
        .blocked_ns = (uint64_t)payment->blocked_ns,
        .runnable_ns = (uint64_t)payment->runnable_ns,
        .is_excused = payment->wait ? payment->wait == EXCUSED_WAIT : thread->is_excused,
    };
    if (payment->blocked_ns > 0 || payment->runnable_ns > 0)
        observer->output.take(observer->output.context, &observation);
}

static void close_account(struct observer *observer, struct roster_thread *thread)
{
    struct account *account = &thread->account;
    if (thread->last_word.time_ns > account->seen_ns)
        account_see_end(account, thread->last_word, slice_ns(observer));
    else
        account_see_gone(account, thread->gone_ns, slice_ns(observer));
    account_settle(account, true, pay, &(struct payee){observer, thread});
    account_free(account);
    *account = (struct account){0};
    thread->last_word.time_ns = 0;
    thread->has_account = false;
}

static void settle(struct observer *observer, bool all)
{
    struct pool lasting = {0};
    for (size_t i = 0; i < observer->roster.threads.count; i++) {
        struct roster_thread *thread = &observer->roster.threads.items[i];
        if (!thread->has_account)
            continue;
        account_settle(&thread->account, all, pay, &(struct payee){observer, thread});
        const struct wait *wait = wait_at(observer, thread->account.wait);
        if (wait)
            thread->account.wait = pool_add(&lasting, wait, wait_size(wait));
    }
    pool_free(&observer->waits);
    observer->waits = lasting;
}

void observer_flush(struct observer *observer, bool all)
{
    struct roster *roster = &observer->roster;
    uint64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < roster->threads.count; i++) {
        struct roster_thread *thread = &roster->threads.items[i];
        /* One that has had its last word since the last look has most likely gone. */
        if (!thread->is_gone && thread->last_word.time_ns > thread->account.seen_ns)
            look_at(observer, thread, now_ns);
        if (thread->is_gone && thread->has_account)
            close_account(observer, thread);
    }
    roster_sweep(roster);
    if (all || now_ns - observer->settled_ns >= SETTLING_INTERVAL_NS) {
        settle(observer, all);
        observer->settled_ns = now_ns;
    }
}

enum observer_obstacle observer_take_obstacle(struct observer *observer)
{
    if (observer->has_told_obstacle)
        return OBSERVER_NO_OBSTACLE;
    observer->has_told_obstacle = observer->obstacle != OBSERVER_NO_OBSTACLE;
    return observer->obstacle;
}
