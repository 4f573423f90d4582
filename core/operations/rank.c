// Ranks. Rows that are to keep no rank get a first key that puts them after the rest.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/operations/operation.h"
#include "core/shortcuts/shortcuts.h"
#include "core/table/prepare.h"

#include <math.h>

struct ranking {
    const struct query *query;
    bool *absent; // for each row, if any may be
    struct answer ranked;
    struct answer
        greatest; // for each row, the rank that its peers reach, unless all of a segment do
    double *values;
};

static void find_absent(void *context, struct grain grain)
{
    const struct ranking *ranking = context;
    const struct query *query = ranking->query;
    memset(ranking->absent + grain.begin, 0, grain.end - grain.begin);
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK)
        rows_mark_missing(query->columns + query->group_count,
                          query->column_count - query->group_count, at,
                          min_size(COLUMN_BLOCK, grain.end - at), ranking->absent + at);
}

static bool mark_absent(struct ranking *ranking, struct query *marked, struct schedule *schedule,
                        struct account *account)
{
    const struct query *query = ranking->query;
    size_t size = segments_total(&query->segments), groups = query->group_count;
    if (!(ranking->absent = account_alloc(account, size)) || !query_copy(marked, query, account))
        return false;
    for (size_t key = groups; key < query->column_count; key++)
        marked->columns[key + 1] = query->columns[key];
    marked->columns[groups] =
        (struct column){DTYPE_UINT8, .only.values = (const char *)ranking->absent};
    marked->column_count++;
    parallel_for(schedule->scheduler->threads, size, TUNE_CPU_GRAIN, find_absent, ranking);
    return true;
}

// Without their keys, the ranked rows of a group all tie, and their greatest rank counts them.
static bool count_peers(struct ranking *ranking, struct query marked, struct schedule *schedule,
                        struct account *account)
{
    marked.column_count = marked.group_count + marked.keeps_missing;
    marked.ties = TIES_MAX;
    return !marked.scale || !marked.column_count ||
           shortcuts_rank(&marked, schedule, account, &ranking->greatest);
}

static void write_ranks(void *context, struct grain grain)
{
    const struct ranking *ranking = context;
    const struct query *query = ranking->query;
    const void *ranks = ranking->ranked.values;
    const uint32_t *greatest = ranking->greatest.values;
    bool averages = ranking->ranked.dtype == DTYPE_FLOAT64;
    EACH_SLICE (slice, &query->segments, grain.begin, grain.end) {
        size_t last = segments_length(&query->segments, slice.segment) - 1;
        for (size_t i = slice.begin; i < slice.end; i++) {
            double rank = averages ? ((const double *)ranks)[i] : ((const uint32_t *)ranks)[i];
            ranking->values[i] =
                ranking->absent && ranking->absent[i]
                    ? NAN
                    : rank_scaled(query->scale, rank, greatest ? greatest[i] : last);
        }
    }
}

static bool rank_as_floats(const struct query *query, struct schedule *schedule,
                           struct account *account, struct answer *answer)
{
    struct ranking ranking = {
        query, .ranked.dtype = query->ties == TIES_AVERAGE ? DTYPE_FLOAT64 : DTYPE_UINT32,
        .greatest.dtype = DTYPE_UINT32};
    struct query marked = *query;
    answer->segments = query->segments;
    if ((query->keeps_missing && !mark_absent(&ranking, &marked, schedule, account)) ||
        !shortcuts_rank(&marked, schedule, account, &ranking.ranked) ||
        !count_peers(&ranking, marked, schedule, account) ||
        !answer_allocate(answer, account, SLAB_PRIVATE))
        return false;
    ranking.values = answer->values;
    parallel_for(schedule->scheduler->threads, segments_total(&query->segments), TUNE_CPU_GRAIN,
                 write_ranks, &ranking);
    return true;
}

bool rank_keys(const struct query *query, struct schedule *schedule, struct account *account,
               struct answer *answer)
{
    if (query->window)
        return window_keys(query, schedule, account, answer);
    bool as_floats = query->keeps_missing || query->scale;
    return table_prepare(query, schedule, account) &&
           (as_floats ? rank_as_floats : shortcuts_rank)(query, schedule, account, answer);
}

void rank_describe(const struct query *query, struct answer *answer)
{
    answer->nullable = query->keeps_missing || query->window;
    answer->scaled = query->scale != SCALE_NONE;
    bool has_fractions = answer->scaled || query->ties == TIES_AVERAGE || query->window;
    answer->whole = query->keeps_missing && !has_fractions;
    answer->dtype = query->keeps_missing || has_fractions ? DTYPE_FLOAT64 : DTYPE_UINT32;
}
