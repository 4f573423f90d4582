// Sorts words that carry no indices, and decodes them. Equal words cannot be told apart, so the
// method need not be stable.
#ifndef CORE_CPU_QUICKSORT_H
#define CORE_CPU_QUICKSORT_H

#include "core/base/machine.h"
#include "core/cpu/kernels/bins.h"
#include "core/cpu/kernels/leaf.h"
#include "core/cpu/kernels/partition.h"
#include "core/cpu/kernels/repeats.h"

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
    _Alignas(vector) uint32_t packed[TUNE_CPU_BARE_LEAF + STRIDE];
    struct part part = {words, NULL, 0, count};
    uint32_t mask = position_mask(part);
    bool unsure = pack_and_sort(part, (uint32_t)count, packed);
    for (size_t i = 0; i < count; i++)
        ordered[i] = words[packed[i] & mask];
    // Most ties are of equal words, and this is the quicker way to tell.
    if (unsure && !is_in_order((struct part){ordered, NULL, 0, count})) {
        sort_ties(words, packed, count, mask);
        for (size_t i = 0; i < count; i++)
            ordered[i] = words[packed[i] & mask];
    }
#endif
    decode(*code, ordered, limit, sorted);
}

static inline word median_of(const word three[3])
{
    word low = three[0] < three[1] ? three[0] : three[1], high = three[0] ^ three[1] ^ low;
    word capped = three[2] < high ? three[2] : high;
    return capped > low ? capped : low;
}

struct sample {
    word median, greatest;
};

// A median of medians, from positions that no caller can foresee and arrange its keys by.
static inline struct sample take_sample(const word *words, size_t count)
{
    enum { SAMPLE = 27 };
    word sample[SAMPLE], greatest = 0;
    uint64_t random = thread_random();
    size_t step = count / SAMPLE;
    for (size_t i = 0; i < SAMPLE; i++) {
        sample[i] = words[i * step + (((random >> i) & UINT32_MAX) * step >> 32)];
        greatest = sample[i] > greatest ? sample[i] : greatest;
    }
    for (size_t left = SAMPLE / 3; left > 0; left /= 3)
        for (size_t i = 0; i < left; i++)
            sample[i] = median_of(sample + 3 * i);
    return (struct sample){sample[0], greatest};
}

// A partition or two then finish them, for less than the network would take.
static inline bool has_few_values(const word *words, size_t count)
{
    enum { LOOK = 64 };
    return count >= TUNE_CPU_TIED_LEAF &&
           ties_with_last(words, count, LOOK) >= LOOK / TUNE_CPU_TIED_VALUES;
}

static void repeat(struct key_code code, uint64_t value, size_t count, void *sorted)
{
    word key;
    decode(code, &(word){(word)value}, 1, &key);
    for (size_t i = 0; i < count; i++)
        ((word *)sorted)[i] = key;
}

// If the words have few values, writes the first `limit` keys. Out of line, as the leaf is.
static __attribute__((noinline)) enum counting sort_by_counting(const struct key_code *code,
                                                                const word *words, size_t count,
                                                                size_t limit, word *sorted)
{
    struct repeats repeats;
    word values[MAX_VALUES];
    enum counting counting = count_repeats(&repeats, words, count);
    if (counting != COUNTING_DONE)
        return counting;
    sort_bare_leaf(&(struct key_code){0}, repeats.values, repeats.value_count, repeats.value_count,
                   values);
    for (size_t at = 0, i = 0; at < limit; i++) {
        size_t run = min_size(repeats.counts[find_slot(&repeats, values[i])], limit - at);
        repeat(*code, values[i], run, sorted + at);
        at += run;
    }
    return COUNTING_DONE;
}

// The words lie within `bounds`, which close in on any that are repeated.
static void quicksort(const struct key_code *code, word *words, size_t count, struct range bounds,
                      enum spread spread, enum counting counting, size_t limit, word *sorted)
{
    struct part part = {words, NULL, 0, count};
    limit = min_size(limit, count);
    if (limit == 0)
        return;
    if (bounds.low == bounds.high || is_in_order(part)) {
        decode(*code, words, limit, sorted);
        return;
    }
    if (count <= TUNE_CPU_BARE_LEAF && !has_few_values(words, count)) {
        sort_bare_leaf(code, words, count, limit, sorted);
        return;
    }
    if (counting == COUNTING_LATER && is_worth_counting(words, count))
        counting = sort_by_counting(code, words, count, limit, sorted);
    if (counting == COUNTING_DONE)
        return;
    struct sample sample = take_sample(words, count);
    if (count <= BINNED && spread != SPREAD_TIED) {
        if (bounds.low == 0 || bounds.high == (word)-1) // and so perhaps far from any word
            bounds = range_of(part);
        spread = sort_by_bins(code, part, bounds, sample.median, limit, sorted);
        if (spread == SPREAD_EVEN)
            return;
    }
    // A word that is much repeated would otherwise take all the others to its side.
    word pivot = sample.median - (sample.median == sample.greatest && sample.median > bounds.low);
    size_t lows = partition(words, count, pivot);
    quicksort(code, words, lows, (struct range){bounds.low, pivot}, spread, counting, limit,
              sorted);
    if (limit > lows)
        quicksort(code, words + lows, count - lows, (struct range){pivot + 1, bounds.high}, spread,
                  counting, limit - lows, sorted + lows);
}

static void sort_words(struct key_code code, struct part part, size_t limit, void *sorted)
{
    quicksort(&code, part.words, part.count, (struct range){0, (word)-1}, SPREAD_UNEVEN,
              COUNTING_LATER, limit, sorted);
}

#endif
