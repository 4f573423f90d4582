#include "core/vulkan/table/moves.h"

#include "core/vulkan/table/columns.h"

#include <stdlib.h>

enum { MAX_ARRAYS = 256, STEPS_AN_ARRAY = 10 }; // in a piece; and beside those of its buffers

_Static_assert(GPU_TAKE_LONGEST == MOVE_MAX_WIDTH, "the shader copies what the host expects");

// One of a piece's arrays.
struct plan {
    struct move *move;
    struct column_size size;
    size_t notes_size;
    char *host; // its notes, which start as zeros, and then its description
    struct location notes, validity, values, data;
    struct gpu_table_work work;
};

struct mover {
    struct workspace workspace;
    const struct moves *moves;
    uint64_t positions; // their address, once they are on the device
    struct plan plans[MAX_ARRAYS];
    size_t count;
};

static struct query query_of(const struct move *move)
{
    return (struct query){.segments = {1, move->length, NULL}};
}

static struct column_size size_of(const struct move *move)
{
    struct query query = query_of(move);
    return move->resident ? (struct column_size){0} : columns_size(&query, &move->column);
}

size_t moves_traffic(const struct move *move)
{
    return size_of(move).bytes + (move->validity ? move->rows / 8 : 0) + move->values_size +
           move->data_size;
}

static bool has_strings(const struct move *move)
{
    return move->column.layout == LAYOUT_OFFSET_BYTES ||
           (move->column.layout == LAYOUT_VIEWS && !move->shares_strings);
}

static size_t groups_for(const struct mover *mover, size_t threads)
{
    return divide_up(threads, mover->workspace.heap->kernels->take->threads);
}

static bool plan_uploads(struct mover *mover, struct plan *plan)
{
    struct workspace *workspace = &mover->workspace;
    const struct move *move = plan->move;
    size_t rows = move->rows, groups = has_strings(move) ? groups_for(mover, rows) : 0;
    plan->notes_size =
        round_up((1 + divide_up(groups, GPU_TAKE_FAN)) * sizeof(uint32_t), sizeof(uint64_t));
    if (!(plan->host = calloc(1, plan->notes_size + plan->size.description)))
        return false;
    plan->notes = workspace_borrow(workspace, plan->notes_size + groups * sizeof(uint32_t));
    plan->values = workspace_borrow(workspace, move->values_size);
    if (move->validity)
        plan->validity = workspace_borrow(workspace, divide_up(rows, 8));
    if (move->data_size)
        plan->data = workspace_borrow(workspace, move->data_size);
    workspace_upload(workspace, plan->notes, plan->host, plan->notes_size);
    struct query query = query_of(move);
    plan->work = (struct gpu_table_work){
        .positions = mover->positions + move->first_row * sizeof(uint32_t),
        .words = move->resident ? move->resident
                                : columns_upload(&query, &move->column, workspace,
                                                 plan->host + plan->notes_size),
        .notes = location_address(plan->notes),
        .summaries = location_address(plan->notes) + plan->notes_size,
        .results = location_address(plan->values),
        .sorted = location_address(plan->data),
        .count = (uint32_t)rows,
        .limit = (uint32_t)move->data_size,
    };
    return true;
}

static void dispatch(struct mover *mover, unsigned phase, struct gpu_table_work work,
                     uint32_t action, size_t bytes)
{
    bool by_bytes = action == GPU_TAKE_BITS || action == GPU_TAKE_VALIDITY;
    work.action = action;
    workspace_dispatch_in_slices(
        &mover->workspace, phase, mover->workspace.heap->kernels->take,
        groups_for(mover, by_bytes ? divide_up(work.count, 8) : work.count), work, bytes);
}

static void plan_first_pass(struct mover *mover, const struct plan *plan)
{
    const struct move *move = plan->move;
    struct gpu_table_work validity = plan->work;
    validity.results = location_address(plan->validity);
    if (move->validity)
        dispatch(mover, PHASE_MARK, validity, GPU_TAKE_VALIDITY, move->rows / 8);
    dispatch(mover, PHASE_MARK, plan->work,
             has_strings(move)                    ? GPU_TAKE_LENGTHS
             : move->column.layout == LAYOUT_BITS ? GPU_TAKE_BITS
                                                  : GPU_TAKE_VALUES,
             move->values_size);
}

