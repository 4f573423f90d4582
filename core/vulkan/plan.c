#include "core/vulkan/plan.h"

#include "core/numbers.h"
#include "core/tuning.h"

#include <stdlib.h>

enum { LONG_TILES = MOST_ROW_KERNELS, LONG_ROWS };

#define HISTOGRAM_SIZE (GPU_RADIX * sizeof(uint32_t))

struct planner {
    struct piece *piece;
    struct heap *heap;
    const struct sort *sort;
    const struct kernel_set *set;
    bool starved; // of scratch

    size_t first_row;
    size_t keys;        // in the piece; after a selection, the survivors
    bool ragged;        // and so listed
    struct gpu_run run; // what the next step reads
    int64_t bus_cost;   // of what the kernels move to and from the host themselves
};

static int64_t cost_of(size_t count, size_t picoseconds)
{
    return (int64_t)(count * picoseconds / 1000);
}

static bool is_selective(size_t length, size_t limit)
{
    return length > TUNE_NETWORK_LONGEST && limit * TUNE_SELECT_RATIO <= length;
}

// Picoseconds for each key of a row.
static size_t key_cost(const struct sort *sort, size_t length, bool crosses_bus)
{
    size_t size = sort->code.size, limit = sort->kept.length;
    size_t returned = sort_result_size(sort) * min_size(limit, length) / max_size(length, 1);
    bool one_pass = length <= TUNE_GPU_TYPICAL_ROW || is_selective(length, limit);
    size_t moved = one_pass ? max_size(size, returned) : size + returned;
    return size * (one_pass ? TUNE_GPU_ROW_BYTE_PS : TUNE_GPU_PASS_PS) +
           (crosses_bus ? moved * TUNE_BUS_BYTE_PS : 0);
}

int64_t plan_estimate(const struct sort *sort)
{
    const struct rows *rows = &sort->rows;
    return cost_of(rows_total(rows), key_cost(sort, rows->length, true)) +
           cost_of(rows->offsets ? rows->count : 0, TUNE_GPU_LISTED_ROW_PS);
}

static struct place take_scratch(struct planner *plan, size_t size)
{
    struct piece *piece = plan->piece;
    struct buffer *buffer = plan->starved ? NULL : pool_take(plan->heap->scratch, size);
    struct place place = {0};
    piece->scratch_size += size;
    if (buffer) {
        buffer->next = piece->scratch;
        piece->scratch = buffer;
        place = heap_locate(plan->heap, buffer, 0);
    }
    plan->starved = !place.memory;
    return place;
}

static void add_dispatch(struct planner *plan, unsigned phase, struct dispatch_step dispatch,
                         int64_t cost)
{
    struct piece *piece = plan->piece;
    if (dispatch.list)
        dispatch.run.rows = dispatch.list->count;
    piece->steps[piece->step_count++] =
        (struct step){phase, cost + plan->bus_cost, .dispatch = dispatch};
    plan->bus_cost = 0;
}

static void add_copy(struct planner *plan, unsigned phase, struct copy_step copy)
{
    struct piece *piece = plan->piece;
    piece->steps[piece->step_count++] =
        (struct step){phase, cost_of(copy.size, TUNE_BUS_BYTE_PS), .copy = copy};
}

// The index of the row kernel for `length`, or their number if the row is long.
static size_t class_of(const struct kernel_set *set, size_t length)
{
    size_t kind = 0;
    while (kind < set->row_classes && set->rows[kind].row < length)
        kind++;
    return kind;
}

static uint32_t tiles_of(const struct kernel *kernel, size_t length)
{
    return (uint32_t)divide_up(length, kernel_tile(kernel));
}

