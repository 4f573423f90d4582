// The stable order of a part that the network can sort whole.
#ifndef CORE_CPU_LEAF_H
#define CORE_CPU_LEAF_H

#include "core/base/tuning.h"
#include "core/cpu/kernels/words.h"

static void sort_few(struct part part, size_t limit, uint32_t *sorted)
{
    const word *words = part.words;
    for (size_t i = 0; i < part.count; i++) {
        size_t place = 0;
        for (size_t j = 0; j < part.count; j++)
            place += j < i ? words[j] <= words[i] : words[j] < words[i];
        if (place < limit)
            sorted[place] = index_at(part, i);
    }
}

static void sort_leaf(struct part part, size_t limit, uint32_t *restrict sorted);

// Reorders packed values that tie in all but their positions, by their whole words.
static void sort_tie(const word *words, uint32_t *tie, size_t count, uint32_t mask)
{
    if (count <= TUNE_CPU_SHORT_TIE) {
        for (size_t i = 1; i < count; i++) {
            uint32_t value = tie[i];
            size_t j = i;
            for (; j > 0 && words[tie[j - 1] & mask] > words[value & mask]; j--)
                tie[j] = tie[j - 1];
            tie[j] = value;
        }
        return;
    }
    word tied[TUNE_CPU_LEAF];
    uint32_t values[TUNE_CPU_LEAF];
    for (size_t i = 0; i < count; i++) {
        values[i] = tie[i];
        tied[i] = words[tie[i] & mask];
    }
    sort_leaf((struct part){tied, values, 0, count}, count, tie);
}

// `packed` is readable for STRIDE values past its end.
static inline void sort_ties(const word *words, uint32_t *packed, size_t count, uint32_t mask)
{
    for (size_t i = 0; i + 1 < count;) {
        size_t stop = min_size(i + STRIDE, count - 1);
        uint32_t any = 0;
#pragma GCC unroll 1
        for (uint32_t j = 0; j < STRIDE; j++)
            any |= ((packed[i + j] ^ packed[i + j + 1]) <= mask) & (j < (uint32_t)(stop - i));
        for (i = any ? i : stop; i < stop;) {
            size_t first = i++;
            bool disordered = false;
            for (; i < count && (packed[i] ^ packed[first]) <= mask; i++)
                disordered |= words[packed[i - 1] & mask] > words[packed[i] & mask];
            if (disordered)
                sort_tie(words, packed + first, i - first, mask);
        }
    }
}

static inline uint32_t position_mask(struct part part)
{
    return (1U << bit_width(part.count - 1)) - 1;
}

// Packs each word's highest varying bits above its position, in 32 bits, and sorts those. No two
// values are equal, so any sort of them is stable. Returns whether bits were left out, so that keys
// which agree in the rest need a second look.
IN_REGISTERS bool pack_and_sort(struct part part, uint32_t reach, uint32_t *restrict packed)
{
    const word *words = part.words;
    struct range range = range_within(part, reach);
    unsigned position_bits = bit_width(part.count - 1);
    unsigned shift = shift_to_fit(range, 32 - position_bits);
    uint32_t count = (uint32_t)part.count;
    word low = (word)range.low;

    size_t length = network_length(reach);
    for (size_t i = (size_t)reach / LANES * LANES; i < length + STRIDE; i += LANES)
        *(vector *)&packed[i] = ~(vector){0};
    for (uint32_t i = 0; i < reach; i++)
        packed[i] =
            (uint32_t)((words[i] - low) >> shift) << position_bits | i | -(uint32_t)(i >= count);
    if (range.low != range.high)
        network_sort(packed, length);
    return shift > 0;
}

IN_REGISTERS void sort_packed(struct part part, uint32_t reach, size_t limit,
                              uint32_t *restrict sorted)
{
    _Alignas(vector) uint32_t packed[TUNE_CPU_LEAF + STRIDE];
    uint32_t mask = position_mask(part);
    if (pack_and_sort(part, reach, packed))
        sort_ties(part.words, packed, part.count, mask);
    for (size_t i = 0; i < limit; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): limit <= count
        sorted[i] = index_at(part, packed[i] & mask);
}

static void sort_leaf(struct part part, size_t limit, uint32_t *restrict sorted)
{
    sort_packed(part, (uint32_t)part.count, limit, sorted);
}

// A constant reach turns the loops into straight code. TUNE_CPU_SHORT_SEGMENT words must be
// readable.
IN_REGISTERS void sort_short(struct part part, size_t limit, uint32_t *sorted)
{
    if (part.count <= TUNE_CPU_SHORT_SEGMENT / 2)
        sort_packed(part, TUNE_CPU_SHORT_SEGMENT / 2, limit, sorted);
    else
        sort_packed(part, TUNE_CPU_SHORT_SEGMENT, limit, sorted);
}

#endif
