#include "core/table/prefixes.h"

#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/data/strings.h"

#define ALL_EQUAL SIZE_MAX

bool prefixes_seem_long(const struct host_sorter *host, const struct column *column, unsigned part)
{
    enum { PAIRS = 32, PARTS = 2 };
    const struct segments *runs = &host->runs.segments;
    uint32_t positions[2 * PAIRS];
    for (uint32_t *pair = positions; pair < positions + COUNT_OF(positions); pair += 2) {
        size_t at = thread_random() % host->sorter.tied;
        at -= at > segments_start(runs, segments_holding(runs, at));
        if (!host_positions(host, at, 2, pair)) {
            pair[0] = (uint32_t)at;
            pair[1] = (uint32_t)at + 1;
        }
    }
    uint64_t differing = 0; // a bit for each pair
    for (unsigned next = part; next < part + PARTS; next++) {
        struct parts parts;
        column_read(column, next, positions, 0, COUNT_OF(positions), &parts);
        for (size_t pair = 0; pair < PAIRS; pair++)
            differing |= (uint64_t)(parts.values[2 * pair] != parts.values[2 * pair + 1]) << pair;
    }
    return __builtin_popcountll(differing) <= PAIRS / 4;
}

struct skipping {
    const struct host_sorter *host;
    const struct column *column;
    unsigned part;
    atomic_size_t *common; // for each run, bytes; or ALL_EQUAL
    atomic_llong allowance;
};

// What a run has in common is the least that any two neighbours do.
static void compare_slice(struct skipping *skipping, const struct text *strings, size_t count,
                          size_t run)
{
    size_t depth = (size_t)skipping->part * 8;
    size_t least = skipping->common[run];
    for (const struct text *a = strings, *b = a + 1; b < strings + count; a++, b++) {
        size_t common =
            common_prefix(*a, (struct text){b->bytes, min_size(b->length, least)}, depth);
        if (common < max_size(a->length, b->length))
            least = common;
    }
    atomic_lower(&skipping->common[run], least);
}

// Each block ends with the first row of the next.
static void compare_neighbours(void *context, struct grain grain)
{
    struct skipping *skipping = context;
    const struct host_sorter *host = skipping->host;
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK - 1) {
        size_t count = min_size(COLUMN_BLOCK, grain.end + 1 - at);
        uint32_t room[COLUMN_BLOCK];
        struct parts parts;
        column_read(skipping->column, skipping->part, host_positions(host, at, count, room), at,
                    count, &parts);
        if (!parts_spend(&parts, count, &skipping->allowance))
            return;
        EACH_SLICE (slice, &host->runs.segments, at, at + count)
            compare_slice(skipping, parts.strings + (slice.begin - at), slice.end - slice.begin,
                          slice.segment);
    }
}

// Returns what the runs that remain have in common, at least.
static size_t set_aside_equal(struct host_sorter *host, const atomic_size_t *common,
                              uint32_t *places)
{
    const struct runs *runs = &host->runs;
    uint32_t *offsets = places + runs->segments.count;
    size_t count = 0, least = UINT32_MAX; // so that a part can count it
    offsets[0] = 0;
    for (size_t run = 0; run < runs->segments.count; run++) {
        least = min_size(least, common[run]);
        places[count] = runs->places[run];
        offsets[count + 1] = offsets[count] + (uint32_t)segments_length(&runs->segments, run);
        count += common[run] != ALL_EQUAL;
    }
    if (count < runs->segments.count) {
        host_fill_order(host);
        host->has_runs_aside = true;
    }
    runs_free(host->account, &host->runs);
    host->runs = (struct runs){segments_from_offsets(offsets, count), places};
    host->sorter.tied = offsets[count];
    return least;
}

bool prefixes_skip(struct host_sorter *host, const struct column *column, unsigned *part)
{
    size_t runs = host->runs.segments.count;
    if (!runs)
        return true;
    uint32_t *places = account_alloc(host->account, (2 * runs + 1) * sizeof *places);
    void *common = places ? account_alloc(host->account, runs * sizeof(size_t)) : NULL;
    if (!common)
        return false;
    struct skipping skipping = {host, column, *part, memset(common, 0xff, runs * sizeof(size_t)),
                                2 * (long long)column->string_bytes};
    parallel_for(host->threads, host->sorter.tied - 1, TUNE_CPU_GRAIN / 4, compare_neighbours,
                 &skipping);
    if (skipping.allowance < 0)
        return refuse_overlap(host->account->error, column);
    *part = (unsigned)max_size(*part, set_aside_equal(host, skipping.common, places) / 8);
    account_free(host->account, common);
    return schedule_check_wanted(host->schedule, host->account->error);
}
