#include "core/series/lookup.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

enum { FAN = 1 << LOOKUP_FAN_BITS, ABREAST = 8 };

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

// A binary tree, row by row, of all the top level's entries but the first.
static bool arrange_top(struct lookup *lookup, size_t count, struct account *account)
{
    const uint64_t *level = lookup->levels[lookup->depth - 1];
    unsigned depth = lookup->top_depth = bit_width(max_size(count, 1) - 1);
    if (!(lookup->top = account_alloc(account, sizeof *level << depth)))
        return false;
    for (size_t node = 1; node < (size_t)1 << depth; node++) {
        size_t entry = ((2 * node + 1) << (depth - bit_width(node))) - ((size_t)1 << depth);
        lookup->top[node] = entry < count ? level[entry] : UINT64_MAX;
    }
    return true;
}

bool lookup_open(struct lookup *lookup, struct series *series)
{
    if (!put_in_order(series))
        return false;
    size_t count = segments_total(&series->segments);
    *lookup = (struct lookup){{series->words}, 1, .has_one_segment = series->segments.count == 1};
    // One node of the top level spans a segment, wherever that begins, unless it has a tree.
    for (size_t reach = lookup->has_one_segment ? TUNE_LOOKUP_TOP : FAN - 1;; reach *= FAN) {
        uint64_t **level = &lookup->levels[lookup->depth - 1];
        memset(*level + count, 0xff, CACHE_LINE); // so that its last node is whole
        if (reach >= series->segments.length)
            return !lookup->has_one_segment || arrange_top(lookup, count, series->account);
        count = divide_up(count, FAN);
        lookup->depth++;
        if (!(level[1] = account_alloc(series->account, count * sizeof(uint64_t) + CACHE_LINE)) ||
            !series_loop(series, count, TUNE_CPU_GRAIN / 2, sample_level, level))
            return false;
    }
}

// These three find each word's last entry that is less than it, or else its segment's first. None
// branches on a word, and all go down a level together, so that their cache misses overlap.
SPECIALIZED void descend_top(const struct lookup *lookup, const uint64_t *words, size_t count,
                             uint32_t *restrict entries)
{
    const uint64_t *top = lookup->top;
    for (size_t first = 0; first < count; first += ABREAST) {
        size_t at[ABREAST];
        for (size_t i = 0; i < ABREAST; i++)
            at[i] = 1;
        for (size_t step = 0; step < lookup->top_depth; step++)
            for (size_t i = 0; i < ABREAST; i++)
                at[i] += at[i] + (top[at[i]] < words[first + i]);
        for (size_t i = 0; i < ABREAST; i++)
            entries[first + i] = (uint32_t)at[i] - (1U << lookup->top_depth);
    }
}

SPECIALIZED void descend_alone(const struct lookup *lookup, const uint64_t *words, size_t count,
                               uint32_t *restrict entries)
{
    descend_top(lookup, words, count, entries);
    for (unsigned depth = lookup->depth - 1; depth-- > 0;) {
        const uint64_t *level = lookup->levels[depth],
                       *next = lookup->levels[depth ? depth - 1 : 0];
        size_t widening = depth ? FAN : 1;
        for (size_t i = 0; i < count; i++) {
            const uint64_t *at = level + (size_t)entries[i] * FAN;
            for (size_t step = FAN / 2; step; step /= 2)
                at += (at[step] < words[i]) * step;
            entries[i] = (uint32_t)(at - level);
            __builtin_prefetch(next + (size_t)(at - level) * widening);
        }
    }
}

// A node may also have the entries of other segments.
SPECIALIZED void descend_among(const struct lookup *lookup, const struct probes *probes,
                               const uint64_t *words, uint32_t *restrict nodes)
{
    size_t count = probes->count;
    for (size_t i = 0; i < count; i++)
        nodes[i] = probes->begins[i] >> (lookup->depth - 1) * LOOKUP_FAN_BITS;
    for (unsigned depth = lookup->depth; depth-- > 0;) {
        const uint64_t *level = lookup->levels[depth],
                       *next = lookup->levels[depth ? depth - 1 : 0];
        unsigned shift = depth * LOOKUP_FAN_BITS, widening = depth ? LOOKUP_FAN_BITS : 0;
        uint32_t lengths[COLUMN_BLOCK];
        for (size_t i = 0; i < count; i++) {
            uint32_t first = probes->begins[i] >> shift, last = nodes[i] + FAN;
            uint32_t end = (probes->ends[i] + (1U << shift) - 1) >> shift;
            nodes[i] = nodes[i] > first ? nodes[i] : first;
            lengths[i] = (last < end ? last : end) - nodes[i];
        }
        for (size_t i = 0; i < count; i++) {
            const uint64_t *at = level + nodes[i];
            for (size_t step = 0, length = lengths[i]; step < LOOKUP_FAN_BITS;
                 step++, length -= length / 2)
                at += length / 2 & -(size_t)(at[length / 2] < words[i]);
            nodes[i] = (uint32_t)((size_t)(at - level) << widening);
            __builtin_prefetch(next + nodes[i]);
        }
    }
}

WIDE_VECTORS static void find_places(const struct lookup *lookup, const struct probes *probes,
                                     bool passes_ties, uint32_t *restrict places)
{
    const uint64_t *sorted = lookup->levels[0];
    size_t count = probes->count;
    uint64_t words[COLUMN_BLOCK + ABREAST], passes = passes_ties;
    for (size_t i = 0; i < count; i++)
        words[i] = probes->words[i] + (passes & (probes->words[i] != UINT64_MAX));
    memset(words + count, 0, ABREAST * sizeof *words);
    if (lookup->has_one_segment) {
        descend_alone(lookup, words, count, places);
        for (size_t i = 0; i < count; i++)
            places[i] += sorted[places[i]] < words[i];
    } else {
        descend_among(lookup, probes, words, places);
        for (size_t i = 0; i < count; i++)
            places[i] += (places[i] < probes->ends[i]) & (sorted[places[i]] < words[i]);
    }
    for (size_t i = 0; passes_ties && i < count; i++)
        places[i] = probes->words[i] == UINT64_MAX ? probes->ends[i] : places[i];
}

void lookup_find(const struct lookup *lookup, const struct probes *probes, bool passes_ties,
                 uint32_t places[COLUMN_BLOCK])
{
    find_places(lookup, probes, passes_ties, places);
}
