// Sorts words that are spread evenly over their range, as those of a short stretch of most
// distributions are. One pass deals them into equal bins, which are the columns of a table. The
// network then sorts a column in each lane, and so needs no shuffles.
#ifndef CORE_CPU_BINS_H
#define CORE_CPU_BINS_H

#include "core/base/tuning.h"
#include "core/cpu/kernels/words.h"

enum {
    BINNED = TUNE_CPU_BINNED_BYTES / sizeof(word), // the most words
    DEPTH = 16,                                    // of a column
    ABREAST = 16,                                  // columns that are sorted together
    // An odd number of cache lines keeps the rows out of each other's cache sets.
    ROW = (BINNED / TUNE_CPU_BIN / ABREAST + 1) * ABREAST,
    SPILL_RATIO = 16, // of the words to those that may overflow their columns
};

enum spread { SPREAD_EVEN, SPREAD_UNEVEN, SPREAD_TIED };

struct bins {
    _Alignas(vector) word table[DEPTH * ROW];
    uint32_t cursors[ROW];
    uint16_t of_word[BINNED], starts[ROW];
    uint16_t spills[BINNED / SPILL_RATIO]; // positions of the words that overflowed
    size_t count, spill_count;
};

static inline bool is_about_half(size_t some, size_t all)
{
    return 8 * some > 3 * all && 8 * some < 5 * all;
}

// `median` is that of a sample, and stands for the others in whether they are tied.
static inline enum spread assign_bins(struct bins *bins, const word *words, size_t count,
                                      struct range range, word median)
{
    uint64_t margin = (range.high - range.low) / 5;
    if (median - range.low < margin || range.high - median < margin)
        return SPREAD_UNEVEN;
    unsigned shift = shift_to_fit(range, 16);
    size_t values = ((range.high - range.low) >> shift) + 1;
    if (values <= count / TUNE_CPU_BIN_TIES)
        return SPREAD_TIED;
    bins->count = divide_up(count, TUNE_CPU_BIN);
    uint16_t scale = (uint16_t)((bins->count << 16) / values), half = (uint16_t)(bins->count / 2);
    word low = (word)range.low, ties = 0;
    for (size_t i = 0; i < count; i++) {
        bins->of_word[i] =
            (uint16_t)((uint16_t)((words[i] - low) >> shift) * (uint32_t)scale >> 16);
        ties += words[i] == median;
    }
    if (ties > TUNE_CPU_BIN_TIES)
        return SPREAD_TIED;

    uint16_t lower = 0, central = 0;
    for (size_t i = 0; i < count; i++) {
        lower += bins->of_word[i] < half;
        central += (uint16_t)(bins->of_word[i] - half / 2) < half;
    }
    return is_about_half(lower, count) && is_about_half(central, count) ? SPREAD_EVEN
                                                                        : SPREAD_UNEVEN;
}

// Fails if too many overflow.
static inline bool deal(struct bins *bins, const word *restrict words, size_t count)
{
    size_t columns = round_up(bins->count, ABREAST), spills = 0;
    for (size_t row = 0; row < DEPTH; row++)
        memset(&bins->table[row * ROW], 0xff, columns * sizeof(word));
    for (uint32_t bin = 0; bin < columns; bin++)
        bins->cursors[bin] = bin;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        size_t bin = bins->of_word[i], place = bins->cursors[bin];
        bins->cursors[bin] = (uint32_t)place + ROW;
        if (__builtin_expect(place < (size_t)DEPTH * ROW, true))
            bins->table[place] = words[i];
        else if (spills < count / SPILL_RATIO)
            bins->spills[spills++] = (uint16_t)i;
        else
            return false;
    }
    bins->spill_count = spills;
    return true;
}

// Batcher's odd-even merge sort. The words are signed meanwhile, for AVX2's sake.
static inline void sort_columns(word *table)
{
    for (size_t column = 0; column < ABREAST; column++) {
        signed_word v[DEPTH];
        UNROLL for (size_t i = 0; i < DEPTH; i++) v[i] =
            (signed_word)(table[i * ROW + column] ^ TOP_BIT);
        UNROLL for (size_t level = 0; level < 4; level++)
        {
            UNROLL for (size_t stage = 0; stage < 4; stage++)
            {
                size_t run = (size_t)1 << level, step = run >> stage;
                UNROLL for (size_t i = 0; i < DEPTH; i++)
                {
                    if (step && (i & step) == (stage ? step : 0) && (i ^ (i + step)) < 2 * run) {
                        signed_word a = v[i], b = v[(i + step) % DEPTH];
                        v[i] = a < b ? a : b;
                        v[(i + step) % DEPTH] = a < b ? b : a;
                    }
                }
            }
        }
        UNROLL for (size_t i = 0; i < DEPTH; i++) table[i * ROW + column] = (word)v[i] ^ TOP_BIT;
    }
}