// Finds where a piece of ragged rows ends, and sizes its lists. A row whose scan needs more than
// one level is left for a piece of its own.
static size_t measure_lists(struct planner *plan, size_t most_keys)
{
    const struct rows *rows = &plan->sort->rows;
    struct row_list *lists = plan->piece->lists;
    size_t row = plan->first_row, start = rows_start(rows, row);
    for (size_t listed = 0; row < rows->count && listed < PIECE_MOST_LISTED; row++, listed++) {
        size_t length = rows_length(rows, row), kind = class_of(plan->set, length);
        if (row > plan->first_row && rows_start(rows, row + 1) - start > most_keys)
            break;
        if (kind < plan->set->row_classes) {
            lists[kind].count += length > 0;
            continue;
        }
        uint32_t tiles = tiles_of(plan->set->scatter, length);
        if (tiles > GPU_SCAN_FAN)
            break;
        lists[LONG_ROWS].count++;
        lists[LONG_TILES].count += tiles;
        listed += tiles;
    }
    return row;
}

static bool fill_lists(struct planner *plan)
{
    struct piece *piece = plan->piece;
    const struct sort *sort = plan->sort;
    struct gpu_row *next[COUNT_OF(piece->lists)];
    size_t total = 1;
    for (size_t i = 0; i < COUNT_OF(piece->lists); i++)
        total += piece->lists[i].count;
    struct gpu_row *entries = piece->entries = malloc(total * sizeof *entries);
    if (!entries)
        return false;
    for (size_t i = 0; i < COUNT_OF(piece->lists); entries += piece->lists[i++].count)
        next[i] = piece->lists[i].entries = entries;

    size_t first_key = rows_start(&sort->rows, plan->first_row);
    size_t first_result = rows_start(&sort->kept, plan->first_row);
    for (size_t row = plan->first_row; row < piece->end_row; row++) {
        struct gpu_row entry = {(uint32_t)(rows_start(&sort->rows, row) - first_key),
                                (uint32_t)rows_length(&sort->rows, row),
                                (uint32_t)(rows_start(&sort->kept, row) - first_result), 0};
        size_t kind = class_of(plan->set, entry.size);
        if (kind == plan->set->row_classes) {
            uint32_t tiles = tiles_of(plan->set->scatter, entry.size);
            uint32_t first = (uint32_t)(next[LONG_TILES] - piece->lists[LONG_TILES].entries);
            *next[LONG_ROWS]++ = (struct gpu_row){first, tiles, 0, 0};
            for (; entry.tile < tiles; entry.tile++)
                *next[LONG_TILES]++ = entry;
        } else if (entry.size) {
            *next[kind]++ = entry;
        }
    }
    return true;
}

static void choose_rows(struct planner *plan, int64_t budget, bool crosses_bus)
{
    const struct rows *rows = &plan->sort->rows;
    size_t first = plan->first_row;
    size_t most_keys = (size_t)budget * 1000 / key_cost(plan->sort, rows->length, crosses_bus);
    size_t end = rows->offsets
                     ? measure_lists(plan, most_keys)
                     : min_size(first + most_keys / max_size(rows->length, 1), rows->count);
    plan->ragged = rows->offsets && end > first;
    plan->piece->end_row = end = max_size(end, first + 1);
    plan->keys = rows_start(rows, end) - rows_start(rows, first);
    plan->run.rows = (uint32_t)(end - first);
    plan->run.size = plan->ragged ? 0 : (uint32_t)rows_length(rows, first);
    plan->starved = plan->ragged && !fill_lists(plan);
}

// The kernel that would shorten the rows, if one would.
static const struct kernel *selector(const struct planner *plan)
{
    const struct gpu_run *run = &plan->run;
    const struct kernel *small = plan->set->select_small, *large = plan->set->select_large;
    if (plan->ragged || !is_selective(run->size, run->limit) ||
        run->limit > kernel_tile(large) / TUNE_SELECT_RATIO)
        return NULL;
    return run->size <= kernel_tile(small) ? small : large;
}

