#include "core/vulkan/table/table.h"

#include "core/base/tuning.h"
#include "core/vulkan/plan/plan.h"
#include "core/vulkan/table/columns.h"

_Static_assert(GPU_TIES_ORDINAL == TIES_ORDINAL && GPU_TIES_MIN == TIES_MIN &&
                   GPU_TIES_MAX == TIES_MAX && GPU_TIES_DENSE == TIES_DENSE &&
                   GPU_TIES_AVERAGE == TIES_AVERAGE,
               "shaders rank as the host does");
_Static_assert(GPU_HAS_NULL == STATS_HAS_NULL && GPU_ENDS_IN_ZERO == STATS_ENDS_IN_ZERO &&
                   GPU_HAS_FAULT == STATS_HAS_FAULT &&
                   sizeof(struct gpu_stats) == sizeof(struct column_stats),
               "spreads come back as they are");

struct device_sorter {
    struct sorter sorter;
    const struct query *query;
    struct workspace workspace;
    struct device_columns columns;

    // As in a gpu_table_work, each has no memory until it is first written.
    size_t size;
    struct location order, heads, segment_heads, places, tie_numbers;
    uint64_t indices; // the address of the answer

    // The host's side of copies.
    struct gpu_summary totals; // of the last walk
    struct gpu_field fields[ROUND_MAX_BITS];
    struct column_stats all_stats[TUNE_TABLE_GROUPS];
};

static struct device_sorter *device_sorter_of(struct sorter *sorter)
{
    return (struct device_sorter *)sorter;
}

static const struct kernels *kernels_of(const struct device_sorter *table)
{
    return table->workspace.heap->kernels;
}

static bool has_one_segment(const struct device_sorter *table)
{
    return table->query->segments.count == 1 && !table->query->group_count;
}

static uint64_t borrow(struct device_sorter *table, size_t size)
{
    return location_address(workspace_borrow(&table->workspace, size));
}

static uint64_t upload(struct device_sorter *table, const void *data, size_t size)
{
    struct location location = workspace_borrow(&table->workspace, size);
    workspace_upload(&table->workspace, location, data, size);
    return location_address(location);
}

static uint64_t keep_once(struct device_sorter *table, struct location *array, size_t element)
{
    if (!array->memory)
        *array = workspace_keep(&table->workspace, table->size * element);
    return location_address(*array);
}

static struct gpu_table_work work_over(const struct device_sorter *table, size_t count)
{
    return (struct gpu_table_work){
        .order = location_address(table->order),
        .heads = location_address(table->heads),
        .segment_heads = location_address(table->segment_heads),
        .places = location_address(table->places),
        .tie_numbers = location_address(table->tie_numbers),
        .count = (uint32_t)count,
        .limit = NO_LIMIT,
        .ties = table->query->ties,
        .grouped = table->query->group_count > 0,
    };
}

static void dispatch_each(struct device_sorter *table, unsigned phase, const struct kernel *kernel,
                          const struct gpu_table_work *work)
{
    workspace_dispatch(&table->workspace, phase, kernel, divide_up(work->count, kernel->threads),
                       work);
}

static size_t subgroups_of(const struct device_sorter *table, const struct kernel *kernel)
{
    return kernel->threads / table->workspace.heap->device->info.lanes;
}

// Sets the work's span, and returns the number of workgroups.
static size_t divide_into_spans(const struct device_sorter *table, const struct kernel *kernel,
                                struct gpu_table_work *work)
{
    size_t each =
        divide_up(kernel_tiles(kernel, work->count), TUNE_TABLE_GROUPS) * kernel_tile(kernel);
    work->span = (uint32_t)(each / subgroups_of(table, kernel));
    return divide_up(work->count, each);
}

