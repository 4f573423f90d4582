// A call is a series of loops, each of which may be briefer than waking a thread is. So helpers
// look out for the next loop a while before they sleep, and join it without a lock.
#include "core/base/threads.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_LOOPS = 64 }; // under way at once; any more have no help

struct work {
    grain_function *function;
    void *context;
    size_t count, step, slots;
};

// It outlasts its work, so that a helper may count itself inside before it knows that there is any.
struct loop {
    _Alignas(CACHE_LINE) struct work work;
    atomic_size_t serial; // the newest loop is helped first
    _Alignas(CACHE_LINE) atomic_size_t next_grain;
    _Alignas(CACHE_LINE) atomic_uint inside;
    atomic_size_t next_slot;
    atomic_bool is_awaited; // by a caller that sleeps
};

struct thread_pool {
    struct loop loops[MAX_LOOPS];
    _Alignas(CACHE_LINE) _Atomic uint64_t open; // a bit for each loop that wants helpers,
    atomic_bool stopping;
    _Alignas(CACHE_LINE) _Atomic uint64_t used; // and for each that has a caller
    atomic_size_t serial;
    atomic_size_t lookouts, sleepers;
    atomic_uint alarms;  // which the sleepers wait on
    atomic_int to_rouse; // by the first that wakes, as that takes time from a caller

