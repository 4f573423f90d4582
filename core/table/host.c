#include "core/table/host.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"

static void count_up(void *order, struct grain grain)
{
    for (size_t place = grain.begin; place < grain.end; place++)
        ((uint32_t *)order)[place] = (uint32_t)place;
}

void host_fill_order(struct host_sorter *host)
{
    if (host->pristine)
        parallel_share(host->threads, host->state.size, TUNE_CPU_GRAIN, count_up,
                       host->state.order);
    host->pristine = false;
}

static void mark_segments(void *context, struct grain grain)
{
    const struct host_sorter *host = context;
    const struct sort_state *state = &host->state;
    memset(state->heads + grain.begin, 0, grain.end - grain.begin);
    EACH_SLICE (slice, &host->query->segments, grain.begin, grain.end)
        if (slice.begin == slice.start)
            state->heads[slice.start] = 1;
    if (state->segment_heads)
        memcpy(state->segment_heads + grain.begin, state->heads + grain.begin,
               grain.end - grain.begin);
}

struct search host_search(const struct host_sorter *host, const uint8_t *heads)
{
    return (struct search){host->threads, host->account, heads, host->state.size, .least = 1};
}

const struct segments *host_segments(struct host_sorter *host)
{
    struct search search = host_search(host, host->state.segment_heads);
    if (!host->query->group_count)
        return &host->query->segments;
    return host->groups.places || runs_find(&search, NULL, &host->groups) ? &host->groups.segments
                                                                          : NULL;
}

bool host_find_ties(struct host_sorter *host, size_t limit, bool groups_changed)
{
    if (groups_changed)
        runs_free(host->account, &host->groups);
    struct search search = host_search(host, host->state.heads);
    struct runs found;
    search.least = 2;
    search.limit = limit;
    if ((limit != NO_LIMIT && !(search.segments = host_segments(host))) ||
        !runs_find(&search, host->runs.places ? &host->runs : NULL, &found))
        return false;
    runs_free(host->account, &host->runs);
    host->runs = found;
    host->sorter.tied = segments_total(&found.segments);
    return true;
}

bool host_recall_runs(struct host_sorter *host, size_t limit)
{
    host->has_runs_aside = false;
    runs_free(host->account, &host->runs);
    return host_find_ties(host, limit, false);
}

const uint32_t *host_positions(const struct host_sorter *host, size_t begin, size_t count,
                               uint32_t *room)
{
    if (host->pristine)
        return NULL;
    EACH_SLICE (slice, &host->runs.segments, begin, begin + count) {
        const uint32_t *order = host->state.order + host->runs.places[slice.segment];
        for (size_t i = slice.begin; i < slice.end; i++)
            room[i - begin] = order[i - slice.start];
    }
    return room;
}

// The order may have become the answer.
static int64_t close_host(struct sorter *sorter)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    account_free(host->account, host->state.heads);
    account_free(host->account, host->state.segment_heads);
    runs_free(host->account, &host->runs);
    return 0;
}

bool host_allocate(struct host_sorter *host)
{
    static const struct sorter_methods methods = {host_measure, host_sort,  host_indices,
                                                  host_ranks,   host_heads, .close = close_host};
    const struct query *query = host->query;
    struct account *account = host->account;
    struct sort_state *state = &host->state;
    size_t size = segments_total(&query->segments);
    *host = (struct host_sorter){{&methods, 0, ROUND_MAX_BITS},
                                 query,
                                 host->schedule,
                                 account,
                                 host->schedule->scheduler->threads,
                                 .state.size = size};
    return (state->order = account_alloc(account, size * sizeof(uint32_t))) &&
           (state->heads = account_alloc(account, size + 1)) &&
           (!query->group_count || (state->segment_heads = account_alloc(account, size + 1)));
}

bool host_open(struct host_sorter *host, struct sorter *from, size_t limit)
{
    struct sort_state *state = &host->state;
    size_t size = segments_total(&host->query->segments);
    if (!host_allocate(host) || (from && !from->methods->hand_over(from, state)))
        return false;
    if (!from)
        parallel_for(host->threads, size, 8UL * TUNE_CPU_GRAIN, mark_segments, host);
    state->heads[state->size] = 1;
    if (state->segment_heads)
        state->segment_heads[state->size] = 1;
    if (!host_find_ties(host, limit, false))
        return false;
    // Only if every row ties do the runs' places count up as positions do.
    host->pristine = !from;
    if (host->sorter.tied < size)
        host_fill_order(host);
    return true;
}