// Its totals come back with the piece.
static void plan_walk(struct device_sorter *table, struct gpu_table_work work)
{
    const struct kernel *kernel = kernels_of(table)->walk;
    size_t groups = divide_into_spans(table, kernel, &work);
    size_t size = groups * subgroups_of(table, kernel) * sizeof(struct gpu_summary);
    struct location summaries = workspace_borrow(&table->workspace, GPU_WALK_PASSES * size);
    bool needs_starts = work.notes || (work.limit != NO_LIMIT && work.segment_heads) ||
                        (work.limit != NO_LIMIT && work.action == GPU_WALK_TIES);
    for (; work.pass < GPU_WALK_PASSES; work.pass += needs_starts ? 1 : 2) {
        work.carries = work.summaries;
        work.summaries = location_address(summaries) + work.pass * size;
        workspace_dispatch(&table->workspace, PHASE_WALK + work.pass, kernel, groups, &work);
    }
    workspace_download(&table->workspace, &table->totals,
                       location_plus(summaries, GPU_WALK_PASSES * size - sizeof table->totals),
                       sizeof table->totals);
}

// Ends a piece that has marked heads, by listing the rows that still tie.
static bool list_ties(struct device_sorter *table, size_t limit)
{
    keep_once(table, &table->places, sizeof(uint32_t));
    keep_once(table, &table->tie_numbers, sizeof(uint32_t));
    struct gpu_table_work work = work_over(table, table->size);
    work.action = GPU_WALK_TIES;
    work.limit = (uint32_t)limit;
    plan_walk(table, work);
    if (!workspace_perform(&table->workspace))
        return false;
    table->sorter.tied = table->totals.chosen;
    table->sorter.room = ROUND_MAX_BITS - bit_width(max_size(table->totals.chosen_heads, 1) - 1);
    return true;
}

static void keep_heads(struct device_sorter *table)
{
    keep_once(table, &table->heads, 1);
    if (!has_one_segment(table))
        keep_once(table, &table->segment_heads, 1);
}

static void plan_segments(struct device_sorter *table)
{
    const struct segments *segments = &table->query->segments;
    keep_once(table, &table->order, sizeof(uint32_t));
    keep_heads(table);
    struct gpu_table_work work = work_over(table, table->size);
    work.action = GPU_MARK_SEGMENTS;
    work.segments = (uint32_t)segments->count;
    work.segment_size = (uint32_t)segments->length;
    if (segments->offsets)
        work.segment_offsets =
            upload(table, segments->offsets, (segments->count + 1) * sizeof *segments->offsets);
    dispatch_each(table, PHASE_MARK, kernels_of(table)->mark, &work);
}

static bool measure(struct sorter *sorter, const struct column *column, unsigned part,
                    struct column_stats *stats)
{
    struct device_sorter *table = device_sorter_of(sorter);
    struct workspace *workspace = &table->workspace;
    if (!columns_begin(&table->columns, workspace, column, sorter->tied))
        return false;
    const struct kernel *kernel = kernels_of(table)->measure;
    struct gpu_table_work work = work_over(table, sorter->tied);
    size_t groups = divide_into_spans(table, kernel, &work);
    struct location all_stats = workspace_borrow(workspace, groups * sizeof *stats);
    table->fields[0] = columns_field(&table->columns, &(struct bit_field){column, .part = part});
    workspace_list_fields(workspace, table->fields, 1);
    work.results = location_address(all_stats);
    workspace_dispatch(workspace, PHASE_READ, kernel, groups, &work);
    workspace_download(workspace, table->all_stats, all_stats, groups * sizeof *stats);
    if (!workspace_perform(workspace))
        return false;
    *stats = STATS_EMPTY;
    for (size_t i = 0; i < groups; i++)
        *stats = stats_union(*stats, table->all_stats[i]);
    return !(stats->flags & STATS_HAS_FAULT); // the host will find it, and say where
}

