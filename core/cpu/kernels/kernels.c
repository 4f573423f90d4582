// Compiled with WORD_BITS and INSTRUCTIONS defined, and with that instruction set enabled.
// Unless they name a vector, the loops are plain C that the compiler vectorises.
#include "core/cpu/kernels/kernel_table.h"

#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/cpu/kernels/alike.h"
#include "core/cpu/kernels/leaf.h"
#include "core/cpu/kernels/quicksort.h"
#include "core/cpu/kernels/split.h"
#include "core/cpu/kernels/tiny_segments.h"

enum {
    STRIPES_IN_STEP = 8,
    BIN_BITS = 12,
    BINS = 1 << BIN_BITS,
};

static void sort_part(struct part part, const struct part sides[2], size_t limit, uint32_t *sorted);

// Splits by the highest varying bits. Floats crowd into few of their bins, so the bins are many,
// and neighbours are joined into buckets of a size that suits the network.
static void sort_by_splitting(struct part part, struct range range, const struct part sides[2],
                              size_t limit, uint32_t *sorted)
{
    uint32_t counts[BINS], cursors[BINS];
    uint16_t buckets[BINS];
    unsigned bits = (unsigned)min_size(BIN_BITS, bit_width(part.count) - 3);
    struct split split = {range, shift_to_fit(range, bits), NULL};
    size_t bins = ((range.high - range.low) >> split.shift) + 1;
    memset(counts, 0, bins * sizeof *counts);
    tally(&split, part, counts);

    size_t last = 0;
    cursors[0] = 0;
    for (uint32_t bin = 0, start = 0; bin < bins; start += counts[bin++]) {
        if (start > cursors[last] && start + counts[bin] - cursors[last] > TUNE_CPU_BUCKET)
            cursors[++last] = start;
        buckets[bin] = (uint16_t)last;
    }
    split.buckets = buckets;
    scatter(&split, part, cursors, part_slice(sides[0], sizeof(word), 0, part.count));

    for (size_t bucket = 0, start = 0; start < limit; start = cursors[bucket++]) {
        size_t count = cursors[bucket] - start;
        struct part swapped[2] = {part_slice(sides[1], sizeof(word), start, count),
                                  part_slice(sides[0], sizeof(word), start, count)};
        sort_part(swapped[1], swapped, min_size(count, limit - start), sorted + start);
    }
}

static void sort_part(struct part part, const struct part sides[2], size_t limit, uint32_t *sorted)
{
    if (part.count <= TUNE_CPU_FEW) {
        sort_few(part, limit, sorted);
    } else if (part.count <= TUNE_CPU_LEAF) {
        sort_leaf(part, limit, sorted);
    } else if (is_in_order(part)) {
        for (size_t i = 0; i < limit; i++)
            sorted[i] = index_at(part, i);
    } else {
        sort_by_splitting(part, range_of(part), sides, limit, sorted);
    }
}

// A word that at least `limit` of the part's do not exceed. Laid out in columns, the words have one
// minimum a column, and the limit-th least of those will do, whatever order they came in. Random
// skips keep any period in the keys from crowding the least into a few columns.
static word bound_of(struct part part, size_t limit)
{
    const word *words = part.words;
    size_t columns = round_up(2 * limit, (size_t)2 * STRIDE);
    word least[TUNE_CPU_LEAF];
    uint32_t order[TUNE_CPU_LEAF];
    memcpy(least, words, columns * sizeof(word));
    uint64_t random = thread_random();
    for (size_t at = columns, stripe = 0;; at += columns) {
        if (stripe++ % STRIPES_IN_STEP == 0) {
            random = random * UINT64_C(0x9e3779b97f4a7c15) + 1;
            at += (random >> 32) * columns >> 32;
        }
        if (at + columns > part.count)
            break;
        for (size_t i = 0; i < columns; i++)
            least[i] = words[at + i] < least[i] ? words[at + i] : least[i];
    }
    sort_leaf((struct part){least, NULL, 0, columns}, limit, order);
    return least[order[limit - 1]];
}

// Copies to `to` a few more than the keys that sort among the first `limit`.
static struct part filter(struct part part, size_t limit, struct part to)
{
    const word *words = part.words;
    word *kept = to.words, bound = bound_of(part, limit);
    size_t ties = 0;
    to.count = 0;
    for (size_t at = 0; at < part.count; at += STRIDE) {
        size_t end = min_size(at + STRIDE, part.count);
        word any = end - at < STRIDE;
        if (!any) {
#pragma GCC unroll 1
            for (size_t i = 0; i < STRIDE; i++)
                any |= words[at + i] <= bound;
        }
        if (!any)
            continue;
        for (size_t i = at; i < end; i++) {
            word value = words[i];
            kept[to.count] = value;
            to.indices[to.count] = index_at(part, i);
            to.count += value <= bound;
            ties += value == bound;
        }
        // Enough keys equal the bound that no later one can be wanted.
        if (ties >= limit) {
            if (bound-- == 0)
                break;
            ties = 0;
        }
    }
    return to;
}

