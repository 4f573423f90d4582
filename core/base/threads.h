// A thread pool for parallel loops. Any number of threads may run loops on it at once.
#ifndef CORE_BASE_THREADS_H
#define CORE_BASE_THREADS_H

#include <stddef.h>

struct thread_pool;

// One part of a loop. No two grains that are under way at once have the same slot.
struct grain {
    size_t index;
    size_t begin, end;
    size_t slot; // below parallel_slots
};

typedef void grain_function(void *context, struct grain grain);

// A loop uses at most `size` threads, its caller's among them.
struct thread_pool *thread_pool_create(size_t size);
void thread_pool_destroy(struct thread_pool *threads);
size_t thread_pool_size(const struct thread_pool *threads);

// Covers 0 to `count` in grains of `step`, on this thread and on whichever helpers are free.
// A grain should take well under a millisecond: other threads get the core between grains.
void parallel_for(struct thread_pool *threads, size_t count, size_t step, grain_function *function,
                  void *context);
size_t parallel_slots(const struct thread_pool *threads, size_t count, size_t step);

#endif
