#include "core/table/host.h"

#include "core/numbers.h"
#include "core/tuning.h"

static void count_up(void *order, struct grain grain)
{
    for (size_t place = grain.begin; place < grain.end; place++)
        ((uint32_t *)order)[place] = (uint32_t)place;
}

void host_fill_order(struct host_sorter *host)
{
    if (host->pristine)
        workers_for(host->workers, host->standing.size, TUNE_CPU_GRAIN, count_up,
                    host->standing.order);
    host->pristine = false;
}

static void mark_rows(void *context, struct grain grain)
{
    const struct host_sorter *host = context;
    const struct standing *standing = &host->standing;
    memset(standing->heads + grain.begin, 0, grain.end - grain.begin);
    EACH_STRETCH (row, &host->query->rows, grain.begin, grain.end)
        if (row.begin == row.start)
            standing->heads[row.start] = 1;
    if (standing->segment_heads)
        memcpy(standing->segment_heads + grain.begin, standing->heads + grain.begin,
               grain.end - grain.begin);
}

struct search host_search(const struct host_sorter *host, const uint8_t *heads)
{
    return (struct search){host->workers, host->account, heads, host->standing.size, .least = 1};
}

const struct rows *host_segments(struct host_sorter *host)
{
    struct search search = host_search(host, host->standing.segment_heads);
    if (!host->query->group_count)
        return &host->query->rows;
    return host->groups.places || runs_find(&search, NULL, &host->groups) ? &host->groups.rows
                                                                          : NULL;
}

bool host_find_ties(struct host_sorter *host, size_t limit, bool groups_changed)
{
    if (groups_changed)
        runs_free(host->account, &host->groups);
    struct search search = host_search(host, host->standing.heads);
    struct runs found;
    search.least = 2;
    search.limit = limit;
    if ((limit != NO_LIMIT && !(search.segments = host_segments(host))) ||
        !runs_find(&search, host->runs.places ? &host->runs : NULL, &found))
        return false;
    runs_free(host->account, &host->runs);
    host->runs = found;
    host->sorter.tied = rows_total(&found.rows);
    return true;
}

const uint32_t *host_positions(const struct host_sorter *host, size_t begin, size_t count,
                               uint32_t *room)
{
    if (host->pristine)
        return NULL;
    EACH_STRETCH (stretch, &host->runs.rows, begin, begin + count) {
        const uint32_t *order = host->standing.order + host->runs.places[stretch.row];
        for (size_t i = stretch.begin; i < stretch.end; i++)
            room[i - begin] = order[i - stretch.start];
    }
    return room;
}

// The order may have become the answer.
static int64_t close_host(struct sorter *sorter)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    account_free(host->account, host->standing.heads);
    account_free(host->account, host->standing.segment_heads);
    runs_free(host->account, &host->runs);
    return 0;
}

bool host_open(struct host_sorter *host, struct sorter *from, size_t limit)
{
    static const struct sorter_methods methods = {host_measure, host_sort,  host_indices,
                                                  host_ranks,   host_heads, .close = close_host};
    const struct query *query = host->query;
    struct account *account = host->account;
    struct standing *standing = &host->standing;
    size_t size = rows_total(&query->rows);
    *host = (struct host_sorter){{&methods, 0, ROUND_MOST_BITS},
                                 query,
                                 host->schedule,
                                 account,
                                 host->schedule->scheduler->workers,
                                 .standing.size = size};
    if (!(standing->order = account_alloc(account, size * sizeof(uint32_t))) ||
        !(standing->heads = account_alloc(account, size + 1)) ||
        (query->group_count && !(standing->segment_heads = account_alloc(account, size + 1))) ||
        (from && !from->methods->hand_over(from, standing)))
        return false;
    if (!from)
        workers_for(host->workers, size, 8UL * TUNE_CPU_GRAIN, mark_rows, host);
    standing->heads[standing->size] = 1;
    if (standing->segment_heads)
        standing->segment_heads[standing->size] = 1;
    if (!host_find_ties(host, limit, false))
        return false;
    // Only if every row ties do the runs' places count up as positions do.
    host->pristine = !from;
    if (host->sorter.tied < size)
        host_fill_order(host);
    return true;
}