static void plan_downloads(struct mover *mover, const struct plan *plan)
{
    struct workspace *workspace = &mover->workspace;
    const struct move *move = plan->move;
    workspace_download(workspace, plan->host, plan->notes, sizeof(uint32_t));
    workspace_download(workspace, move->values, plan->values, move->values_size);
    if (move->validity)
        workspace_download(workspace, move->validity, plan->validity, divide_up(move->rows, 8));
    if (move->data_size)
        workspace_download(workspace, move->data, plan->data, move->data_size);
}

static bool plan_piece_of(struct mover *mover)
{
    struct workspace *workspace = &mover->workspace;
    size_t size = mover->moves->rows * sizeof(uint32_t);
    if (!mover->positions) {
        struct location positions = workspace_keep(workspace, size);
        workspace_upload(workspace, positions, mover->moves->positions, size);
        mover->positions = location_address(positions);
    }
    for (size_t i = 0; i < mover->count; i++)
        if (!plan_uploads(mover, &mover->plans[i]))
            return false;
    for (size_t i = 0; i < mover->count; i++)
        plan_first_pass(mover, &mover->plans[i]);
    for (size_t i = 0; i < mover->count; i++)
        if (has_strings(mover->plans[i].move))
            dispatch(mover, PHASE_WALK, mover->plans[i].work, GPU_TAKE_STRINGS,
                     mover->plans[i].move->data_size);
    for (size_t i = 0; i < mover->count; i++)
        plan_downloads(mover, &mover->plans[i]);
    return true;
}

// A piece that finds no memory is left undone, and is no failure.
static bool flush(struct mover *mover)
{
    bool had_positions = mover->positions;
    size_t steps = 0;
    for (size_t i = 0; i < mover->count; i++)
        steps += mover->plans[i].size.buffers + STEPS_AN_ARRAY +
                 moves_traffic(mover->plans[i].move) / WORKSPACE_SLICE_BYTES;
    if (!mover->count || !workspace_begin(&mover->workspace, steps))
        return !mover->count;
    bool planned = plan_piece_of(mover), starved = mover->workspace.piece->starved |= !planned;
    bool performed = workspace_perform(&mover->workspace);
    for (size_t i = 0; i < mover->count; i++) {
        struct plan *plan = &mover->plans[i];
        plan->move->is_done = performed && !*(const uint32_t *)plan->host;
        free(plan->host);
    }
    mover->count = 0;
    if (!performed && !had_positions) {
        workspace_close(&mover->workspace);
        mover->workspace.kept = NULL;
        mover->positions = 0;
    }
    return performed || starved;
}

bool moves_perform(struct workspace workspace, const struct moves *moves)
{
    struct mover *mover = malloc(sizeof *mover);
    if (!mover)
        return true;
    mover->workspace = workspace;
    mover->workspace.source = account_find_exposed(workspace.account, moves->source.bytes);
    mover->moves = moves;
    mover->positions = 0;
    if (moves->residence) {
        mover->workspace.kept = moves->residence->memory;
        mover->workspace.losses = moves->residence->losses;
        mover->positions = moves->residence->positions;
        moves->residence->memory = NULL;
    }
    mover->count = 0;
    size_t budget = min_size(TUNE_MOVE_BYTES, pool_limit(workspace.heap->scratch) / 4), used = 0;
    bool sound = true;
    for (struct move *move = moves->all; sound && move < moves->all + moves->count; move++) {
        struct column_size size = size_of(move);
        size_t bytes = moves_traffic(move);
        if (size.buffers > COLUMN_MAX_BUFFERS || bytes > pool_limit(workspace.heap->scratch) / 2)
            continue;
        if (mover->count == MAX_ARRAYS || used + bytes > budget) {
            sound = flush(mover);
            used = 0;
        }
        mover->plans[mover->count++] = (struct plan){move, .size = size};
        used += bytes;
    }
    sound = sound && flush(mover);
    workspace_close(&mover->workspace);
    free(mover);
    return sound;
}
