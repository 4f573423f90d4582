// Distinct keys, which are the ties of the sorted table.
#include "core/operations/operation.h"
#include "core/table/table.h"
#include "core/tuning.h"

struct counting {
    struct answer answer; // first, for the reader
    const struct query *query;
    struct heads ties;
    struct rows segments;
    struct rows distinct; // the ties of each segment
    struct rows page;
};

static void write_counts(void *context, struct grain grain)
{
    const struct counting *counting = context;
    const struct query *query = counting->query;
    uint32_t *counts = counting->answer.values;
    EACH_STRETCH (stretch, &counting->page, grain.begin, grain.end) {
        size_t base = query->group_count ? 0 : rows_start(&counting->segments, stretch.row);
        size_t first = rows_start(&counting->distinct, stretch.row) + query->offset;
        for (size_t i = stretch.begin, tie = first + i - stretch.start; i < stretch.end;
             i++, tie++) {
            counting->answer.indices[i] = counting->ties.positions[tie] - (uint32_t)base;
            counts[i] = (uint32_t)rows_length(&counting->ties.runs, tie);
        }
    }
}

static void find_first_ties(void *context, struct grain grain)
{
    const struct counting *counting = context;
    uint32_t *firsts = (uint32_t *)counting->distinct.offsets;
    for (size_t segment = grain.begin; segment < grain.end; segment++)
        firsts[segment] =
            (uint32_t)rows_from(&counting->ties.runs, rows_start(&counting->segments, segment));
}

static bool read_heads(struct table *sorted, struct answer *answer)
{
    struct counting *counting = (struct counting *)answer;
    struct sorter *sorter = sorted->sorter;
    struct heads groups = {counting->query->rows, NULL};
    bool read = sorter->methods->heads(sorter, false, &counting->ties) &&
                (!counting->query->group_count || sorter->methods->heads(sorter, true, &groups));
    counting->segments = groups.runs;
    return read;
}

static bool count_ties(struct counting *counting, struct workers *workers, struct account *account)
{
    const struct query *query = counting->query;
    struct answer *answer = &counting->answer;
    size_t segments = counting->segments.count;
    if (!(counting->distinct.offsets = account_alloc(account, (segments + 1) * sizeof(uint32_t))))
        return false;
    workers_for(workers, segments + 1, TUNE_CPU_GRAIN, find_first_ties, counting);
    counting->distinct = rows_from_offsets(counting->distinct.offsets, segments);
    if (!rows_page(&counting->distinct, query->offset, query->limit, account, &counting->page))
        return false;

    size_t total = rows_total(&counting->page);
    answer->rows = query->group_count ? (struct rows){1, total, NULL} : counting->page;
    if (!answer_allocate(answer, account, SLAB_PRIVATE) ||
        !(answer->indices = account_alloc(account, total * sizeof *answer->indices)))
        return false;
    workers_for(workers, total, TUNE_CPU_GRAIN, write_counts, counting);
    return true;
}

bool unique_keys(const struct query *query, struct schedule *schedule, struct account *account,
                 struct answer *answer)
{
    struct counting counting = {*answer, .query = query};
    struct query whole = *query;
    whole.limit = NO_LIMIT;
    whole.ties = TIES_MIN;
    if (!table_prepare(query, schedule, account) ||
        !table_answer(&whole, schedule, account, read_heads, &counting.answer) ||
        !count_ties(&counting, schedule->scheduler->workers, account))
        return false;
    *answer = counting.answer;
    return true;
}
