#include "core/vulkan/plan/plan.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/vulkan/batch/cost.h"
#include "core/vulkan/plan/census.h"
#include "core/vulkan/plan/pass.h"
#include "core/vulkan/plan/split.h"
#include "core/vulkan/plan/values.h"

static bool plan_selects(const struct kernels *kernels, size_t length, size_t limit)
{
    return cost_favours_selection(length, limit) &&
           limit <= kernel_tile(kernels->sets[0].select_large) / TUNE_SELECT_RATIO;
}

// The kernel that would shorten the segments, if one would.
static const struct kernel *selector(const struct planner *plan)
{
    const struct gpu_work *work = &plan->work;
    const struct kernel *small = plan->set->select_small, *large = plan->set->select_large;
    if (plan->piece->ragged || !plan_selects(plan->heap->kernels, work->size, work->limit))
        return NULL;
    return work->size <= kernel_tile(small) ? small : large;
}

static void plan_selection(struct planner *plan)
{
    const struct kernel *kernel;
    for (unsigned level = 0; level < SELECT_LEVELS && (kernel = selector(plan)); level++) {
        struct gpu_work work = plan->work;
        work.tile_count = kernel_tiles(kernel, work.size);
        size_t last_tile = work.size - (work.tile_count - 1) * kernel_tile(kernel);
        plan->work.size =
            (work.tile_count - 1) * work.limit + (uint32_t)min_size(work.limit, last_tile);
        size_t survivors = (size_t)plan->work.size * work.segments;
        plan->work.keys = work.moved_keys =
            location_address(planner_take_scratch(plan, survivors * work.key_size));
        plan->work.origins = work.moved_origins =
            location_address(planner_take_scratch(plan, survivors * sizeof(uint32_t)));
        planner_dispatch(
            plan, PHASE_SELECT + level,
            (struct dispatch_step){kernel, work.segments * work.tile_count, NULL, {work}},
            cost_of(plan->keys * work.key_size, TUNE_GPU_SEGMENT_BYTE_PS / 2));
        plan->keys = survivors;
    }
}

static bool has_long_segments(const struct planner *plan)
{
    return plan->piece->ragged
               ? plan->piece->lists[LIST_LONG_SEGMENTS].count > 0
               : kernel_class(plan->set, plan->work.size) == plan->set->segment_classes;
}

static void plan_long_segments(struct planner *plan)
{
    if (!piece_is_narrow(plan->work.key_size))
        split_plan(plan);
    else if (values_are_counted(plan))
        values_plan(plan);
    else
        pass_plan(plan);
}

static void plan_segments(struct planner *plan)
{
    size_t only = kernel_class(plan->set, plan->work.size);
    for (size_t kind = 0; kind < plan->set->segment_classes; kind++) {
        const struct kernel *kernel = &plan->set->segments[kind];
        struct list *list = plan->piece->ragged ? &plan->piece->lists[kind] : NULL;
        size_t segments = list ? list->count : kind == only ? plan->work.segments : 0;
        size_t keys = list ? segments * kernel->segment / 4 * 3 : plan->keys;
        uint32_t groups = (uint32_t)divide_up(segments, kernel_tile(kernel) / kernel->segment);
        if (segments)
            planner_dispatch(plan, PHASE_SEGMENTS,
                             (struct dispatch_step){kernel, groups, list, {plan->work}},
                             cost_of(keys * plan->work.key_size, TUNE_GPU_SEGMENT_BYTE_PS));
    }
}

void plan_resident_sort(struct piece *piece, struct heap *heap, uint64_t words, unsigned word_size,
                        size_t length, size_t limit, struct location results)
{
    struct planner plan = {
        .piece = piece,
        .heap = heap,
        .set = &heap->kernels->sets[word_size == 8],
        .keys = length,
        .work = {.keys = words,
                 .results = location_address(results),
                 .ceiling = UINT64_MAX,
                 .segments = 1,
                 .size = (uint32_t)length,
                 .limit = (uint32_t)limit,
                 .key_size = word_size,
                 .seed = (uint32_t)thread_random(),
                 .result_count = (uint32_t)limit},
    };
    plan_selection(&plan);
    if (has_long_segments(&plan))
        plan_long_segments(&plan);
    plan_segments(&plan);
}

// A hung device may write late, so the piece holds whatever the device is shown.
static struct copy_step locate(const struct sort *sort, const void *data, size_t offset,
                               struct buffer **held)
{
    struct copy_step side = {.host = (char *)data + offset};
    *held = buffer_hold(account_find_exposed(sort->account, data));
    if (*held)
        side.outer = buffer_locate(*held, side.host);
    return side;
}

// Lets the kernels work in the batch's staging, if there is room for the whole piece.
static void stage_whole(struct planner *plan, struct batch *batch, struct copy_step *in,
                        struct copy_step *out)
{
    size_t size = (in->outer.memory ? 0 : in->size) + (out->outer.memory ? 0 : out->size);
    plan->piece->whole =
        size && size <= staging_room(&batch->staging) && batch_has_room(batch, plan->piece);
    if (plan->piece->whole && !in->outer.memory)
        in->outer = staging_reserve(&batch->staging, TO_DEVICE, in->host, in->size);
    if (plan->piece->whole && !out->outer.memory)
        out->outer = staging_reserve(&batch->staging, FROM_DEVICE, out->host, out->size);
}

