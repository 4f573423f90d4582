// A table part-way through its sort, on the host or on a device. core/table/rounds.c drives either
// by the same description: which bits of which columns make each round's word.
#ifndef CORE_ENGINE_SORTER_H
#define CORE_ENGINE_SORTER_H

#include "core/data/answer.h"
#include "core/engine/move.h"

// What one part of a column holds, over the rows that still tie. It may overstate.
struct column_stats {
    uint64_t low, high;   // of the values; low is the greater if there are none
    uint64_t ones, zeros; // the bits that are set in some value, and those that are clear in some
    uint32_t longest;     // string
    uint32_t flags;
};

enum { STATS_HAS_NULL = 1, STATS_ENDS_IN_ZERO = 2, STATS_HAS_FAULT = 4 };

#define STATS_EMPTY ((struct column_stats){.low = UINT64_MAX})

static inline struct column_stats stats_union(struct column_stats a, struct column_stats b)
{
    return (struct column_stats){
        a.low < b.low ? a.low : b.low,
        a.high > b.high ? a.high : b.high,
        a.ones | b.ones,
        a.zeros | b.zeros,
        a.longest > b.longest ? a.longest : b.longest,
        a.flags | b.flags,
    };
}

// Some bits of a part's code, which is `null_code`, or else (((value - low) >> shift) & mask) +
// bias.
struct bit_field {
    const struct column *column;
    uint64_t low, mask, null_code;
    unsigned part, shift, bias;
    unsigned from, bits; // the lowest that is taken, and how many
};

enum { ROUND_MAX_BITS = 64 };

// One stable sort of each run of rows that tie, by a word made of these fields, the highest first.
struct round {
    struct bit_field fields[ROUND_MAX_BITS];
    size_t field_count;
    unsigned bits;
    unsigned group_bits; // the highest, which partition the table
    size_t limit;        // of each segment; NO_LIMIT until the groups are known
    bool final;          // nothing will ask what ties after it
};

// The state of a sort, as the host holds it. Its segments are the query's, or the groups.
struct sort_state {
    size_t size;            // places; those beyond a limit may have been dropped
    uint32_t *order;        // for each place, the position in the input that sorts there so far
    uint8_t *heads;         // set at each place that does not tie with the one before
    uint8_t *segment_heads; // likewise, if there are groups
};

// The places at which ties begin, or groups.
struct heads {
    struct segments runs; // from each to the next
    uint32_t *positions;  // that sort there; or on the host, last in each, if the query keeps those
};

struct sorter;

// A device's method may fail with no error set. The host can then start afresh.
struct sorter_methods {
    bool (*measure)(struct sorter *sorter, const struct column *column, unsigned part,
                    struct column_stats *stats);
    bool (*sort)(struct sorter *sorter, const struct round *round);
    bool (*indices)(struct sorter *sorter, struct answer *answer);
    bool (*ranks)(struct sorter *sorter, struct answer *answer);
    // The query must have a rule for ties. Both arrays are private.
    bool (*heads)(struct sorter *sorter, bool of_groups, struct heads *heads);
    // For the host to go on from. Its arrays have room for every row.
    bool (*hand_over)(struct sorter *sorter, struct sort_state *state);
    // Returns the nanoseconds that it waited for its turns on a device.
    int64_t (*close)(struct sorter *sorter);
    // After `indices`. The host has none.
    void (*leave_residence)(struct sorter *sorter, struct residence *residence);
};

struct sorter {
    const struct sorter_methods *methods;
    size_t tied;   // rows that still tie with another, and are within reach of the limit
    unsigned room; // bits in the next round's word
};

// In bytes.
static inline unsigned word_size_for(unsigned bits)
{
    return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
}

#endif