// Packs the words, and sorts the first `kept` of them to `sorted`.
static struct gpu_table_work plan_words(struct device_sorter *table, const struct round *round,
                                        size_t kept, struct location sorted)
{
    size_t tied = table->sorter.tied;
    struct gpu_table_work work = work_over(table, tied);
    for (size_t i = 0; i < round->field_count; i++)
        table->fields[i] = columns_field(&table->columns, &round->fields[i]);
    workspace_list_fields(&table->workspace, table->fields, round->field_count);
    work.field_count = (uint32_t)round->field_count;
    work.word_size = word_size_for(ROUND_MAX_BITS - table->sorter.room + round->bits);
    work.words = borrow(table, tied * work.word_size);
    work.positions = work.order ? borrow(table, tied * sizeof(uint32_t)) : 0;
    work.sorted = location_address(sorted);
    dispatch_each(table, PHASE_READ, kernels_of(table)->pack, &work);
    plan_resident_sort(table->workspace.piece, table->workspace.heap, work.words, work.word_size,
                       tied, kept, sorted);
    return work;
}

static bool sort(struct sorter *sorter, const struct round *round)
{
    struct device_sorter *table = device_sorter_of(sorter);
    struct workspace *workspace = &table->workspace;
    size_t limit = has_one_segment(table) ? round->limit : NO_LIMIT;
    if (!workspace_begin(workspace, 0))
        return false;

    // The first sort's results are the order itself.
    size_t kept = round->final ? min_size(limit, sorter->tied) : sorter->tied;
    bool first = !table->order.memory;
    struct location sorted =
        (first ? workspace_keep : workspace_borrow)(workspace, kept * sizeof(uint32_t));
    struct gpu_table_work work = plan_words(table, round, kept, sorted);
    if (first)
        table->order = sorted;
    if (!round->final)
        keep_heads(table);
    work.order = location_address(table->order);
    work.heads = round->final ? 0 : location_address(table->heads);
    work.segment_heads = location_address(table->segment_heads);
    work.action = GPU_MARK_ROUND;
    work.limit = work.count;
    work.count = (uint32_t)kept;
    work.group_shift = round->group_bits ? round->bits - round->group_bits : 64;
    if (!first || !round->final)
        dispatch_each(table, PHASE_MARK, kernels_of(table)->mark, &work);
    return round->final ? workspace_perform(workspace) : list_ties(table, round->limit);
}

static bool fetch_answer(struct device_sorter *table, struct answer *answer, struct location values)
{
    struct workspace *workspace = &table->workspace;
    size_t size = answer_bytes(answer);
    if (!answer_allocate(answer, workspace->account,
                         size > TUNE_STAGED_MAX ? SLAB_IMPORTABLE : SLAB_PRIVATE))
        return false;
    workspace_import(workspace, answer->values, size);
    if (!workspace_begin(workspace, 0))
        return false;
    workspace_download(workspace, answer->values, values, size);
    return workspace_perform(workspace);
}

static bool walk_to_answer(struct device_sorter *table, unsigned action, unsigned value_size,
                           struct location *values)
{
    const struct query *query = table->query;
    if (!workspace_begin(&table->workspace, 0))
        return false;
    struct gpu_table_work work = work_over(table, table->size);
    work.action = action;
    work.limit = (uint32_t)query->limit;
    work.results = keep_once(table, values, value_size);
    if (query->ties != TIES_ORDINAL && query->ties != TIES_MIN)
        work.notes = borrow(table, table->size * sizeof(uint32_t));
    plan_walk(table, work);
    return workspace_perform(&table->workspace);
}

static bool indices(struct sorter *sorter, struct answer *answer)
{
    struct device_sorter *table = device_sorter_of(sorter);
    const struct query *query = table->query;
    bool is_order = query->group_count ? query->limit == NO_LIMIT : query->segments.count == 1;
    struct location values = is_order ? table->order : (struct location){0};
    table->totals.chosen = (uint32_t)table->size;
    if (!values.memory && !walk_to_answer(table, GPU_WALK_INDICES, sizeof(uint32_t), &values))
        return false;
    answer->segments = (struct segments){1, table->totals.chosen, NULL};
    table->indices = location_address(values);
    return (query->group_count || segments_cut(&query->segments, query->limit,
                                               table->workspace.account, &answer->segments)) &&
           fetch_answer(table, answer, values);
}