static void plan_selection(struct planner *plan)
{
    const struct kernel *kernel;
    for (unsigned level = 0; level < SELECT_LEVELS && (kernel = selector(plan)); level++) {
        struct gpu_run run = plan->run;
        run.tiles = tiles_of(kernel, run.size);
        size_t last_tile = run.size - (run.tiles - 1) * kernel_tile(kernel);
        plan->run.size = (run.tiles - 1) * run.limit + (uint32_t)min_size(run.limit, last_tile);
        size_t survivors = (size_t)plan->run.size * run.rows;
        plan->run.keys = run.results = place_address(take_scratch(plan, survivors * run.key_size));
        plan->run.origins = run.target =
            place_address(take_scratch(plan, survivors * sizeof(uint32_t)));
        add_dispatch(plan, PHASE_SELECT + level,
                     (struct dispatch_step){kernel, run.rows * run.tiles, NULL, run},
                     cost_of(plan->keys * run.key_size, TUNE_GPU_ROW_BYTE_PS / 2));
        plan->keys = survivors;
    }
}

static bool has_long_rows(const struct planner *plan)
{
    return plan->ragged ? plan->piece->lists[LONG_ROWS].count > 0
                        : class_of(plan->set, plan->run.size) == plan->set->row_classes;
}

static void plan_scan(struct planner *plan, unsigned phase, struct gpu_run run)
{
    struct row_list *list = plan->ragged ? &plan->piece->lists[LONG_ROWS] : NULL;
    for (uint32_t parents = 0; parents != 1; run.tiles = parents) {
        parents = (uint32_t)divide_up(run.tiles, GPU_SCAN_FAN);
        uint32_t groups = list ? list->count : run.rows * parents;
        add_dispatch(plan, phase++, (struct dispatch_step){plan->set->scan, groups, list, run}, 0);
        run.counts += (size_t)run.rows * run.tiles * HISTOGRAM_SIZE;
    }
}

// Passes alternate between two sides. If there are no `results` yet, they go to the side that the
// last pass does not read.
static void plan_passes(struct planner *plan, struct place *results, size_t results_size)
{
    struct gpu_run run = plan->run;
    struct row_list *list = plan->ragged ? &plan->piece->lists[LONG_TILES] : NULL;
    run.tiles = list ? 1 : tiles_of(plan->set->scatter, run.size);
    run.plane = (uint32_t)round_up(plan->keys, 64);
    uint32_t groups = list ? list->count : run.rows * run.tiles;
    size_t upper_levels = run.tiles > GPU_SCAN_FAN ? groups / (GPU_SCAN_FAN / 4) : 0;
    run.counts = place_address(take_scratch(plan, (groups + upper_levels) * HISTOGRAM_SIZE));

    unsigned passes = run.key_size;
    size_t side_size = (size_t)run.plane * sizeof(uint32_t) * (passes == 8 ? 3 : 2);
    struct place sides[2] = {{0}, {0}};
    for (unsigned side = 0; side < 2 && side + 1 < passes; side++)
        sides[side] = take_scratch(plan, side_size);
    if (!results->memory)
        *results = passes > 2 ? sides[1] : take_scratch(plan, results_size);
    run.results = place_address(*results);

    int64_t cost = cost_of(plan->keys, TUNE_GPU_PASS_PS);
    for (; run.pass < passes; run.pass++) {
        unsigned phase = PHASE_PASSES + run.pass * PASS_PHASES;
        run.source = run.target;
        run.target = place_address(sides[run.pass % 2]);
        add_dispatch(plan, phase, (struct dispatch_step){plan->set->count, groups, list, run},
                     cost / 4);
        plan_scan(plan, phase + 1, run);
        add_dispatch(plan, phase + PASS_PHASES - 1,
                     (struct dispatch_step){plan->set->scatter, groups, list, run}, cost / 4 * 3);
    }
}

static void plan_rows(struct planner *plan)
{
    size_t only = class_of(plan->set, plan->run.size);
    for (size_t kind = 0; kind < plan->set->row_classes; kind++) {
        const struct kernel *kernel = &plan->set->rows[kind];
        struct row_list *list = plan->ragged ? &plan->piece->lists[kind] : NULL;
        size_t rows = list ? list->count : kind == only ? plan->run.rows : 0;
        size_t keys = list ? rows * kernel->row / 4 * 3 : plan->keys;
        uint32_t groups = (uint32_t)divide_up(rows, kernel_tile(kernel) / kernel->row);
        if (rows)
            add_dispatch(plan, PHASE_ROWS, (struct dispatch_step){kernel, groups, list, plan->run},
                         cost_of(keys * plan->run.key_size, TUNE_GPU_ROW_BYTE_PS));
    }
}

