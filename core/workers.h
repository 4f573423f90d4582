// The threads that do a job's CPU work. Any thread may call these functions.
//
// A task waits in one of three lanes, by size, and each lane has its own runners, so a small task
// never queues behind a large one. A task spreads its loops over a shared set of helpers.
#ifndef CORE_WORKERS_H
#define CORE_WORKERS_H

#include <stddef.h>

struct workers;

// Embedded in its owner, which keeps it alive until `run` is called. `run` may block.
struct task {
    void (*run)(void *context);
    void *context;
    struct task *next;
};

// One piece of a loop. No two pieces that run at once have the same slot.
struct grain {
    size_t index;
    size_t begin, end;
    size_t slot; // below workers_slots
};

typedef void grain_function(void *context, struct grain grain);

// A loop uses at most `threads` threads. Destruction waits for the tasks already posted.
struct workers *workers_create(size_t threads);
void workers_destroy(struct workers *workers);

size_t workers_threads(const struct workers *workers);
size_t workers_waiting(struct workers *workers);

// `size` is about the number of bytes that the task will work on.
void workers_post(struct workers *workers, struct task *task, size_t size);

// Covers 0 to `count` in grains of `step`, on this thread and on whichever helpers are free.
// A grain should take well under a millisecond: other threads get the core between grains.
void workers_for(struct workers *workers, size_t count, size_t step, grain_function *function,
                 void *context);
size_t workers_slots(const struct workers *workers, size_t count, size_t step);

#endif
