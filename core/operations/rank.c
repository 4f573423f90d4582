// Ranks. Rows that are to keep no rank get a first key that puts them after the rest.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/operations/operation.h"
#include "core/table/prepare.h"
#include "core/table/table.h"

#include <math.h>

struct ranking {
    const struct query *query;
    struct missing missing[QUERY_MAX_COLUMNS];
    uint8_t *absent; // for each row
    struct answer ranked;
    double *values;
};

static void find_absent(void *context, struct grain grain)
{
    const struct ranking *ranking = context;
    const struct query *query = ranking->query;
    memset(ranking->absent + grain.begin, 0, grain.end - grain.begin);
    for (size_t key = query->group_count; key < query->column_count; key++) {
        for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
            size_t count = min_size(COLUMN_BLOCK, grain.end - at);
            struct parts parts;
            column_read(&query->columns[key], 0, NULL, at, count, &parts);
            for (size_t i = 0; i < count; i++)
                ranking->absent[at + i] |= parts_miss(&parts, i, ranking->missing[key]);
        }
    }
}

static void write_ranks(void *context, struct grain grain)
{
    const struct ranking *ranking = context;
    const void *ranks = ranking->ranked.values;
    bool averages = ranking->ranked.dtype == DTYPE_FLOAT64;
    for (size_t i = grain.begin; i < grain.end; i++)
        ranking->values[i] = ranking->absent[i] ? NAN
                             : averages         ? ((const double *)ranks)[i]
                                                : ((const uint32_t *)ranks)[i];
}

static bool rank_present(const struct query *query, struct schedule *schedule,
                         struct account *account, struct answer *answer)
{
    struct thread_pool *threads = schedule->scheduler->threads;
    size_t size = segments_total(&query->segments), groups = query->group_count;
    struct ranking ranking = {query, .ranked.dtype = answer->whole ? DTYPE_UINT32 : DTYPE_FLOAT64};
    struct query marked = *query;
    if (!(ranking.absent = account_alloc(account, size)) ||
        !(marked.columns = account_alloc(account, ++marked.column_count * sizeof *marked.columns)))
        return false;
    for (size_t key = 0; key < query->column_count; key++) {
        marked.columns[key + (key >= groups)] = query->columns[key];
        ranking.missing[key] = column_missing(&query->columns[key]);
    }
    marked.columns[groups] =
        (struct column){DTYPE_UINT8, .only.values = (const char *)ranking.absent};
    parallel_for(threads, size, TUNE_CPU_GRAIN, find_absent, &ranking);
    answer->segments = query->segments;
    if (!table_answer(&marked, schedule, account, table_ranks, &ranking.ranked) ||
        !answer_allocate(answer, account, SLAB_PRIVATE))
        return false;
    ranking.values = answer->values;
    parallel_for(threads, size, TUNE_CPU_GRAIN, write_ranks, &ranking);
    return true;
}

bool rank_keys(const struct query *query, struct schedule *schedule, struct account *account,
               struct answer *answer)
{
    return table_prepare(query, schedule, account) &&
           (query->keeps_missing ? rank_present(query, schedule, account, answer)
                                 : table_answer(query, schedule, account, table_ranks, answer));
}