static struct copy_step locate(struct planner *plan, const void *data, size_t offset)
{
    const struct buffer *buffer = account_find(plan->sort->account, data);
    offset += (size_t)((const char *)data - buffer_data(buffer));
    return (struct copy_step){.host = buffer_data(buffer) + offset,
                              .imported = heap_locate(plan->heap, buffer, offset)};
}

static bool is_on_device(struct place place)
{
    return place.memory && place.memory->use == MEMORY_DEVICE;
}

// Kernels that read and write each byte once work on the host's memory, and keep the bus busy both
// ways. Passes and gathers would cross it piecemeal, so theirs is copied to the device and back.
static void plan_steps(struct planner *plan, struct copy_step in, struct copy_step out)
{
    bool small = in.size <= TUNE_DIRECT_BYTES;
    bool one_pass = small || selector(plan) || (!has_long_rows(plan) && !plan->sort->wants_keys);
    bool uploads = !is_on_device(in.imported) && !(one_pass && in.imported.memory);
    in.device = uploads ? take_scratch(plan, in.size) : in.imported;
    if (uploads)
        add_copy(plan, PHASE_UPLOAD, in);
    else if (!is_on_device(in.imported))
        plan->bus_cost = cost_of(max_size(in.size, out.size), TUNE_BUS_BYTE_PS);
    plan->run.keys = place_address(in.device);
    plan_selection(plan);

    bool downloads =
        !is_on_device(out.imported) && ((has_long_rows(plan) && !small) || !out.imported.memory);
    if (!downloads)
        out.device = out.imported;
    if (has_long_rows(plan))
        plan_passes(plan, &out.device, out.size);
    else if (downloads)
        out.device = take_scratch(plan, out.size);
    plan->run.results = place_address(out.device);
    plan_rows(plan);
    if (downloads)
        add_copy(plan, PHASE_DOWNLOAD, out);
}

struct piece *piece_plan(struct vulkan_job *job, const struct kernels *kernels, struct heap *heap,
                         int64_t budget)
{
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return NULL;
    memset(piece, 0, offsetof(struct piece, steps));
    piece->job = job;

    const struct sort *sort = job->sort;
    struct key_code code = sort->code;
    struct planner plan = {
        .piece = piece,
        .heap = heap,
        .sort = sort,
        .set = &kernels->sets[code.size == 8],
        .first_row = job->next_row,
        .run = {.sign = code.sign,
                .ceiling = code.ceiling,
                .flip = code.flip,
                .nan = code.nan,
                .limit = (uint32_t)sort->kept.length,
                .key_size = code.size,
                .wants_keys = sort->wants_keys},
    };
    size_t first_result = rows_start(&sort->kept, plan.first_row);
    struct copy_step in =
        locate(&plan, sort->keys, rows_start(&sort->rows, plan.first_row) * code.size);
    struct copy_step out = locate(&plan, sort->results, first_result * sort_result_size(sort));
    choose_rows(&plan, budget, !is_on_device(in.imported));
    in.size = plan.keys * code.size;
    out.size = (rows_start(&sort->kept, piece->end_row) - first_result) * sort_result_size(sort);
    if (plan.keys && !plan.starved)
        plan_steps(&plan, in, out);

    if (!plan.starved)
        return piece;
    job->memory_lacking = heap->scratch == heap->host ? piece->scratch_size : 0;
    piece_free(piece, heap);
    return NULL;
}

void piece_free(struct piece *piece, struct heap *heap)
{
    for (struct buffer *buffer = piece->scratch, *next; buffer; buffer = next) {
        next = buffer->next;
        pool_return(heap->scratch, buffer);
    }
    free(piece->entries);
    free(piece);
}
