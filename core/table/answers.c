// The answers of a table that was sorted on the host.
#include "core/table/host.h"

#include "core/base/tuning.h"

struct answering {
    const struct host_sorter *host;
    const struct segments *segments;
    struct segments runs; // for indices, the segments as cut to the limit; for ranks, the ties
    void *values;
};

static void write_indices(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const uint32_t *order = answering->host->state.order;
    uint32_t *indices = answering->values;
    EACH_SLICE (slice, &answering->runs, grain.begin, grain.end) {
        size_t start = segments_start(answering->segments, slice.segment);
        uint32_t base = answering->host->query->group_count ? 0 : (uint32_t)start;
        for (size_t i = slice.begin; i < slice.end; i++)
            indices[i] = order[start + i - slice.start] - base;
    }
}

bool host_indices(struct sorter *sorter, struct answer *answer)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    const struct query *query = host->query;
    bool whole_groups = query->group_count && query->limit == NO_LIMIT;
    struct answering answering = {host, .segments =
                                            whole_groups ? &query->segments : host_segments(host)};
    if (!answering.segments ||
        !segments_cut(answering.segments, query->limit, host->account, &answering.runs))
        return false;
    size_t total = segments_total(&answering.runs);
    answer->segments = query->group_count ? (struct segments){1, total, NULL} : answering.runs;
    if (answering.segments->count == 1 && host->pristine &&
        answer_fits_output(answer, answer_bytes(answer))) {
        host->state.order = answer->output.iov_base; // which it has no more need to read
        host->state.size = total;
    }
    host_fill_order(host);
    if (answering.segments->count == 1) {
        answer->values = host->state.order;
        return true;
    }
    if (!answer_allocate(answer, host->account, SLAB_PRIVATE))
        return false;
    answering.values = answer->values;
    parallel_share(host->threads, total, TUNE_CPU_GRAIN, write_indices, &answering);
    return true;
}

static void write_ordinals(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const struct sort_state *state = &answering->host->state;
    uint32_t *results = answering->values;
    EACH_SLICE (segment, answering->segments, grain.begin, grain.end)
        for (size_t place = segment.begin; place < segment.end; place++)
            results[state->order[place]] = (uint32_t)(place - segment.start);
}

static void write_tied_ranks(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const struct sort_state *state = &answering->host->state;
    enum ties ties = answering->host->query->ties;
    size_t tie = segments_holding(&answering->runs, grain.begin);
    EACH_SLICE (segment, answering->segments, grain.begin, grain.end) {
        size_t first_tie =
            segment.begin > segment.start ? segments_from(&answering->runs, segment.start) : tie;
        for (size_t place = segment.begin; place < segment.end; place++) {
            size_t low = segments_start(&answering->runs, tie) - segment.start;
            size_t high = segments_start(&answering->runs, tie + 1) - segment.start - 1;
            key_store(answering->values, ties == TIES_AVERAGE ? sizeof(double) : sizeof(uint32_t),
                      state->order[place], tied_rank(ties, low, high, tie - first_tie));
            tie += state->heads[place + 1];
        }
    }
}

bool host_ranks(struct sorter *sorter, struct answer *answer)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    const struct sort_state *state = &host->state;
    struct search search = host_search(host, state->heads);
    struct runs ties = {.segments = host->ties};
    bool ordinal = host->query->ties == TIES_ORDINAL;
    const struct segments *segments = host_segments(host);
    answer->segments = host->query->segments;
    if (!segments || !answer_allocate(answer, host->account, SLAB_PRIVATE) ||
        (!ordinal && !host->ties.count && !runs_find(&search, NULL, &ties)))
        return false;
    host_fill_order(host);
    parallel_share(host->threads, state->size, TUNE_CPU_GRAIN,
                   ordinal ? write_ordinals : write_tied_ranks,
                   &(struct answering){host, segments, ties.segments, answer->values});
    runs_free(host->account, &ties);
    return true;
}

static void write_heads(void *context, struct grain grain)
{
    const struct answering *answering = context;
    const uint32_t *order = answering->host->state.order;
    size_t last = answering->host->query->keeps_last;
    for (size_t run = grain.begin; run < grain.end; run++)
        ((uint32_t *)answering->values)[run] =
            order[segments_start(&answering->runs, run + last) - last];
}

bool host_heads(struct sorter *sorter, bool of_groups, struct heads *heads)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    const struct sort_state *state = &host->state;
    struct search search = host_search(host, of_groups ? state->segment_heads : state->heads);
    struct runs runs;
    if (!runs_find(&search, NULL, &runs) ||
        !(heads->positions = account_alloc(host->account, runs.segments.count * sizeof(uint32_t))))
        return false;
    heads->runs = runs.segments;
    host->ties = of_groups ? host->ties : runs.segments;
    host_fill_order(host);
    parallel_share(host->threads, runs.segments.count, TUNE_CPU_GRAIN, write_heads,
                   &(struct answering){host, .runs = runs.segments, .values = heads->positions});
    return true;
}
