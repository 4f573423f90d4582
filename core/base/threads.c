#include "core/base/threads.h"

#include "core/base/numbers.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

struct loop {
    grain_function *function;
    void *context;
    size_t count, step;
    atomic_size_t next_grain;
    size_t slots, slots_given, helpers_inside;
    pthread_cond_t left;
    struct loop *next;
};

struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    struct loop *loops; // the newest first
    bool stopping;
    size_t size;
    size_t helper_count;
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

static void do_grains(struct loop *loop, size_t slot)
{
    for (;;) {
        size_t index = atomic_fetch_add(&loop->next_grain, 1);
        size_t begin = index * loop->step;
        if (begin >= loop->count)
            return;
        size_t end = min_size(begin + loop->step, loop->count);
        loop->function(loop->context, (struct grain){index, begin, end, slot});
        // With every core busy, a small job's threads would otherwise wait out a time slice.
        if (loop->slots > 1)
            sched_yield();
    }
}

static void *help(void *argument)
{
    struct thread_pool *threads = argument;
    pthread_setname_np(pthread_self(), "helper");
    pthread_mutex_lock(&threads->lock);
    while (!threads->stopping) {
        struct loop *loop = threads->loops;
        while (loop &&
               (loop->slots_given == loop->slots || loop->next_grain * loop->step >= loop->count))
            loop = loop->next;
        if (!loop) {
            pthread_cond_wait(&threads->opened, &threads->lock);
            continue;
        }
        size_t slot = loop->slots_given++;
        loop->helpers_inside++;
        pthread_mutex_unlock(&threads->lock);
        do_grains(loop, slot);
        pthread_mutex_lock(&threads->lock);
        if (--loop->helpers_inside == 0)
            pthread_cond_signal(&loop->left);
    }
    pthread_mutex_unlock(&threads->lock);
    return NULL;
}

struct thread_pool *thread_pool_create(size_t size)
{
    struct thread_pool *threads = calloc(1, sizeof *threads + size * sizeof(pthread_t));
    if (!threads)
        return NULL;
    threads->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    threads->opened = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    threads->size = size;
    return threads;
}

// With the lock held.
static bool start_helpers(struct thread_pool *threads, size_t slots)
{
    while (threads->helper_count + 1 < slots &&
           thread_start(&threads->helpers[threads->helper_count], help, threads))
        threads->helper_count++;
    return threads->helper_count + 1 >= slots;
}

bool thread_pool_start(struct thread_pool *threads)
{
    pthread_mutex_lock(&threads->lock);
    bool started = start_helpers(threads, threads->size);
    pthread_mutex_unlock(&threads->lock);
    return started;
}

void thread_pool_destroy(struct thread_pool *threads)
{
    if (!threads)
        return;
    pthread_mutex_lock(&threads->lock);
    threads->stopping = true;
    pthread_cond_broadcast(&threads->opened);
    pthread_mutex_unlock(&threads->lock);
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

void parallel_for(struct thread_pool *threads, size_t count, size_t step, grain_function *function,
                  void *context)
{
    struct loop loop = {
        .function = function,
        .context = context,
        .count = count,
        .step = step,
        .slots = parallel_slots(threads, count, step),
        .slots_given = 1,
        .left = PTHREAD_COND_INITIALIZER,
    };
    if (loop.slots <= 1) {
        do_grains(&loop, 0);
        return;
    }

    pthread_mutex_lock(&threads->lock);
    start_helpers(threads, loop.slots); // with fewer, the loop only takes longer
    loop.next = threads->loops;
    threads->loops = &loop;
    pthread_mutex_unlock(&threads->lock);
    if (loop.slots == threads->size)
        pthread_cond_broadcast(&threads->opened);
    else
        for (size_t slot = 1; slot < loop.slots; slot++)
            pthread_cond_signal(&threads->opened);

    do_grains(&loop, 0);

    pthread_mutex_lock(&threads->lock);
    struct loop **link = &threads->loops;
    while (*link != &loop)
        link = &(*link)->next;
    *link = loop.next;
    while (loop.helpers_inside)
        pthread_cond_wait(&loop.left, &threads->lock);
    pthread_mutex_unlock(&threads->lock);
    pthread_cond_destroy(&loop.left);
}