static bool is_worth_filtering(size_t count, size_t limit)
{
    return limit <= TUNE_CPU_LEAF / 2 && count >= max_size(limit, 8) * TUNE_CPU_SELECT_RATIO;
}

static void sort_head(struct part part, const struct part sides[2], size_t limit, uint32_t *sorted)
{
    if (!is_worth_filtering(part.count, limit)) {
        sort_part(part, sides, limit, sorted);
    } else if (part.count <= TUNE_CPU_LEAF) {
        word words[TUNE_CPU_LEAF];
        uint32_t indices[TUNE_CPU_LEAF];
        sort_part(filter(part, limit, (struct part){words, indices, 0, 0}), sides, limit, sorted);
    } else {
        sort_part(filter(part, limit, sides[1]), sides, limit, sorted);
    }
}

// Encodes a segment's keys into the part. Then sorts them without their indices, unless they would
// be quicker to gather.
static bool sort_keys_alone(struct key_code code, const void *keys, struct part part, size_t limit,
                            void *results)
{
    bool leaf = part.count <= TUNE_CPU_BARE_LEAF;
    if (code.size != sizeof(word) || is_worth_filtering(part.count, limit) ||
        (leaf && WORD_BITS == 64)) {
        encode(code, keys, part.count, part.words);
        return false;
    }
    struct census census = encode_and_count(code, keys, part.count, part.words);
    if (leaf && census_needs_restoring(census))
        return false;
    sort_words(code, part, limit, results);
    if (census_needs_restoring(census))
        restore_alike(code, keys, part.count,
                      alike_places(code, census, (struct census){0}, census, part.count, limit),
                      results);
    return true;
}

IN_REGISTERS void sort_segment(const struct sort *sort, size_t segment, const struct part sides[2],
                               uint32_t *order)
{
    _Alignas(vector) word leaf_words[TUNE_CPU_LEAF];
    uint32_t leaf_order[TUNE_CPU_LEAF];
    size_t count = segments_length(&sort->segments, segment),
           limit = segments_length(&sort->kept, segment);
    if (limit == 0 || count > TUNE_CPU_CACHED)
        return;
    bool leaf = count <= TUNE_CPU_LEAF;
    const void *keys = segment_keys(sort, segment);
    void *results = segment_results(sort, segment);
    uint32_t *sorted = !sort->wants_keys ? results : leaf ? leaf_order : order;
    struct part part = {leaf ? leaf_words : sides[1].words, NULL, 0, count};

    if (!sort->wants_keys)
        encode(sort->code, keys, count, part.words);
    else if (sort_keys_alone(sort->code, keys, part, limit, results))
        return;
    if (count > TUNE_CPU_SHORT_SEGMENT / 4 && count <= TUNE_CPU_SHORT_SEGMENT)
        sort_short(part, limit, sorted);
    else
        sort_head(part, sides, limit, sorted);
    if (sort->wants_keys)
        keys_gather(results, keys, sort->code.size, sorted, limit);
}

static void sort_segments(const struct sort *sort, size_t first, size_t end,
                          const struct part sides[2], uint32_t *order)
{
    for (size_t segment = first; segment < end;) {
        if (begins_tiny_segments(&sort->segments, segment, end))
            segment = sort_tiny_segments(sort, segment, end);
        else
            sort_segment(sort, segment++, sides, order);
    }
}

#define PASTE(instructions, bits) cpu_kernels_##instructions##_##bits
#define TABLE_NAME(instructions, bits) PASTE(instructions, bits)

const struct cpu_kernels TABLE_NAME(INSTRUCTIONS, WORD_BITS) = {
    .word_size = sizeof(word),
    .lanes = WORD_LANES,
    .encode = encode,
    .range = range_of,
    .tally = tally,
    .scatter = scatter,
    .split_words = split_words,
    .sort = sort_head,
    .divide = divide,
    .sort_words = sort_words,
    .repeat = repeat,
    .encode_and_count = encode_and_count,
    .restore_alike = restore_alike,
    .sort_segments = sort_segments,
};