// Kernels that read and write each byte once work `direct`, across the bus, and keep it busy both
// ways. Others would cross it piecemeal, so theirs is copied to the device and back. Returns where
// the results go.
static struct location plan_with_copies(struct planner *plan, struct copy_step in,
                                        struct copy_step out, bool direct)
{
    bool resident = location_is(in.outer, MEMORY_DEVICE);
    bool uploads = !resident && !(direct && in.outer.memory);
    in.device = uploads ? planner_take_scratch(plan, in.size) : in.outer;
    if (uploads)
        piece_add_copy(plan->piece, PHASE_UPLOAD, in);
    else if (!resident)
        plan->bus_cost = cost_of(max_size(in.size, out.size), TUNE_BUS_BYTE_PS);
    plan->work.keys = location_address(in.device);
    plan_selection(plan);

    bool downloads =
        !out.outer.memory || (has_long_segments(plan) && location_is(out.outer, MEMORY_IMPORTED));
    struct location results = downloads ? planner_take_scratch(plan, out.size) : out.outer;
    plan->work.results = location_address(results);
    if (has_long_segments(plan))
        plan_long_segments(plan);
    plan_segments(plan);
    return results;
}

static void plan_steps(struct planner *plan, struct batch *batch, struct copy_step in,
                       struct copy_step out)
{
    bool small = in.size <= TUNE_DIRECT_BYTES && !in.outer.memory;
    bool direct = small || selector(plan) || (!has_long_segments(plan) && !plan->sort->wants_keys);
    if (direct)
        stage_whole(plan, batch, &in, &out);
    bool only_splits = !plan->piece->ragged && !selector(plan) && has_long_segments(plan) &&
                       !piece_is_narrow(plan->work.key_size);
    out.device = only_splits ? split_plan_with_transfers(plan, in, out)
                             : plan_with_copies(plan, in, out, direct);
    census_plan(plan);
    if (out.device.memory != out.outer.memory)
        piece_add_copy(plan->piece, PHASE_DOWNLOAD, out);
}

// As many keys as the budget pays for, and the batch can stage.
static size_t max_keys(const struct sort *sort, const struct batch *batch, struct copy_step in,
                       struct copy_step out, int64_t budget)
{
    size_t paid = (size_t)budget * 1000 / cost_of_key(sort, !location_is(in.outer, MEMORY_DEVICE));
    size_t result_size =
        divide_up(sort_result_size(sort) * sort->kept.length, sort->segments.length);
    size_t staged = (in.outer.memory ? 0 : sort->code.size) + (out.outer.memory ? 0 : result_size);
    return staged ? min_size(paid, staging_room(&batch->staging) / staged) : paid;
}

struct piece *plan_piece(struct attempt *attempt, struct batch *batch, struct heap *heap,
                         struct spares *spares, int64_t budget)
{
    struct piece *piece = spares_take(spares);
    if (!piece)
        return NULL;
    piece->attempt = attempt;
    piece->first_segment = attempt->next_segment;
    const struct sort *sort = attempt->sort;
    struct key_code code = sort->code;
    const struct kernel_set *set = &batch->kernels->sets[code.size == 8];
    size_t first_key = segments_start(&sort->segments, piece->first_segment);
    size_t first_result = segments_start(&sort->kept, piece->first_segment);
    struct copy_step in = locate(sort, sort->keys, first_key * code.size, &piece->exposed[0]);
    struct copy_step out =
        locate(sort, sort->results, first_result * sort_result_size(sort), &piece->exposed[1]);
    piece_choose_segments(piece, batch->kernels, max_keys(sort, batch, in, out, budget));

    struct planner plan = {
        .piece = piece,
        .heap = heap,
        .sort = sort,
        .set = set,
        .keys = segments_start(&sort->segments, piece->end_segment) - first_key,
        .work = {.sign = code.sign,
                 .ceiling = code.ceiling,
                 .flip = code.flip,
                 .nan = code.nan,
                 .segments = (uint32_t)(piece->end_segment - piece->first_segment),
                 .size = piece->ragged
                             ? 0
                             : (uint32_t)segments_length(&sort->segments, piece->first_segment),
                 .limit = (uint32_t)sort->kept.length,
                 .key_size = code.size,
                 .wants_keys = sort->wants_keys,
                 .seed = (uint32_t)thread_random()},
    };
    in.size = plan.keys * code.size;
    plan.work.result_count =
        (uint32_t)(segments_start(&sort->kept, piece->end_segment) - first_result);
    out.size = (size_t)plan.work.result_count * sort_result_size(sort);
    struct staging_mark mark = staging_mark(&batch->staging);
    if (plan.keys && !piece->starved)
        plan_steps(&plan, batch, in, out);
    if (!piece->starved)
        return piece;

    staging_rewind(&batch->staging, mark);
    attempt->memory_lacking = heap_owns_scratch(heap) ? 0 : piece->scratch_size;
    piece_free(piece);
    return NULL;
}