// A query's source may be exposed, and only a workspace that has imported it can hold it.
static void leave_residence(struct sorter *sorter, struct residence *residence)
{
    struct device_sorter *table = device_sorter_of(sorter);
    const struct query *query = table->query;
    if (query->source.length)
        return;
    *residence = (struct residence){residence->answer,       table->workspace.kept,
                                    table->workspace.losses, table->indices,
                                    query->columns,          .column_count = query->column_count};
    memcpy(residence->addresses, table->columns.addresses, sizeof residence->addresses);
    table->workspace.kept = NULL;
}

static bool ranks(struct sorter *sorter, struct answer *answer)
{
    struct device_sorter *table = device_sorter_of(sorter);
    struct location values = {0};
    answer->segments = table->query->segments;
    return walk_to_answer(table, GPU_WALK_RANKS, dtypes[answer->dtype].size, &values) &&
           fetch_answer(table, answer, values);
}

// The list of ties has served, so its memory is used again.
static bool heads(struct sorter *sorter, bool of_groups, struct heads *found)
{
    struct device_sorter *table = device_sorter_of(sorter);
    struct workspace *workspace = &table->workspace;
    if (!workspace_begin(workspace, 0))
        return false;
    keep_once(table, &table->places, sizeof(uint32_t));
    struct gpu_table_work work = work_over(table, table->size);
    work.action = GPU_WALK_HEADS;
    work.heads = of_groups ? work.segment_heads : work.heads;
    work.results = keep_once(table, &table->tie_numbers, sizeof(uint32_t));
    plan_walk(table, work);
    if (!workspace_perform(workspace))
        return false;

    size_t count = table->totals.chosen, size = count * sizeof(uint32_t);
    uint32_t *places = account_alloc(workspace->account, size + sizeof *places);
    if (!places || !(found->positions = account_alloc(workspace->account, size)) ||
        !workspace_begin(workspace, 0))
        return false;
    workspace_download(workspace, places, table->places, size);
    workspace_download(workspace, found->positions, table->tie_numbers, size);
    if (!workspace_perform(workspace))
        return false;
    places[count] = (uint32_t)table->size;
    found->runs = segments_from_offsets(places, count);
    return true;
}

static bool hand_over(struct sorter *sorter, struct sort_state *state)
{
    struct device_sorter *table = device_sorter_of(sorter);
    struct workspace *workspace = &table->workspace;
    if (!workspace_begin(workspace, 0))
        return false;
    if (!table->order.memory)
        plan_segments(table);
    state->size = table->size;
    workspace_download(workspace, state->order, table->order, table->size * sizeof(uint32_t));
    workspace_download(workspace, state->heads, table->heads, table->size);
    if (state->segment_heads)
        workspace_download(workspace, state->segment_heads, table->segment_heads, table->size);
    return workspace_perform(workspace);
}

static int64_t close_sorter(struct sorter *sorter)
{
    struct device_sorter *table = device_sorter_of(sorter);
    struct workspace workspace = table->workspace;
    workspace_close(&workspace);
    account_free(workspace.account, table->columns.descriptions);
    account_free(workspace.account, table);
    return workspace.waited;
}

static bool part_rows(struct device_sorter *table)
{
    if (!workspace_begin(&table->workspace, 0))
        return false;
    plan_segments(table);
    return list_ties(table, NO_LIMIT);
}

struct sorter *device_sorter_open(struct workspace workspace, const struct query *query)
{
    static const struct sorter_methods methods = {
        measure, sort, indices, ranks, heads, hand_over, close_sorter, leave_residence};
    struct device_sorter *table = account_alloc(workspace.account, sizeof *table);
    if (!table)
        return NULL;
    memset(table, 0, offsetof(struct device_sorter, fields));
    table->size = segments_total(&query->segments);
    table->sorter = (struct sorter){&methods, table->size, ROUND_MAX_BITS};
    table->query = table->columns.query = query;
    table->workspace = workspace;
    table->workspace.source =
        workspace_import(&table->workspace, query->source.bytes, query->source.length);
    if (query->segments.count == 1 || part_rows(table))
        return &table->sorter;
    close_sorter(&table->sorter);
    return NULL;
}
