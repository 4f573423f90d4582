// The CPU engine's single-threaded loops. kernels.c is compiled once for each instruction set and
// word size; a word is an encoded key, of 4 bytes or of 8.
#ifndef CORE_CPU_KERNEL_TABLE_H
#define CORE_CPU_KERNEL_TABLE_H

#include "core/cpu/kernels/census.h"
#include "core/engine/sort.h"

// Words with their indices, in input order.
struct part {
    void *words;
    uint32_t *indices; // NULL if they count up from `first`
    uint32_t first;
    size_t count;
};

struct range {
    uint64_t low, high;
};

// The least shift that fits the range's offsets in `bits`.
static inline unsigned shift_to_fit(struct range range, unsigned bits)
{
    unsigned width = bit_width(range.high - range.low);
    return width > bits ? width - bits : 0;
}

// Equal bins over a range of words, and the bucket that each belongs to. Words outside the range
// fall in the outer bins.
struct split {
    struct range range;
    unsigned shift;
    const uint16_t *buckets;
};

struct cpu_kernels {
    unsigned word_size;
    unsigned lanes; // words in a vector

    void (*encode)(struct key_code code, const void *keys, size_t count, void *words);
    struct range (*range)(struct part part);

    // Adds to each bucket's count.
    void (*tally)(const struct split *split, struct part part, uint32_t *counts);
    // Moves each word and index to its bucket's cursor in `to`, but never past its end.
    void (*scatter)(const struct split *split, struct part part, uint32_t *cursors, struct part to);

    // Writes the first `limit` indices of the sorted part. `sides` have room for as many keys, and
    // are overwritten; the second may be the part itself. Parts up to TUNE_CPU_LEAF need none.
    void (*sort)(struct part part, const struct part sides[2], size_t limit, uint32_t *sorted);

    // These move words without their indices, for keys that are as wide as their words. A part's
    // words are overwritten. census.h says what is left to do.

    // Arranges the words in pieces: one for those up to each rising pivot, and one for the rest.
    // Writes each piece's end, counted from the part's `first`.
    void (*divide)(struct part part, const void *pivots, size_t pivot_count, uint32_t *ends);
    // Copies the words to `to`, in a piece for each of a split's buckets. Writes each piece's end.
    // `bins` has room for one a word.
    void (*split_words)(const struct split *split, size_t bucket_count, struct part part,
                        uint32_t *bins, void *to, uint32_t *ends);
    // Writes the first `limit` keys of the sorted part.
    void (*sort_words)(struct key_code code, struct part part, size_t limit, void *sorted);
    // Writes one word's key `count` times.
    void (*repeat)(struct key_code code, uint64_t value, size_t count, void *sorted);
    struct census (*encode_and_count)(struct key_code code, const void *keys, size_t count,
                                      void *words);
    // Copies the zeros and NaNs among the keys to their places in `sorted`.
    void (*restore_alike)(struct key_code code, const void *keys, size_t count,
                          struct alike_places places, void *sorted);

    // Sorts segments that one thread can sort alone, and skips any others. `order` has room for a
    // segment.
    void (*sort_segments)(const struct sort *sort, size_t first, size_t end,
                          const struct part sides[2], uint32_t *order);
};

static inline struct part part_slice(struct part part, unsigned word_size, size_t at, size_t count)
{
    return (struct part){(char *)part.words + at * word_size,
                         part.indices ? part.indices + at : NULL, part.first + (uint32_t)at, count};
}

static inline const void *segment_keys(const struct sort *sort, size_t segment)
{
    return (const char *)sort->keys + segments_start(&sort->segments, segment) * sort->code.size;
}

static inline void *segment_results(const struct sort *sort, size_t segment)
{
    return (char *)sort->results + segments_start(&sort->kept, segment) * sort_result_size(sort);
}

#endif
