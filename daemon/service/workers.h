// The threads that run whole jobs. A task waits in one of three tiers, by its weight, and each tier
// has its own workers, so a light task never queues behind a heavy one. Any thread may call these.
#ifndef DAEMON_SERVICE_WORKERS_H
#define DAEMON_SERVICE_WORKERS_H

#include "core/base/cancel.h"

#include <stddef.h>
#include <stdint.h>

// Embedded in its owner, which keeps it alive until `perform` is called. That may block only if the
// task is neither late nor cancelled.
struct task {
    void (*perform)(void *context);
    void *context;
    int64_t deadline; // for the end of its wait
    const struct cancel_token *token;
    struct task *next;
};

// With about this many threads in each tier. Destruction waits for the tasks already posted.
struct workers *workers_create(size_t threads);
void workers_destroy(struct workers *workers);

size_t workers_waiting(struct workers *workers);

// A weight is about the number of bytes that a task will work on. Tiers count up from the lightest.
size_t workers_tier(size_t weight);
void workers_post(struct workers *workers, struct task *task, size_t weight);

// Performs, on this thread, the waiting tasks that are late or cancelled.
void workers_expire(struct workers *workers);

#endif
