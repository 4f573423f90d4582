// Exact distances between keys that are numbers or times.
#ifndef CORE_OPERATIONS_DISTANCE_H
#define CORE_OPERATIONS_DISTANCE_H

#include "core/data/query.h"
#include "core/operations/interpolate.h"

struct distance {
    struct number whole; // of integers, unsigned
    // Of floats: the nearest, and the rest. These are too wide for a difference to overflow.
    long double rounded, error;
};

// `low` is no greater than `high`.
struct distance distance_between(const struct column *key, struct number low, struct number high);

// The greatest that such keys can have, and be within the tolerance.
struct distance distance_allowed(const struct column *key, struct tolerance tolerance);

bool distance_exceeds(const struct distance *a, const struct distance *b);

#endif
