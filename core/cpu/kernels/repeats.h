// Counts words that have few values in a hash table, so that only one of each need be sorted.
#ifndef CORE_CPU_REPEATS_H
#define CORE_CPU_REPEATS_H

#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/cpu/kernels/words.h"

// Partitions cost less as vectors widen, and counting does not.
enum {
    MIN_VALUES = 2 << WORD_LANES / 2,
    MAX_VALUES = TUNE_CPU_BARE_LEAF,
    REPEATS = TUNE_CPU_REPEATS * WORD_LANES, // the fewest words for each value
    SLOTS_A_VALUE = 8, // at least, as each word that is not in its first slot is a missed branch
};

// Whether the words were counted, or else whether parts of them may be.
enum counting { COUNTING_DONE, COUNTING_LATER, COUNTING_NEVER };

struct repeats {
    word words[MAX_VALUES * SLOTS_A_VALUE];
    uint32_t counts[MAX_VALUES * SLOTS_A_VALUE]; // 0 in a free slot
    word values[MAX_VALUES];
    size_t value_count;
    uint64_t multiplier; // drawn afresh, so that no choice of keys can crowd the slots
    unsigned bits;       // of a slot's number
};

// Among the first `look` words.
static inline size_t ties_with_last(const word *words, size_t count, size_t look)
{
    word last = words[count - 1], ties = 0;
    for (size_t i = 0; i < look; i++)
        ties += words[i] == last;
    return ties;
}

// Guesses at the number of values from the last word's ties.
static inline bool is_worth_counting(const word *words, size_t count)
{
    if (count < TUNE_CPU_COUNTED)
        return false;
    size_t look = min_size(count / REPEATS, MAX_VALUES);
    size_t ties = ties_with_last(words, count, look);
    return ties && look / ties >= MIN_VALUES;
}

static inline size_t first_slot(uint64_t multiplier, unsigned bits, word value)
{
    return value * multiplier >> (64 - bits);
}

// The one that has the word, or else a free one.
static inline size_t find_slot(const struct repeats *repeats, word value)
{
    size_t slot = first_slot(repeats->multiplier, repeats->bits, value);
    while (repeats->counts[slot] && repeats->words[slot] != value)
        slot = (slot + 1) & (((size_t)1 << repeats->bits) - 1);
    return slot;
}

// Of all the words, if the first `read` have that many. Their ties tell, and it errs low.
static inline size_t estimate_values(size_t read, size_t values)
{
    return max_size(values, values * read / (2 * (read - values) + 8));
}

static inline enum counting count_repeats(struct repeats *repeats, const word *words, size_t count)
{
    size_t most = min_size(count / REPEATS, MAX_VALUES);
    unsigned bits = repeats->bits = bit_width(most * SLOTS_A_VALUE - 1);
    uint64_t multiplier = repeats->multiplier = thread_random() | 1;
    // Only the first word will match a free slot, and that one is then its own.
    for (size_t slot = 0; slot < (size_t)1 << bits; slot++) {
        repeats->words[slot] = words[0];
        repeats->counts[slot] = 0;
    }
    repeats->values[0] = words[0];
    repeats->value_count = 1;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        word value = words[i];
        size_t slot = first_slot(multiplier, bits, value);
        if (__builtin_expect(repeats->words[slot] != value, false)) {
            slot = find_slot(repeats, value);
            if (!repeats->counts[slot]) {
                size_t found = repeats->value_count,
                       all = found % 32 ? found : estimate_values(i, found);
                if (all >= most)
                    return count / all > REPEATS ? COUNTING_LATER : COUNTING_NEVER;
                repeats->words[slot] = repeats->values[repeats->value_count++] = value;
            }
        }
        repeats->counts[slot]++;
    }
    return COUNTING_DONE;
}

#endif
