// Everything that lives and dies with the device, and the batcher that keeps it fed.
// There is no timer: an idle device gets a job at once, and jobs that arrive while it is busy form
// the next batch. One thread uses a batcher.
#ifndef CORE_VULKAN_BATCHER_H
#define CORE_VULKAN_BATCHER_H

#include "core/base/tuning.h"
#include "core/vulkan/batch/batch.h"

struct attempts {
    struct attempt *first, *last;
};

struct batcher {
    struct device device;
    struct heap *heap;
    struct vulkan_counters *counters;
    struct kernels kernels;
    VkSemaphore timeline;
    struct batch batches[TUNE_BATCHES_IN_FLIGHT];
    uint64_t submitted, completed;

    // Jobs with steps that are in no batch yet. Large ones go by when they are due: equal jobs end
    // one after another rather than all at the last, and a shorter one overtakes, but not for ever.
    struct attempts small, large;
    struct attempts settling; // with no sort, waiting for batches in flight
    struct attempts ended;    // for the owner to take
    struct piece *abandoned;  // after a fault, kept until the device is idle
    struct spares spares;

    double slowness;                  // the device's measured time for each estimated nanosecond
    int64_t submit_time;              // what a batch takes to submit, where imports add to that
    const struct cancel_token *token; // for batcher_perform
    int64_t timeout;
    int64_t progress_time; // when the oldest batch in flight began to be waited for
};

// Opens the heap on a new device. Its batches count in the heap's counters.
struct batcher *batcher_create(const struct vulkan_options *options, struct heap *heap,
                               struct error *error);

// Waits for the device, which after a hang may be for ever.
void batcher_destroy(struct batcher *batcher);

// Takes it through to its end, as the only attempt that the batcher has. False on a fault.
bool batcher_perform(struct batcher *batcher, struct attempt *attempt, struct error *error);

void batcher_add(struct batcher *batcher, struct attempt *attempt);

// Collects finished batches and submits new ones, or else waits a moment. False on a fault.
bool batcher_advance(struct batcher *batcher, struct error *error);

// After a fault, moves every attempt to `ended`.
void batcher_abandon(struct batcher *batcher);

static inline bool batcher_idle(const struct batcher *batcher)
{
    return batcher->completed == batcher->submitted && !batcher->small.first &&
           !batcher->large.first && !batcher->ended.first;
}

static inline void attempts_push(struct attempts *queue, struct attempt *attempt)
{
    attempt->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = attempt;
    queue->last = attempt;
}

static inline struct attempt *attempts_pop(struct attempts *queue)
{
    struct attempt *attempt = queue->first;
    if (attempt)
        queue->first = attempt->next;
    return attempt;
}

#endif
