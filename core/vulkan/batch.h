// One queue submission: steps of any jobs, merged into a dispatch for each phase and kernel.
#ifndef CORE_VULKAN_BATCH_H
#define CORE_VULKAN_BATCH_H

#include "core/vulkan/plan.h"

enum { BATCH_MOST_DISPATCH_STEPS = 2048, BATCH_MOST_COPIES = 512 };

struct batch {
    struct heap *heap;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkQueryPool timestamps; // null if the queue has no clock
    struct memory *table;
    struct memory *staging; // for host memory that could not be imported; made when first needed

    uint64_t number; // what the timeline semaphore reaches when the batch is done
    int64_t cost;
    struct piece *finished; // pieces whose last step is here
    size_t table_used, staging_used;
    size_t dispatch_step_count, copy_count;
    const struct step *dispatch_steps[BATCH_MOST_DISPATCH_STEPS];
    struct step copies[BATCH_MOST_COPIES];
};

// `batch` starts zeroed, and is destroyed whether or not it was created.
bool batch_create(struct batch *batch, struct heap *heap, struct error *error);
void batch_destroy(struct batch *batch);

void batch_begin(struct batch *batch, uint64_t number);

// Takes the step, or of a copy as much as `budget` allows. False if any of it is left.
bool batch_take(struct batch *batch, struct step *step, int64_t budget);

// Records and submits the batch, and adds to `dispatches` the number that it holds.
bool batch_submit(struct batch *batch, const struct kernels *kernels, VkSemaphore timeline,
                  size_t *dispatches, struct error *error);

// Call once the device is done. Returns the nanoseconds that it took, or 0 if that is unknown.
int64_t batch_finish(struct batch *batch);

#endif