    _Alignas(CACHE_LINE) pthread_mutex_t lock; // for starting helpers
    size_t size;
    atomic_size_t helper_count;
    pthread_t helpers[];
};

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(thread, NULL, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

// pthread_cond_clockwait would need no such start, but came only with glibc 2.30.
void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

static void sleep_while(atomic_uint *word, unsigned value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static void wake(atomic_uint *word, int count)
{
    if (count > 0)
        syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

// One turn of a wait that began at `since`. False once it is time to sleep instead.
static bool spin(int64_t since)
{
    int64_t waited = clock_now() - since;
    if (waited > TUNE_POLITE_NS)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); // yield does nothing on a core that runs one thread
#endif
    return waited < TUNE_HELPER_SPIN_NS;
}

static void do_grain(const struct work *work, size_t index, size_t slot)
{
    size_t begin = index * work->step, end = min_size(begin + work->step, work->count);
    work->function(work->context, (struct grain){index, begin, end, slot});
}

static void do_grains(struct loop *loop, size_t slot)
{
    const struct work work = loop->work;
    int64_t since = clock_now();
    for (size_t index; (index = loop->next_grain++) * work.step < work.count;) {
        do_grain(&work, index, slot);
        // With every core busy, a small job's threads would otherwise wait out a time slice.
        if (clock_now() - since > TUNE_TURN_NS) {
            sched_yield();
            since = clock_now();
        }
    }
}

static size_t newest_of(const struct thread_pool *threads, uint64_t open)
{
    size_t newest = (size_t)__builtin_ctzll(open);
    while (open &= open - 1)
        if (threads->loops[__builtin_ctzll(open)].serial > threads->loops[newest].serial)
            newest = (size_t)__builtin_ctzll(open);
    return newest;
}

// A caller closes its loop and then waits for those inside, so one that is still open will last.
static void join(struct thread_pool *threads, size_t number)
{
    struct loop *loop = &threads->loops[number];
    uint64_t bit = UINT64_C(1) << number;
    loop->inside++;
    if (threads->open & bit) {
        size_t slot = loop->next_slot++;
        if (slot + 1 == loop->work.slots)
            threads->open &= ~bit;
        if (slot < loop->work.slots)
            do_grains(loop, slot);
        if (threads->open & bit)
            threads->open &= ~bit;
    }
    if (--loop->inside == 0 && loop->is_awaited)
        wake(&loop->inside, 1);
}

static void await_loop(struct thread_pool *threads)
{
    threads->lookouts++;
    for (int64_t since = clock_now(); !threads->open && !threads->stopping && spin(since);)
        continue;
    threads->lookouts--;
    if (threads->open)
        return;
    threads->sleepers++;
    unsigned alarms = threads->alarms;
    if (!threads->open && !threads->stopping)
        sleep_while(&threads->alarms, alarms);
    threads->sleepers--;
    wake(&threads->alarms, atomic_exchange(&threads->to_rouse, 0));
}

static void *help(void *argument)
{
    struct thread_pool *threads = argument;
    pthread_setname_np(pthread_self(), "helper");
    while (!threads->stopping) {
        uint64_t open = threads->open;
        if (open)
            join(threads, newest_of(threads, open));
        else
            await_loop(threads);
    }
    return NULL;
}

struct thread_pool *thread_pool_create(size_t size)
{
    size_t bytes = round_up(sizeof(struct thread_pool) + size * sizeof(pthread_t), CACHE_LINE);
    struct thread_pool *threads = aligned_alloc(CACHE_LINE, bytes);
    if (!threads)
        return NULL;
    memset(threads, 0, bytes);
    threads->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads->size = size;
    return threads;
}

static bool start_helpers(struct thread_pool *threads, size_t slots)
{
    if (threads->helper_count + 1 >= slots)
        return true;
    pthread_mutex_lock(&threads->lock);
    while (threads->helper_count + 1 < slots &&
           thread_start(&threads->helpers[threads->helper_count], help, threads))
        threads->helper_count++;
    pthread_mutex_unlock(&threads->lock);
    return threads->helper_count + 1 >= slots;
}

bool thread_pool_start(struct thread_pool *threads)
{
    return start_helpers(threads, threads->size);
}

void thread_pool_destroy(struct thread_pool *threads)
{
    if (!threads)
        return;
    threads->stopping = true;
    threads->alarms++;
    wake(&threads->alarms, INT_MAX);
    for (size_t i = 0; i < threads->helper_count; i++)
        pthread_join(threads->helpers[i], NULL);
    free(threads);
}

size_t thread_pool_size(const struct thread_pool *threads)
{
    return threads->size;
}

size_t parallel_slots(const struct thread_pool *threads, size_t count, size_t step)
{
    return min_size(threads->size, divide_up(count, step));
}

size_t parallel_step(const struct thread_pool *threads, size_t count, size_t longest)
{
    size_t share = threads->size > 1 ? count / (TUNE_GRAINS_A_THREAD * threads->size) : longest;
    return min_size(round_up(max_size(share, divide_up(longest, TUNE_GRAIN_DIVISOR)), CACHE_LINE),
                    longest);
}

// Returns its number, or MAX_LOOPS.
static size_t claim_loop(struct thread_pool *threads)
{
    for (uint64_t used = threads->used; ~used;)
        if (atomic_compare_exchange_weak(&threads->used, &used, used | (used + 1)))
            return (size_t)__builtin_ctzll(~used);
    return MAX_LOOPS;
}

static void open_loop(struct thread_pool *threads, size_t number, struct work work)
{
    struct loop *loop = &threads->loops[number];
    loop->work = work;
    loop->serial = threads->serial++;
    loop->next_grain = 0;
    loop->next_slot = 1;
    size_t ready = 1 + threads->lookouts;
    threads->open |= UINT64_C(1) << number;
    if (threads->sleepers && (work.slots > ready || !threads->lookouts)) {
        threads->to_rouse = (int)(work.slots - min_size(work.slots, ready + 1));
        threads->alarms++;
        wake(&threads->alarms, 1);
    }
    start_helpers(threads, work.slots); // with fewer, the loop only takes longer
}

static void close_loop(struct thread_pool *threads, size_t number)
{
    struct loop *loop = &threads->loops[number];
    threads->open &= ~(UINT64_C(1) << number);
    for (int64_t since = clock_now(); loop->inside && spin(since);)
        continue;
    loop->is_awaited = true;
    for (unsigned inside; (inside = loop->inside);)
        sleep_while(&loop->inside, inside);
    loop->is_awaited = false;
    threads->used &= ~(UINT64_C(1) << number);
}

void parallel_for(struct thread_pool *threads, size_t count, size_t step, grain_function *function,
                  void *context)
{
    struct work work = {function, context, count, step, parallel_slots(threads, count, step)};
    size_t number = work.slots > 1 ? claim_loop(threads) : MAX_LOOPS;
    if (number == MAX_LOOPS) {
        for (size_t index = 0; index * step < count; index++)
            do_grain(&work, index, 0);
        return;
    }
    open_loop(threads, number, work);
    do_grains(&threads->loops[number], 0);
    close_loop(threads, number);
}
