// A set of ranks, which says how many lie below a rank and which is the k-th. It
// has a bit for each rank, and above those a tree of 16 children a node. Each entry counts
// the members of the children before its own.
#ifndef CORE_SERIES_TALLY_H
#define CORE_SERIES_TALLY_H

#include "core/base/machine.h"
#include "core/base/numbers.h"

#include <stdbool.h>
#include <string.h>

enum { TALLY_FAN = 16, TALLY_MAX_DEPTH = 7 };

struct tally {
    uint64_t *bits;
    int32_t *levels[TALLY_MAX_DEPTH]; // from the lowest
    unsigned depth;
    size_t word_count;
};

// A multiple of the cache line.
static inline size_t tally_bytes(size_t size)
{
    return round_up(size / 4 + CACHE_LINE * (TALLY_MAX_DEPTH + 3UL), CACHE_LINE);
}

// Empty, for ranks below `size`. Bits may be set directly until it is counted.
SPECIALIZED void tally_open(struct tally *tally, void *memory, size_t size)
{
    tally->word_count = round_up(size / 64 + 1, TALLY_FAN);
    tally->bits = memset(memory, 0, tally->word_count * sizeof *tally->bits);
}

// Turns a node's counts into those before each, and returns their sum.
SPECIALIZED int32_t tally_sum_node(int32_t *node)
{
    int32_t sum = 0;
    for (size_t i = 0; i < TALLY_FAN; i++) {
        int32_t own = node[i];
        node[i] = sum;
        sum += own;
    }
    return sum;
}

// Makes the tree of its bits.
SPECIALIZED void tally_count(struct tally *tally)
{
    size_t count = tally->word_count;
    int32_t *level = (int32_t *)(tally->bits + count);
    for (size_t i = 0; i < count; i++)
        level[i] = __builtin_popcountll(tally->bits[i]);
    tally->depth = 0;
    for (size_t nodes = 0; nodes != 1; level += count, count = round_up(nodes, TALLY_FAN)) {
        tally->levels[tally->depth++] = level;
        nodes = count / TALLY_FAN;
        for (size_t node = 0; node < round_up(nodes, TALLY_FAN); node++)
            level[count + node] = node < nodes ? tally_sum_node(level + node * TALLY_FAN) : 0;
    }
}

SPECIALIZED bool tally_has(const struct tally *tally, size_t rank)
{
    return tally->bits[rank / 64] >> rank % 64 & 1;
}

SPECIALIZED void tally_flip(struct tally *tally, size_t rank)
{
    tally->bits[rank / 64] ^= UINT64_C(1) << rank % 64;
}

// Adds a rank that it lacks, or removes one that it has.
SPECIALIZED void tally_change(struct tally *tally, size_t rank, bool adds)
{
    typedef int32_t half __attribute__((vector_size(32), aligned(4), may_alias));
    static const int32_t steps[2 * TALLY_FAN] = {
        [TALLY_FAN] = 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    tally_flip(tally, rank);
    for (size_t depth = 0, at = rank / 64; depth < tally->depth; depth++, at /= TALLY_FAN) {
        half *node = (half *)(tally->levels[depth] + at / TALLY_FAN * TALLY_FAN);
        const half *later = (const half *)(steps + TALLY_FAN - 1 - at % TALLY_FAN);
        for (size_t i = 0; i < 2; i++)
            node[i] = adds ? node[i] + later[i] : node[i] - later[i];
    }
}

SPECIALIZED size_t tally_below(const struct tally *tally, size_t rank)
{
    int32_t count = __builtin_popcountll(tally->bits[rank / 64] & ~(UINT64_MAX << rank % 64));
    for (size_t depth = 0, at = rank / 64; depth < tally->depth; depth++, at /= TALLY_FAN)
        count += tally->levels[depth][at];
    return (size_t)count;
}

// How many of the bytes, each below 128, are no more than `most`.
SPECIALIZED unsigned count_bytes_within(uint64_t bytes, uint64_t most)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    return (unsigned)__builtin_popcountll((((most | 0x80) * ones) - bytes) & 0x80 * ones);
}

// Running sums find the byte that has the k-th set bit, and then the bit.
SPECIALIZED unsigned select_bit(uint64_t word, uint64_t k)
{
    const uint64_t ones = UINT64_C(0x0101010101010101), own_bits = UINT64_C(0x8040201008040201);
    uint64_t sums = word - (word >> 1 & 0x55 * ones);
    sums = (sums & 0x33 * ones) + (sums >> 2 & 0x33 * ones);
    sums = ((sums + (sums >> 4)) & 0x0f * ones) * ones;
    unsigned shift = 8 * count_bytes_within(sums, k);
    uint64_t spread = ((((word >> shift & 0xff) * ones & own_bits) + 0x7f * ones) >> 7) & ones;
    return shift + count_bytes_within(spread * ones, k - (sums << 8 >> shift & 0xff));
}

// Where a member lies: after `before` others among the bits of one word.
struct spot {
    uint64_t bits;
    uint32_t word, before;
};

// Moves the spot to the member that has `k` below it, which must exist. That is quickest if it
// stays in its word, as a sliding quantile mostly does.
SPECIALIZED void tally_locate(const struct tally *tally, size_t k, struct spot *spot)
{
    size_t at = spot->word, before = k - tally_below(tally, at * 64);
    if (before >= (size_t)__builtin_popcountll(tally->bits[at])) {
        at = 0, before = k;
        for (size_t depth = tally->depth; depth-- > 0;) {
            const int32_t *node = tally->levels[depth] + at * TALLY_FAN;
            int32_t child = -1;
#pragma GCC unroll 1 // so that it becomes vectors
            for (size_t i = 0; i < TALLY_FAN; i++)
                child += node[i] <= (int32_t)before;
            before -= (size_t)node[child];
            at = at * TALLY_FAN + (size_t)child;
        }
    }
    *spot = (struct spot){tally->bits[at], (uint32_t)at, (uint32_t)before};
}

SPECIALIZED size_t spot_rank(struct spot spot)
{
    return (size_t)spot.word * 64 + select_bit(spot.bits, spot.before);
}

#endif
