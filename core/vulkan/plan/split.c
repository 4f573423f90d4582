#include "core/vulkan/plan/split.h"

#include "core/vulkan/batch/cost.h"
#include "core/vulkan/plan/census.h"

#include <math.h>

struct splitting {
    struct planner *plan;
    const struct split_kernels *kernels;
    struct gpu_work work;
    struct list *list; // while the parents are ragged segments
    unsigned levels;
    size_t child_sizes[SPLIT_LEVELS];
    struct location sides[2]; // records move from one of these to the other and back

    uint64_t host_keys; // if the first count uploads them
    bool host_results;
};

static uint64_t take(const struct splitting *splitting, size_t size)
{
    return location_address(planner_take_scratch(splitting->plan, size));
}

static size_t key_bytes(const struct gpu_work *work)
{
    return (size_t)work->key_count * work->key_size;
}

// The levels share the fan-out evenly. A search takes as long for any number of splitters up to a
// power of two, so all but the last have that many.
static void choose_levels(struct splitting *splitting)
{
    const struct kernel_set *set = splitting->plan->set;
    size_t size = splitting->work.size; // 0 for ragged segments, which are listed if one will do
    uint32_t bucket_size = splitting->kernels->bucket_size;
    unsigned levels = 1;
    while (levels < SPLIT_LEVELS && pow(set->fan_out, levels) * 1.125 < (double)size / bucket_size)
        levels++;
    for (unsigned level = 0; level + 1 < levels; level++) {
        double even = pow((double)size / bucket_size, 1.0 / (levels - level));
        size_t fan_out = min_size((size_t)1 << bit_width((size_t)even), set->fan_out);
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no tuning has a fan-out of 0
        splitting->child_sizes[level] = size = size / fan_out + 1;
    }
    splitting->child_sizes[levels - 1] = bucket_size;
    splitting->levels = levels;
}

static size_t children_of(const struct splitting *splitting, size_t parents, unsigned level)
{
    return parents + splitting->work.key_count / splitting->child_sizes[level];
}

// About the keys of the level's longest parent.
static size_t parent_size(const struct splitting *splitting, unsigned level)
{
    if (level > 0)
        return splitting->child_sizes[level - 1] - 1;
    return splitting->list ? splitting->plan->piece->longest : splitting->work.size;
}

// The workgroups that share each parent. A span of several tiles saves starting each, so long as
// there are spans enough to keep the device busy.
static size_t spans_of_each(const struct splitting *splitting, size_t parents, unsigned level)
{
    const struct gpu_work *work = &splitting->work;
    size_t all_tiles = divide_up(work->key_count, work->tile_size);
    size_t tiles = min_size(divide_up(all_tiles, TUNE_SPLIT_SPANS), TUNE_SPAN_TILES);
    return min_size(divide_up(parent_size(splitting, level), tiles * work->tile_size),
                    divide_up(2 * all_tiles, tiles * parents));
}

static void take_scratch(struct splitting *splitting)
{
    struct gpu_work *work = &splitting->work;
    size_t origin_bytes = work->wants_keys ? 0 : work->key_count * sizeof(uint32_t);
    for (unsigned side = 0; side < 2 && side < splitting->levels; side++)
        splitting->sides[side] =
            planner_take_scratch(splitting->plan, key_bytes(work) + origin_bytes);

    // Each level uses the same, so there is enough for any.
    size_t parents = 0, sets = 0;
    for (unsigned level = 0; level < splitting->levels; level++) {
        parents = level ? children_of(splitting, parents, level - 1) : work->segments;
        size_t spans = spans_of_each(splitting, parents, level);
        sets = max_size(sets, parents * GPU_CURSOR_SETS(spans));
    }
    work->divisions =
        take(splitting, parents * GPU_DIVISION_SIZE + sets * GPU_DIGITS * sizeof(uint32_t));
    work->counts = work->divisions + parents * GPU_DIVISION_SIZE;
}

static struct splitting begin(struct planner *plan)
{
    struct splitting splitting = {plan, &plan->set->splits[!plan->work.wants_keys], plan->work,
                                  .list = planner_long_segments(plan)};
    struct gpu_work *work = &splitting.work;
    work->segments = splitting.list ? splitting.list->count : work->segments;
    work->key_count = (uint32_t)(splitting.list ? plan->piece->long_keys : plan->keys);
    work->tile_size = kernel_tile(splitting.kernels->scatter);
    choose_levels(&splitting);
    work->census =
        census_prepare(plan, spans_of_each(&splitting, work->segments, 0), work->tile_size);
    take_scratch(&splitting);
    return splitting;
}

// `crossing` is the bytes that it moves across the bus, which then set its time.
static void dispatch(const struct splitting *splitting, unsigned phase, const struct kernel *kernel,
                     size_t groups, size_t byte_cost, size_t crossing)
{
    struct dispatch_step step = {kernel, (uint32_t)groups, splitting->list, {splitting->work}};
    if (crossing)
        planner_dispatch_in_slices(splitting->plan, phase, step,
                                   cost_of(crossing, TUNE_BUS_BYTE_PS));
    else
        planner_dispatch(splitting->plan, phase, step,
                         cost_of(key_bytes(&splitting->work), byte_cost));
}

