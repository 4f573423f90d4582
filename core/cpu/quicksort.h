// Sorts words that carry no indices, and decodes them. Equal words cannot be told apart, so the
// method need not be stable.
#ifndef CORE_CPU_QUICKSORT_H
#define CORE_CPU_QUICKSORT_H

#include "core/base/machine.h"
#include "core/cpu/leaf.h"
#include "core/cpu/partition.h"

// Out of line, so that its arrays are not in every frame of the recursion.
static __attribute__((noinline)) void sort_bare_leaf(const struct key_code *code, word *words,
                                                     size_t count, size_t limit, word *sorted)
{
    _Alignas(vector) word ordered[TUNE_CPU_BARE_LEAF];
#if WORD_BITS == 32
    size_t length = network_length(count);
    for (size_t i = count / LANES * LANES; i < length; i += LANES)
        *(vector *)&ordered[i] = ~(vector){0};
    memcpy(ordered, words, count * sizeof(word));
    network_sort(ordered, length);
#else
    // The network compares 32 bits, so wider words are packed with their positions after all.
    uint32_t order[TUNE_CPU_BARE_LEAF];
    sort_leaf((struct part){words, NULL, 0, count}, limit, order);
    for (size_t i = 0; i < limit; i++)
        ordered[i] = words[order[i]];
#endif
    decode(*code, ordered, limit, sorted);
}

static inline word median_of(const word three[3])
{
    word low = three[0] < three[1] ? three[0] : three[1], high = three[0] ^ three[1] ^ low;
    word capped = three[2] < high ? three[2] : high;
    return capped > low ? capped : low;
}

// A median of medians, from positions that no caller can foresee and arrange its keys by.
static inline word choose_pivot(const word *words, size_t count)
{
    enum { SAMPLE = 27 };
    word sample[SAMPLE];
    uint64_t random = thread_random();
    size_t step = count / SAMPLE;
    for (size_t i = 0; i < SAMPLE; i++)
        sample[i] = words[i * step + (((random >> i) & UINT32_MAX) * step >> 32)];
    for (size_t left = SAMPLE / 3; left > 0; left /= 3)
        for (size_t i = 0; i < left; i++)
            sample[i] = median_of(sample + 3 * i);
    return sample[0];
}

// The words lie within `bounds`, which close in on any that are repeated.
static void quicksort(const struct key_code *code, word *words, word *spare, size_t count,
                      struct range bounds, size_t limit, word *sorted)
{
    limit = min_size(limit, count);
    if (limit == 0)
        return;
    if (bounds.low == bounds.high || is_in_order((struct part){words, NULL, 0, count})) {
        decode(*code, words, limit, sorted);
        return;
    }
    if (count <= TUNE_CPU_BARE_LEAF) {
        sort_bare_leaf(code, words, count, limit, sorted);
        return;
    }
    word pivot = choose_pivot(words, count);
    pivot -= pivot == bounds.high;
    size_t lows = partition(words, count, pivot, spare);
    quicksort(code, spare, words, lows, (struct range){bounds.low, pivot}, limit, sorted);
    if (limit > lows)
        quicksort(code, spare + lows, words + lows, count - lows,
                  (struct range){pivot + 1, bounds.high}, limit - lows, sorted + lows);
}

static void sort_words(struct key_code code, struct part part, void *spare, size_t limit,
                       void *sorted)
{
    quicksort(&code, part.words, spare, part.count, (struct range){0, (word)-1}, limit, sorted);
}

static void repeat(struct key_code code, uint64_t value, size_t count, void *sorted)
{
    word key;
    decode(code, &(word){(word)value}, 1, &key);
    for (size_t i = 0; i < count; i++)
        ((word *)sorted)[i] = key;
}

#endif
