// Counts words by their buckets, and moves them there.
#ifndef CORE_CPU_SPLIT_H
#define CORE_CPU_SPLIT_H

#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/cpu/kernels/words.h"

// Binning is vectorised ahead of the scalar loops that count and move.
static inline size_t find_bins(const struct split *split, struct part part, size_t at,
                               uint32_t *restrict bins)
{
    const word *words = (const word *)part.words + at;
    word low = (word)split->range.low, high = (word)split->range.high;
    size_t count = min_size(SPAN, part.count - at);
    for (size_t i = 0; i < count; i++) {
        word clamped = words[i] < low ? low : words[i];
        bins[i] = (uint32_t)(((clamped > high ? high : clamped) - low) >> split->shift);
    }
    return count;
}

// With no table of buckets, counts the bins themselves.
static void tally(const struct split *split, struct part part, uint32_t *restrict counts)
{
    const uint16_t *buckets = split->buckets;
    uint32_t bins[SPAN];
    for (size_t at = 0; at < part.count; at += SPAN) {
        size_t count = find_bins(split, part, at, bins);
        for (size_t i = 0; i < count; i++)
            counts[buckets ? buckets[bins[i]] : bins[i]]++;
    }
}

// Buckets rise with their bins. The two ends settle it for most spans.
static inline bool is_one_bucket(const uint16_t *buckets, const uint32_t *bins, size_t count)
{
    uint32_t low = bins[0], high = bins[count - 1];
    if (buckets[low] != buckets[high])
        return false;
    for (size_t i = 0; i < count; i++) {
        low = bins[i] < low ? bins[i] : low;
        high = bins[i] > high ? bins[i] : high;
    }
    return buckets[low] == buckets[high];
}

static inline void move_all(struct part part, struct part to, size_t place)
{
    memcpy((word *)to.words + place, part.words, part.count * sizeof(word));
    for (size_t i = 0; i < part.count; i++)
        to.indices[place + i] = index_at(part, i);
}

static void scatter(const struct split *split, struct part part, uint32_t *restrict cursors,
                    struct part to)
{
    const word *words = part.words;
    const uint16_t *buckets = split->buckets;
    word *to_words = to.words;
    bool far = to.count > TUNE_CPU_CACHED / 4;
    uint32_t bins[SPAN], places[SPAN];
    for (size_t at = 0; at < part.count; at += SPAN) {
        size_t count = find_bins(split, part, at, bins);
        if (is_one_bucket(buckets, bins, count)) {
            uint32_t *cursor = &cursors[buckets[bins[0]]];
            move_all(part_slice(part, sizeof(word), at, count), to,
                     min_size(*cursor, to.count - count));
            *cursor += (uint32_t)count;
            continue;
        }
        // In one loop, each cursor's load could wait for the address of the word before it.
        for (size_t i = 0; i < count; i++)
            places[i] = cursors[buckets[bins[i]]]++;
        for (size_t i = 0; i < count; i++) {
            size_t place = min_size(places[i], to.count - 1);
            to_words[place] = words[at + i];
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a target always has indices
            to.indices[place] = index_at(part, at + i);
            // There are more streams than the hardware prefetcher follows.
            if (far) {
                __builtin_prefetch(&to_words[place + 64 / sizeof(word)], 1, 2);
                __builtin_prefetch(&to.indices[place + 16], 1, 2);
            }
        }
    }
}

static void split_words(const struct split *split, size_t bucket_count, struct part part,
                        uint32_t *bins, void *to, uint32_t *restrict ends)
{
    const word *words = part.words;
    const uint16_t *buckets = split->buckets;
    word *to_words = to;
    memset(ends, 0, bucket_count * sizeof *ends);
    for (size_t at = 0; at < part.count; at += SPAN) {
        size_t count = find_bins(split, part, at, bins + at);
        // Counting has time to spare for the target's cache misses, and moving has none.
        for (size_t i = at; i < at + count; i += CACHE_LINE / sizeof(word))
            __builtin_prefetch(&to_words[i], 1, 2);
#pragma GCC unroll 4
        for (size_t i = at; i < at + count; i++)
            ends[buckets[bins[i]]]++;
    }
    for (uint32_t bucket = 0, start = 0; bucket < bucket_count; bucket++) {
        uint32_t count = ends[bucket];
        ends[bucket] = start;
        start += count;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < part.count; i++)
        to_words[ends[buckets[bins[i]]]++] = words[i];
}

#endif