#define WITH_LOWER(bit, lane) ((lane) & (bit) ? LANES + (lane) - (bit) : (lane))
#define WITH_UPPER(bit, lane) ((lane) & (bit) ? LANES + (lane) : ((lane) + (bit)) % LANES)

// A step of a square's transposition: vectors trade the lanes that are `bit` apart.
#define TRADE_LANES(v, bit)                                                                        \
    UNROLL for (size_t i = 0, step = (bit) / (WORD_BITS / 32); i < WORD_LANES; i++)                \
    {                                                                                              \
        if (step && step < WORD_LANES && !(i & step)) {                                            \
            vector a = (v)[i], b = (v)[(i + step) % WORD_LANES];                                   \
            (v)[i] = __builtin_shufflevector(a, b, EACH_LANE(WITH_LOWER, (bit) % LANES));          \
            (v)[(i + step) % WORD_LANES] =                                                         \
                __builtin_shufflevector(a, b, EACH_LANE(WITH_UPPER, (bit) % LANES));               \
        }                                                                                          \
    }

// Copies a vector's worth of columns, whole. Each overwrites the padding of the one before.
IN_REGISTERS void copy_columns(const word *table, const uint16_t *starts, word *to)
{
    vector squares[DEPTH / WORD_LANES][WORD_LANES];
    UNROLL for (size_t square = 0; square < DEPTH / WORD_LANES; square++)
    {
        vector *v = squares[square];
        UNROLL for (size_t i = 0; i < WORD_LANES; i++) v[i] =
            *(const vector *)&table[(square * WORD_LANES + i) * ROW];
        TRADE_LANES(v, 1)
        TRADE_LANES(v, 2)
        TRADE_LANES(v, 4)
        TRADE_LANES(v, 8)
    }
    UNROLL for (size_t i = 0; i < WORD_LANES; i++)
    {
        word_vector *column = (word_vector *)(to + starts[i]);
        UNROLL for (size_t square = 0; square < DEPTH / WORD_LANES; square++) column[square] =
            (word_vector)squares[square][i];
    }
}

// Writes the sorted columns end to end, each with room for its spills.
static inline void collect(struct bins *bins, word *sorted)
{
    size_t at = 0;
    for (size_t first = 0; first < bins->count; first += ABREAST) {
        UNROLL for (size_t bin = first; bin < first + ABREAST; bin++)
        {
            bins->starts[bin] = (uint16_t)at;
            at += bins->cursors[bin] / ROW;
        }
        sort_columns(&bins->table[first]);
        for (size_t bin = first; bin < first + ABREAST; bin += WORD_LANES)
            copy_columns(&bins->table[bin], &bins->starts[bin], sorted);
    }
}

static inline void insert_spills(struct bins *bins, const word *words, word *sorted)
{
    for (size_t i = 0; i < bins->spill_count; i++)
        bins->cursors[bins->of_word[bins->spills[i]]] = DEPTH;
    for (size_t i = 0; i < bins->spill_count; i++) {
        size_t bin = bins->of_word[bins->spills[i]], place = bins->cursors[bin]++;
        word value = words[bins->spills[i]], *column = sorted + bins->starts[bin];
        for (; place > 0 && column[place - 1] > value; place--)
            column[place] = column[place - 1];
        column[place] = value;
    }
}

// If the words are spread evenly over `range`, within which they lie, writes the first `limit`
// keys. Out of line, so that the table is not in every frame of a recursion.
static __attribute__((noinline)) enum spread sort_by_bins(const struct key_code *code,
                                                          struct part part, struct range range,
                                                          word median, size_t limit, word *sorted)
{
    struct bins bins;
    _Alignas(vector) word ordered[BINNED + DEPTH];
    enum spread spread = assign_bins(&bins, part.words, part.count, range, median);
    if (spread != SPREAD_EVEN)
        return spread;
    if (!deal(&bins, part.words, part.count))
        return SPREAD_TIED;
    collect(&bins, ordered);
    insert_spills(&bins, part.words, ordered);
    decode(*code, ordered, limit, sorted);
    return SPREAD_EVEN;
}

#endif
