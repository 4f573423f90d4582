// One queue submission: steps of any jobs, merged into a dispatch for each phase and kernel.
#ifndef CORE_VULKAN_BATCH_BATCH_H
#define CORE_VULKAN_BATCH_BATCH_H

#include "core/vulkan/batch/completion.h"
#include "core/vulkan/batch/piece.h"
#include "core/vulkan/batch/staging.h"

enum { BATCH_MAX_DISPATCH_STEPS = 2048, BATCH_MAX_COPIES = 512 };

struct batch {
    const struct device *device;
    const struct kernels *kernels;
    struct thread_pool *threads;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkQueryPool timestamps; // null if the queue has no clock
    struct memory *table;
    struct completion completion;

    uint64_t number; // what the timeline semaphore reaches when the batch is done
    int64_t cost;
    struct piece *finished; // pieces whose last step is here
    size_t table_used;
    size_t dispatch_step_count, copy_count;
    size_t dispatches;     // that the steps were merged into
    uint64_t kernels_used; // since they were last collected: a bit for each
    const struct step *dispatch_steps[BATCH_MAX_DISPATCH_STEPS];
    struct step copies[BATCH_MAX_COPIES];
    struct staging staging;
};

// `batch` starts zeroed but for its first three members, and is destroyed whether or not it was
// created.
bool batch_create(struct batch *batch, struct error *error);
void batch_destroy(struct batch *batch);

void batch_begin(struct batch *batch, uint64_t number);

// Whether it is worth offering it another job; and whether it could take every step of a piece.
bool batch_is_open(const struct batch *batch);
bool batch_has_room(const struct batch *batch, const struct piece *piece);

// Takes the step, or of a copy as much as `budget` allows. False if any of it is left.
bool batch_take(struct batch *batch, struct step *step, int64_t budget);

bool batch_submit(struct batch *batch, VkSemaphore timeline, struct error *error);

// Call once the semaphore is signalled. Delivers the results, unless the device is at fault.
// `busy` receives the nanoseconds that it took, or 0 if that is unknown.
bool batch_finish(struct batch *batch, int64_t *busy, struct error *error);

#endif
