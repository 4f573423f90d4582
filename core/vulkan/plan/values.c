#include "core/vulkan/plan/values.h"

#include "core/vulkan/batch/cost.h"
#include "core/vulkan/plan/census.h"

static size_t values_of(const struct gpu_work *work)
{
    return (size_t)1 << 8 * work->key_size;
}

// Any byte but 0 is true, so a boolean's word does not give back its bits.
bool values_are_counted(const struct planner *plan)
{
    const struct gpu_work *work = &plan->work;
    bool boolean = !work->sign && work->ceiling < values_of(work) - 1;
    return work->wants_keys && !boolean && !plan->piece->ragged &&
           work->size >= values_of(work) * TUNE_KEYS_A_VALUE;
}

static void dispatch(struct planner *plan, unsigned step, const struct kernel *kernel,
                     struct gpu_work work, size_t parts, int64_t cost)
{
    work.tile_count = (uint32_t)parts;
    planner_dispatch(plan, PHASE_SPLITS + step,
                     (struct dispatch_step){kernel, work.segments * work.tile_count, NULL, {work}},
                     cost);
}

void values_plan(struct planner *plan)
{
    const struct value_kernels *kernels = &plan->heap->kernels->values;
    size_t tiles = min_size(kernel_tiles(plan->set->census, plan->keys), TUNE_SPLIT_SPANS);
    census_prepare(plan, divide_up(tiles, plan->work.segments), kernel_tile(plan->set->census));
    struct gpu_work work = plan->work;
    size_t values = values_of(&work), ranges = kernel_tiles(kernels->count, values);
    size_t parts = kernel_tiles(kernels->scan, values);
    work.counts = location_address(
        planner_take_scratch(plan, work.segments * (values + parts) * sizeof(uint32_t)));

    // A span should outweigh the counts that its workgroups add to the segment's.
    size_t even = divide_up(plan->keys, TUNE_VALUE_GROUPS / ranges);
    work.tile_size = (uint32_t)round_up(even, TUNE_VALUE_SPAN);
    int64_t cost = cost_of(plan->keys, TUNE_GPU_PASS_PS) / 2;
    dispatch(plan, 0, kernels->clear, work, kernel_tiles(kernels->clear, values), 0);
    dispatch(plan, 1, kernels->count, work, divide_up(work.size, work.tile_size) * ranges, cost);
    for (work.level = 0; work.level < 2; work.level++)
        dispatch(plan, 2 + work.level, kernels->scan, work, parts, 0);
    dispatch(plan, 4, kernels->fill, work,
             kernel_tiles(kernels->fill, min_size(work.size, work.limit)), cost);
    census_plan_count(plan, PHASE_SPLITS + 4);
}
