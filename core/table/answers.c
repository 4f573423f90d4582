// The answers of a table that was sorted on the host.
#include "core/table/host.h"

#include "core/tuning.h"

struct answering {
    const struct host_sorter *host;
    const struct rows *segments;
    struct rows rows; // for indices, the segments as cut to the limit; for ranks, the ties
    void *values;
};

static void write_indices(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const uint32_t *order = answering->host->standing.order;
    uint32_t *indices = answering->values;
    EACH_STRETCH (stretch, &answering->rows, grain.begin, grain.end) {
        size_t start = rows_start(answering->segments, stretch.row);
        uint32_t base = answering->host->query->group_count ? 0 : (uint32_t)start;
        for (size_t i = stretch.begin; i < stretch.end; i++)
            indices[i] = order[start + i - stretch.start] - base;
    }
}

bool host_indices(struct sorter *sorter, struct answer *answer)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    const struct query *query = host->query;
    bool whole_groups = query->group_count && query->limit == NO_LIMIT;
    struct answering answering = {host,
                                  .segments = whole_groups ? &query->rows : host_segments(host)};
    if (!answering.segments ||
        !rows_cut(answering.segments, query->limit, host->account, &answering.rows))
        return false;
    size_t total = rows_total(&answering.rows);
    answer->rows = query->group_count ? (struct rows){1, total, NULL} : answering.rows;
    host_fill_order(host);
    if (answering.segments->count == 1) {
        answer->values = host->standing.order;
        return true;
    }
    if (!answer_allocate(answer, host->account, SLAB_PRIVATE))
        return false;
    answering.values = answer->values;
    workers_for(host->workers, total, TUNE_CPU_GRAIN, write_indices, &answering);
    return true;
}

static void write_ordinals(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const struct standing *standing = &answering->host->standing;
    uint32_t *results = answering->values;
    EACH_STRETCH (segment, answering->segments, grain.begin, grain.end)
        for (size_t place = segment.begin; place < segment.end; place++)
            results[standing->order[place]] = (uint32_t)(place - segment.start);
}

static void write_tied_ranks(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const struct standing *standing = &answering->host->standing;
    enum ties ties = answering->host->query->ties;
    size_t tie = rows_holding(&answering->rows, grain.begin);
    EACH_STRETCH (segment, answering->segments, grain.begin, grain.end) {
        size_t first_tie =
            segment.begin > segment.start ? rows_from(&answering->rows, segment.start) : tie;
        for (size_t place = segment.begin; place < segment.end; place++) {
            size_t low = rows_start(&answering->rows, tie) - segment.start;
            size_t high = rows_start(&answering->rows, tie + 1) - segment.start - 1;
            size_t rank = ties == TIES_MIN ? low : ties == TIES_MAX ? high : tie - first_tie;
            if (ties == TIES_AVERAGE)
                ((double *)answering->values)[standing->order[place]] = (double)(low + high) / 2;
            else
                ((uint32_t *)answering->values)[standing->order[place]] = (uint32_t)rank;
            tie += standing->heads[place + 1];
        }
    }
}

bool host_ranks(struct sorter *sorter, struct answer *answer)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    const struct standing *standing = &host->standing;
    struct search search = host_search(host, standing->heads);
    struct runs ties = {0};
    bool ordinal = host->query->ties == TIES_ORDINAL;
    const struct rows *segments = host_segments(host);
    answer->rows = host->query->rows;
    if (!segments || !answer_allocate(answer, host->account, SLAB_PRIVATE) ||
        (!ordinal && !runs_find(&search, NULL, &ties)))
        return false;
    host_fill_order(host);
    workers_for(host->workers, standing->size, TUNE_CPU_GRAIN,
                ordinal ? write_ordinals : write_tied_ranks,
                &(struct answering){host, segments, ties.rows, answer->values});
    runs_free(host->account, &ties);
    return true;
}

static void write_heads(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const uint32_t *order = answering->host->standing.order;
    for (size_t run = grain.begin; run < grain.end; run++)
        ((uint32_t *)answering->values)[run] = order[rows_start(&answering->rows, run)];
}

bool host_heads(struct sorter *sorter, bool of_groups, struct heads *heads)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    const struct standing *standing = &host->standing;
    struct search search = host_search(host, of_groups ? standing->segment_heads : standing->heads);
    struct runs runs;
    if (!runs_find(&search, NULL, &runs) ||
        !(heads->positions = account_alloc(host->account, runs.rows.count * sizeof(uint32_t))))
        return false;
    heads->runs = runs.rows;
    host_fill_order(host);
    workers_for(host->workers, runs.rows.count, TUNE_CPU_GRAIN, write_heads,
                &(struct answering){host, .rows = runs.rows, .values = heads->positions});
    return true;
}
