// Finds the few rows of a long table that can sort to some wanted places, so that only they need be
// sorted. A sample bounds the first key's first part around each place, and one pass sorts the rows
// into bands: those within a pair of bounds are kept, and the rest only counted.
#ifndef CORE_TABLE_SAMPLE_SELECT_H
#define CORE_TABLE_SAMPLE_SELECT_H

#include "core/engine/scheduler.h"

enum { SELECTION_MAX_WINDOWS = 7, SELECTION_BANDS = 16 };

// Wanted places, as fractions of the rows.
struct window {
    double from, to;
};

struct selection {
    uint32_t *order;               // of the kept rows; NULL if selecting would not pay
    size_t sizes[SELECTION_BANDS]; // the odd bands are kept
    size_t missing;                // keys that are NaN or null, if those were left out
};

// The windows rise. If `of_present`, they are fractions of the keys that are neither NaN nor null,
// which must sort first. No place beyond the query's page is sorted.
bool sample_select(struct selection *selection, const struct query *query,
                   struct schedule *schedule, struct account *account, const struct window *windows,
                   size_t count, bool of_present);

// Nanoseconds of one core's time, roughly.
int64_t selection_estimate(const struct query *query);

// Where in the selection's order a place of the whole table is; SIZE_MAX if the sample missed it.
size_t selection_find(const struct selection *selection, size_t place);

#endif
