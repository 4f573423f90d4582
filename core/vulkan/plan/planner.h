// What plan.c, split.c and pass.c know while they turn a piece into steps.
#ifndef CORE_VULKAN_PLAN_PLANNER_H
#define CORE_VULKAN_PLAN_PLANNER_H

#include "core/vulkan/batch/piece.h"

#define HISTOGRAM_SIZE (GPU_RADIX * sizeof(uint32_t))

struct planner {
    struct piece *piece;
    struct heap *heap;
    const struct sort *sort;
    const struct kernel_set *set;

    size_t keys;            // in the piece; after a selection, the survivors
    struct gpu_work work;   // what the next step reads
    struct location upload; // if those keys are in scratch that nothing else will read
    int64_t bus_cost;       // of what the kernels move to and from the host themselves
};

// Long segments move from one of these to the other and back.
struct side {
    uint64_t keys, origins;
};

struct location planner_take_scratch(struct planner *plan, size_t size);
void planner_dispatch(struct planner *plan, unsigned phase, struct dispatch_step dispatch,
                      int64_t cost);

// For segments that move `count` times. The second side is the upload and the results, where it can
// be.
void planner_take_sides(struct planner *plan, struct side sides[2], unsigned count, size_t keys,
                        bool origins);

#endif
