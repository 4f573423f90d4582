#include "core/series/lookup.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

enum { FAN = 1 << LOOKUP_FAN_BITS };

struct ordering {
    const struct series *series;
    atomic_bool is_needed;
    uint32_t *order; // and then the positions in that order
    uint64_t *words;
};

WIDE_VECTORS static void check_order(void *context, struct grain grain)
{
    struct ordering *ordering = context;
    const uint64_t *words = ordering->series->words;
    uint64_t falls = 0;
    if (ordering->is_needed)
        return;
    EACH_SLICE (slice, &ordering->series->segments, grain.begin, grain.end)
        for (size_t i = max_size(slice.begin, slice.start + 1); i < slice.end; i++)
            falls |= words[i] < words[i - 1];
    if (falls)
        ordering->is_needed = true;
}

static void apply_order(void *context, struct grain grain)
{
    const struct ordering *ordering = context;
    const struct series series = *ordering->series;
    uint32_t *order = ordering->order;
    uint64_t *words = ordering->words;
    EACH_SLICE (slice, &series.segments, grain.begin, grain.end) {
        for (size_t i = slice.begin; i < slice.end; i++) {
            size_t from = slice.start + order[i];
            words[i] = series.words[from];
            order[i] = series.positions[from];
        }
    }
}

static bool put_in_order(struct series *series)
{
    struct account *account = series->account;
    struct ordering ordering = {.series = series};
    size_t total = segments_total(&series->segments);
    if (!series_loop(series, total, 2UL * TUNE_CPU_GRAIN, check_order, &ordering))
        return false;
    if (!ordering.is_needed)
        return true;
    if (!(ordering.words = account_alloc(account, total * sizeof(uint64_t) + CACHE_LINE)))
        return false;
    bool sorted =
        series->wants_positions
            ? (ordering.order = account_alloc(account, total * sizeof(uint32_t))) &&
                  series_sort(series, series->words, series->segments, false, ordering.order) &&
                  series_loop(series, total, TUNE_CPU_GRAIN, apply_order, &ordering)
            : series_sort(series, series->words, series->segments, true, ordering.words);
    account_free(account, series->words);
    account_free(account, series->positions);
    series->words = ordering.words;
    series->positions = ordering.order;
    return sorted;
}

static void sample_level(void *context, struct grain grain)
{
    uint64_t *const *levels = context;
    for (size_t i = grain.begin; i < grain.end; i++)
        levels[1][i] = levels[0][i * FAN];
}

bool lookup_open(struct lookup *lookup, struct series *series)
{
    if (!put_in_order(series))
        return false;
    size_t count = segments_total(&series->segments);
    *lookup = (struct lookup){{series->words}, 1, series->segments.count == 1};
    for (size_t reach = FAN - 1;; reach *= FAN) {
        uint64_t **level = &lookup->levels[lookup->depth - 1];
        memset(*level + count, 0xff, CACHE_LINE); // so that its last node is whole
        if (reach >= series->segments.length) // wherever it begins, one node then spans a segment
            return true;
        count = divide_up(count, FAN);
        lookup->depth++;
        if (!(level[1] = account_alloc(series->account, count * sizeof(uint64_t) + CACHE_LINE)) ||
            !series_loop(series, count, TUNE_CPU_GRAIN / 2, sample_level, level))
            return false;
    }
}

// Each probe finds the last entry of its segment that is less than its word, or else the first. All
// go down a level together, so that their cache misses overlap. A segment that `is_alone` has whole
// nodes.
SPECIALIZED void descend(const struct lookup *lookup, const struct probes *probes,
                         const uint64_t *words, bool is_alone, uint32_t *restrict nodes)
{
    size_t count = probes->count;
    for (size_t i = 0; i < count; i++)
        nodes[i] = probes->begins[i] >> (lookup->depth - 1) * LOOKUP_FAN_BITS;
    for (unsigned depth = lookup->depth; depth-- > 0;) {
        const uint64_t *level = lookup->levels[depth];
        const uint64_t *next = lookup->levels[depth ? depth - 1 : 0];
        unsigned shift = depth * LOOKUP_FAN_BITS, widening = depth ? LOOKUP_FAN_BITS : 0;
        uint32_t starts[COLUMN_BLOCK], lengths[COLUMN_BLOCK];
        for (size_t i = 0; !is_alone && i < count; i++) {
            uint32_t first = probes->begins[i] >> shift, last = nodes[i] + FAN;
            uint32_t end = (probes->ends[i] + (1U << shift) - 1) >> shift;
            starts[i] = nodes[i] > first ? nodes[i] : first;
            lengths[i] = (last < end ? last : end) - starts[i];
        }
        for (size_t i = 0; i < count; i++) {
            size_t at = is_alone ? nodes[i] : starts[i], length = is_alone ? FAN : lengths[i];
            for (size_t step = 0; step < LOOKUP_FAN_BITS; step++, length -= length / 2)
                at += length / 2 & -(size_t)(level[at + length / 2] < words[i]);
            nodes[i] = (uint32_t)(at << widening);
            __builtin_prefetch(next + (at << widening));
        }
    }
}

WIDE_VECTORS static void find_places(const struct lookup *lookup, const struct probes *probes,
                                     bool passes_ties, uint32_t *restrict places)
{
    const uint64_t *sorted = lookup->levels[0];
    uint64_t words[COLUMN_BLOCK];
    for (size_t i = 0; i < probes->count; i++)
        words[i] = probes->words[i] + (passes_ties & (probes->words[i] != UINT64_MAX));
    if (lookup->has_one_segment)
        descend(lookup, probes, words, true, places);
    else
        descend(lookup, probes, words, false, places);
    for (size_t i = 0; i < probes->count; i++) {
        uint32_t place = places[i], end = probes->ends[i];
        place += (place < end) & (sorted[place] < words[i]);
        places[i] = passes_ties && probes->words[i] == UINT64_MAX ? end : place;
    }
}

void lookup_find(const struct lookup *lookup, const struct probes *probes, bool passes_ties,
                 uint32_t *places)
{
    find_places(lookup, probes, passes_ties, places);
}
