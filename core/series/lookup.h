// Finds words among sorted ones, by a tree whose nodes are cache lines. Each level has every eighth
// word of the one below, so a search of ten million words misses the cache about twice.
#ifndef CORE_SERIES_LOOKUP_H
#define CORE_SERIES_LOOKUP_H

#include "core/series/series.h"

enum { LOOKUP_FAN_BITS = 3, LOOKUP_MAX_DEPTH = 32 / LOOKUP_FAN_BITS + 1 };

struct lookup {
    uint64_t *levels[LOOKUP_MAX_DEPTH]; // the first is the words
    unsigned depth;
    bool has_one_segment;
    uint64_t *top; // then the last level is long, and this is it as a binary tree
    unsigned top_depth;
};

// Sorts the series' words, which must be private, and its positions if they were wanted.
bool lookup_open(struct lookup *lookup, struct series *series);

// Up to COLUMN_BLOCK words, each with the places at which its segment begins and ends.
struct probes {
    size_t count;
    const uint64_t *words;
    uint32_t begins[COLUMN_BLOCK], ends[COLUMN_BLOCK];
};

// For each, the place of its segment's first word that is not less; or that is greater.
void lookup_find(const struct lookup *lookup, const struct probes *probes, bool passes_ties,
                 uint32_t places[COLUMN_BLOCK]);

#endif
