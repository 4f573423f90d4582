#include "core/vulkan/plan/split.h"

#include "core/base/machine.h"
#include "core/vulkan/batch/cost.h"

#include <math.h>

_Static_assert((UINT64_C(1) << 6 * SCAN_LEVELS) * 64 >= SEGMENTS_MAX_KEYS && GPU_SCAN_FAN == 1 << 6,
               "the scan must reach the longest row");

struct splitting {
    struct planner *plan;
    struct gpu_work work;
    struct list *list; // while the parents are ragged segments
    unsigned levels;
    size_t child_sizes[SPLIT_LEVELS];
    struct side sides[2];
};

static uint64_t take(const struct splitting *splitting, size_t size)
{
    return location_address(planner_take_scratch(splitting->plan, size));
}

unsigned split_levels(const struct kernel_set *set, size_t length)
{
    unsigned levels = 1;
    while (levels < SPLIT_LEVELS &&
           pow(set->fan_out, levels) * 1.125 < (double)length / set->bucket_size)
        levels++;
    return levels;
}

// The levels share the fan-out evenly. A search takes as long for any number of splitters up to a
// power of two, so all but the last have that many.
static void choose_levels(struct splitting *splitting)
{
    const struct kernel_set *set = splitting->plan->set;
    size_t size =
        splitting->work.size; // 0 for ragged segments, which are listed only if one will do
    unsigned levels = splitting->levels = split_levels(set, size);
    for (unsigned level = 0; level + 1 < levels; level++) {
        double even = pow((double)size / set->bucket_size, 1.0 / (levels - level));
        size_t fan_out = min_size((size_t)1 << bit_width((size_t)even), set->fan_out);
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no tuning has a fan-out of 0
        splitting->child_sizes[level] = size = size / fan_out + 1;
    }
    splitting->child_sizes[levels - 1] = set->bucket_size;
}

static size_t children_of(const struct splitting *splitting, size_t parents, unsigned level)
{
    return parents + splitting->work.key_count / splitting->child_sizes[level];
}

// Each level uses the same, so there is enough for the last.
static void take_lists(struct splitting *splitting)
{
    struct gpu_work *work = &splitting->work;
    size_t parents = work->segments;
    for (unsigned level = 0; level + 1 < splitting->levels; level++)
        parents = children_of(splitting, parents, level);
    size_t tiles = work->key_count / work->tile_size + parents;
    size_t histograms = tiles + tiles / (GPU_SCAN_FAN - 1) + 2UL * SCAN_LEVELS;
    work->counts =
        take(splitting, histograms * HISTOGRAM_SIZE + tiles * (work->tile_size + GPU_TILE_SIZE) +
                            parents * GPU_DIVISION_SIZE);
    work->digits = work->counts + histograms * HISTOGRAM_SIZE;
    work->tiles = work->digits + tiles * work->tile_size;
    work->divisions = work->tiles + tiles * GPU_TILE_SIZE;
}

static void dispatch(const struct splitting *splitting, unsigned phase, const struct kernel *kernel,
                     size_t groups, size_t byte_cost)
{
    const struct gpu_work *work = &splitting->work;
    planner_dispatch(splitting->plan, phase,
                     (struct dispatch_step){kernel, (uint32_t)groups, splitting->list, {*work}},
                     cost_of((size_t)work->key_count * work->key_size, byte_cost));
}

static void plan_scan(struct splitting splitting, unsigned phase)
{
    struct gpu_work *work = &splitting.work;
    work->tile_count++;
    for (size_t groups = 0; groups != 1; work->tile_count = (uint32_t)groups) {
        groups = divide_up(work->tile_count, GPU_SCAN_FAN);
        dispatch(&splitting, phase++, splitting.plan->set->scan, groups, 0);
        work->counts += work->tile_count * HISTOGRAM_SIZE;
    }
}

// Leaves the work on the children.
static void plan_level(struct splitting *splitting)
{
    const struct kernel_set *set = splitting->plan->set;
    struct gpu_work *work = &splitting->work;
    unsigned phase = PHASE_SPLITS + work->level * SPLIT_PHASES;
    size_t children = children_of(splitting, work->segments, work->level);
    work->child_size = (uint32_t)splitting->child_sizes[work->level];
    work->tile_count = work->key_count / work->tile_size + work->segments;
    work->moved_keys = splitting->sides[work->level % 2].keys;
    work->moved_origins = splitting->sides[work->level % 2].origins;
    work->children = take(splitting, children * GPU_BUCKET_SIZE);
    work->seed = (uint32_t)thread_random();

    dispatch(splitting, phase, set->sample, work->segments, 0);
    dispatch(splitting, phase + 1, set->count, work->tile_count, TUNE_GPU_COUNT_BYTE_PS);
    plan_scan(*splitting, phase + 2);
    dispatch(splitting, phase + SPLIT_PHASES - 2, set->divide, work->segments, 0);
    dispatch(splitting, phase + SPLIT_PHASES - 1, set->scatter, work->tile_count,
             TUNE_GPU_MOVE_BYTE_PS);

    work->keys = work->moved_keys;
    work->origins = work->moved_origins;
    work->buckets = work->children;
    work->segments = (uint32_t)children;
    splitting->list = NULL;
}

void split_plan(struct planner *plan)
{
    struct piece *piece = plan->piece;
    struct splitting splitting = {plan, plan->work,
                                  .list = piece->ragged ? &piece->lists[LIST_LONG_SEGMENTS] : NULL};
    struct gpu_work *work = &splitting.work;
    work->segments = splitting.list ? splitting.list->count : work->segments;
    work->key_count = (uint32_t)(splitting.list ? piece->long_keys : plan->keys);
    work->tile_size = kernel_tile(plan->set->scatter);
    choose_levels(&splitting);
    // The first split is done with the upload, and a bucket is read whole before its results are
    // written.
    planner_take_sides(plan, splitting.sides, splitting.levels, work->key_count, !work->wants_keys);
    take_lists(&splitting);
    for (; work->level < splitting.levels; work->level++)
        plan_level(&splitting);
    // A bucket's tiles are merged from the first side, as the second may be the results.
    work->moved_keys = splitting.sides[0].keys;
    work->moved_origins = splitting.sides[0].origins;
    dispatch(&splitting, PHASE_SEGMENTS, plan->set->bucket, work->segments, TUNE_GPU_MOVE_BYTE_PS);
}
