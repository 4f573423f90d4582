#include "core/shortcuts/presorted.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/shortcuts/scan.h"

struct checking {
    const struct query *query;
    struct scan scan;
    bool reversed;
    struct host_sorter *host;
};

static bool has_sign(const int8_t *signs, size_t count, int sign)
{
    return memchr(signs, sign, count) != NULL;
}

static bool seems_presorted(struct checking *checking)
{
    enum { PAIRS = 24 };
    const struct query *query = checking->query;
    uint32_t positions[PAIRS + 1];
    int8_t signs[PAIRS] = {0};
    struct block rows, before;
    scan_draw_sample(query->segments.length, PAIRS + 1, positions);
    positions[0] = 0;
    positions[PAIRS] = (uint32_t)query->segments.length - 1;
    block_move(&rows, positions + 1, 0, PAIRS);
    block_move(&before, positions, 0, PAIRS);
    block_compare(&checking->scan, &rows, &before, query->columns, query->column_count, signs);
    checking->reversed = has_sign(signs, PAIRS, -1);
    return !checking->reversed || !has_sign(signs, PAIRS, 1);
}

// The `signs` are of the rows from `first` on, each against the one before.
WIDE_VECTORS static void mark_heads(const struct checking *checking, const int8_t *restrict signs,
                                    size_t first, size_t count, uint8_t *restrict heads)
{
    size_t size = checking->host->state.size;
    if (checking->reversed)
        for (size_t i = 0; i < count; i++)
            heads[size - first - i] = signs[i] != 0;
    else
        for (size_t i = 0; i < count; i++)
            heads[first + i] = signs[i] != 0;
}

static void check_neighbours(void *context, struct grain grain)
{
    struct checking *checking = context;
    const struct query *query = checking->query;
    const struct sort_state *state = &checking->host->state;
    size_t groups = query->group_count;
    for (size_t at = grain.begin; at < grain.end && scan_goes_on(&checking->scan);
         at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        int8_t signs[COLUMN_BLOCK] = {0};
        struct block rows, before;
        block_move(&rows, NULL, at + 1, count);
        block_move(&before, NULL, at, count);
        block_compare(&checking->scan, &rows, &before, query->columns, groups, signs);
        if (groups)
            mark_heads(checking, signs, at + 1, count, state->segment_heads);
        block_compare(&checking->scan, &rows, &before, query->columns + groups,
                      query->column_count - groups, signs);
        mark_heads(checking, signs, at + 1, count, state->heads);
        if (has_sign(signs, count, checking->reversed ? 1 : -1))
            checking->scan.stopped = true;
    }
}

static void count_down(void *context, struct grain grain)
{
    const struct sort_state *state = context;
    uint32_t last = (uint32_t)state->size - 1;
    for (size_t place = grain.begin; place < grain.end; place++)
        state->order[place] = last - (uint32_t)place;
}

// Rows that tie keep the order that they came in.
static void restore_ties(void *context, struct grain grain)
{
    const struct host_sorter *host = context;
    EACH_SLICE (slice, &host->runs.segments, grain.begin, grain.end) {
        size_t place = host->runs.places[slice.segment];
        size_t first =
            host->state.size - place - segments_length(&host->runs.segments, slice.segment);
        for (size_t i = slice.begin - slice.start; i < slice.end - slice.start; i++)
            host->state.order[place + i] = (uint32_t)(first + i);
    }
}

static bool set_order(struct host_sorter *host, bool reversed)
{
    struct sort_state *state = &host->state;
    state->heads[0] = state->heads[state->size] = 1;
    if (state->segment_heads)
        state->segment_heads[0] = state->segment_heads[state->size] = 1;
    host->pristine = !reversed;
    if (!reversed)
        return true;
    if (!host_find_ties(host, NO_LIMIT, false))
        return false;
    parallel_share(host->threads, state->size, 4UL * TUNE_CPU_GRAIN, count_down, state);
    parallel_share(host->threads, host->sorter.tied, TUNE_CPU_GRAIN, restore_ties, host);
    return true;
}

bool presorted_answer(const struct query *query, struct schedule *schedule, struct account *account,
                      table_reader *read, struct answer *answer, bool *answered)
{
    struct sorted_table table = {{.query = query, .schedule = schedule, .account = account},
                                 &table.host.sorter};
    struct checking checking = {query, .host = &table.host};
    scan_open(&checking.scan, query->columns, query->column_count, schedule);
    *answered = false;
    if (!query_takes_shortcuts(query) || !seems_presorted(&checking))
        return true;
    if (!host_allocate(&table.host))
        return false;
    parallel_share(table.host.threads, query->segments.length - 1, TUNE_CPU_GRAIN, check_neighbours,
                   &checking);
    *answered = scan_goes_on(&checking.scan);
    if (!*answered)
        account_free(account, table.host.state.order);
    bool sound = !*answered || (set_order(&table.host, checking.reversed) && read(&table, answer));
    table.sorter->methods->close(table.sorter);
    return sound;
}