static const struct kernel *sampler(const struct splitting *splitting)
{
    const struct kernel_set *set = splitting->plan->set;
    size_t buckets =
        parent_size(splitting, splitting->work.level) / splitting->kernels->bucket_size;
    return buckets * GPU_OVERSAMPLING <= kernel_tile(set->small_sample) ? set->small_sample
                                                                        : set->sample;
}

static void plan_count(struct splitting splitting, unsigned phase, size_t spans)
{
    struct gpu_work *work = &splitting.work;
    bool uploads = work->level == 0 && splitting.host_keys;
    work->moved_keys = uploads ? work->keys : 0;
    work->keys = uploads ? splitting.host_keys : work->keys;
    dispatch(&splitting, phase, sampler(&splitting), work->segments, 0, 0);
    dispatch(&splitting, phase + 1, splitting.kernels->count, spans, TUNE_GPU_COUNT_BYTE_PS,
             uploads ? key_bytes(work) : 0);
}

// Leaves the work on the children.
static void plan_level(struct splitting *splitting)
{
    struct gpu_work *work = &splitting->work;
    unsigned phase = PHASE_SPLITS + work->level * SPLIT_PHASES;
    size_t children = children_of(splitting, work->segments, work->level);
    work->tile_count = (uint32_t)spans_of_each(splitting, work->segments, work->level);
    size_t spans = (size_t)work->segments * work->tile_count;
    work->child_size = (uint32_t)splitting->child_sizes[work->level];
    work->moved_keys = location_address(splitting->sides[work->level % 2]);
    work->moved_origins = work->moved_keys + key_bytes(work);
    work->children = take(splitting, children * GPU_BUCKET_SIZE);
    if (work->level + 1 == splitting->levels)
        work->flags = take(splitting, 2 * children * sizeof(uint32_t));

    plan_count(*splitting, phase, spans);
    dispatch(splitting, phase + 2, splitting->plan->heap->kernels->divide, work->segments, 0, 0);
    dispatch(splitting, phase + 3, splitting->kernels->scatter, spans, TUNE_GPU_MOVE_BYTE_PS, 0);

    work->keys = work->moved_keys;
    work->origins = work->moved_origins;
    work->buckets = work->children;
    work->segments = (uint32_t)children;
    splitting->list = NULL;
}

static void plan_buckets(struct splitting *splitting)
{
    struct gpu_work *work = &splitting->work;
    const struct kernel_set *set = splitting->plan->set;
    size_t buckets = work->segments;
    size_t result_bytes =
        work->result_count * (work->wants_keys ? work->key_size : sizeof(uint32_t));
    dispatch(splitting, PHASE_SEGMENTS, splitting->kernels->bucket, buckets, TUNE_GPU_MOVE_BYTE_PS,
             splitting->host_results ? result_bytes : 0);

    size_t groups = round_up(divide_up(buckets, GPU_LEFT_BUCKETS), TUNE_LEFT_GROUPS);
    work->tile_count = (uint32_t)min_size(groups, buckets);
    if (!work->wants_keys)
        dispatch(splitting, PHASE_SEGMENTS, set->ties, work->tile_count, 0, 0);
    dispatch(splitting, PHASE_REMAINDER, set->remainder, work->tile_count, 0, 0);
}

static void finish(struct splitting *splitting)
{
    struct gpu_work *work = &splitting->work;
    work->keys = splitting->plan->work.keys;
    work->results = splitting->plan->work.results;
    for (; work->level < splitting->levels; work->level++)
        plan_level(splitting);
    plan_buckets(splitting);
}

void split_plan(struct planner *plan)
{
    struct splitting splitting = begin(plan);
    finish(&splitting);
}

// A caller that rewrote its keys after the sample could send them all to one bucket, which no
// kernel would finish. So those are copied first.
static bool may_change(const struct piece *piece)
{
    return piece->exposed[0] && piece->exposed[0]->slab->kind == SLAB_SHARED;
}

// The second side is free until the second split, unless a census is to read the keys again.
static struct location place_keys(struct splitting *splitting, struct copy_step in)
{
    struct planner *plan = splitting->plan;
    if (location_is(in.outer, MEMORY_DEVICE))
        return in.outer;
    in.device = splitting->levels > 1 && !plan->work.wants_keys
                    ? splitting->sides[1]
                    : planner_take_scratch(plan, in.size);
    if (in.outer.memory && !may_change(plan->piece))
        splitting->host_keys = location_address(in.outer);
    else
        piece_add_copy(plan->piece, PHASE_UPLOAD, in);
    return in.device;
}

// One side is free after the last split. But a segment in order is copied to its results during the
// first, when other segments would be using both.
static struct location place_results(struct splitting *splitting, struct copy_step out)
{
    splitting->host_results = out.outer.memory && !location_is(out.outer, MEMORY_DEVICE);
    if (out.outer.memory)
        return out.outer;
    return splitting->levels > 1 && splitting->work.segments == 1
               ? splitting->sides[splitting->levels % 2]
               : planner_take_scratch(splitting->plan, out.size);
}

struct location split_plan_with_transfers(struct planner *plan, struct copy_step in,
                                          struct copy_step out)
{
    struct splitting splitting = begin(plan);
    plan->work.keys = location_address(place_keys(&splitting, in));
    struct location results = place_results(&splitting, out);
    plan->work.results = location_address(results);
    finish(&splitting);
    return results;
}
