// A thread pool for parallel loops. Any number of threads may run loops on it at once.
#ifndef CORE_BASE_THREADS_H
#define CORE_BASE_THREADS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

// The thread takes none of the process's signals, which are the program's to handle.
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

// For timed waits by the clock of clock_now.
void condition_init(pthread_cond_t *condition);

struct thread_pool;

// One part of a loop. No two grains that are under way at once have the same slot.
struct grain {
    size_t index;
    size_t begin, end;
    size_t slot; // below parallel_slots
};

typedef void grain_function(void *context, struct grain grain);

// A loop uses at most `size` threads, its caller's among them. They start when a loop first needs
// them, unless thread_pool_start has started them all.
struct thread_pool *thread_pool_create(size_t size);
bool thread_pool_start(struct thread_pool *threads);
void thread_pool_destroy(struct thread_pool *threads);
size_t thread_pool_size(const struct thread_pool *threads);

// Covers 0 to `count` in grains of `step`, on this thread and on whichever helpers are free.
// A grain should take well under a millisecond: other threads get the core between grains.
void parallel_for(struct thread_pool *threads, size_t count, size_t step, grain_function *function,
                  void *context);
size_t parallel_slots(const struct thread_pool *threads, size_t count, size_t step);

// A step of at most `longest`, and shorter if that lets every thread have a share. It is then a
// multiple of 64.
size_t parallel_step(const struct thread_pool *threads, size_t count, size_t longest);

// For a loop that does not mind where its grains end.
static inline void parallel_share(struct thread_pool *threads, size_t count, size_t longest,
                                  grain_function *function, void *context)
{
    parallel_for(threads, count, parallel_step(threads, count, longest), function, context);
}

// With this grains keep the least position at which they fail, so that no error depends on timing.
static inline void atomic_lower(atomic_size_t *least, size_t value)
{
    size_t known = *least;
    while (value < known && !atomic_compare_exchange_weak(least, &known, value))
        continue;
}

#endif
