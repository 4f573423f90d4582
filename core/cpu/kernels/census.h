// A word gives back its key's bits, unless the key is a float's zero or NaN. Those that are alike
// share a word, so they end up side by side. Keys that were sorted without their indices are put
// right by copying the segment's zeros and NaNs over those two runs, in input order.
#ifndef CORE_CPU_CENSUS_H
#define CORE_CPU_CENSUS_H

#include "core/base/numbers.h"
#include "core/data/keys.h"

// Of some of a segment's keys. `negatives` leaves out zeros and NaNs.
struct census {
    uint32_t negatives, zeros, negative_zeros, nans;
};

struct places {
    size_t first, count;
};

struct alike_places {
    struct places zeros, nans;
};

static inline struct census census_sum(struct census a, struct census b)
{
    return (struct census){a.negatives + b.negatives, a.zeros + b.zeros,
                           a.negative_zeros + b.negative_zeros, a.nans + b.nans};
}

static inline bool census_needs_restoring(struct census census)
{
    return census.negative_zeros || census.nans;
}

static inline struct places places_within(size_t first, size_t end, size_t limit)
{
    first = min_size(first, limit);
    return (struct places){first, min_size(max_size(first, end), limit) - first};
}

// Where the zeros and NaNs go that `through` counts and `before` does not, in a segment of `count`
// keys. The places are below `limit`, even if the keys changed while they were being counted.
static inline struct alike_places alike_places(struct key_code code, struct census whole,
                                               struct census before, struct census through,
                                               size_t count, size_t limit)
{
    bool descending = code.flip != 0, nan_first = code.nan == 0;
    size_t positives = count - whole.negatives - whole.zeros - whole.nans;
    size_t zeros = (descending ? positives : whole.negatives) + (nan_first ? whole.nans : 0);
    size_t nans = nan_first ? 0 : count - whole.nans;
    return (struct alike_places){
        places_within(zeros + before.zeros, zeros + through.zeros,
                      whole.negative_zeros ? limit : 0),
        places_within(nans + before.nans, nans + through.nans, limit),
    };
}

#endif
