// Nulls, strings, several keys, groups and ranks, all reduced to the engines' one primitive.
// The table is sorted by its first column; the runs of rows that tie become the rows of a sort by
// the next column, and so on. A string column takes a round for each seven bytes that matter.
#ifndef CORE_TABLE_TABLE_H
#define CORE_TABLE_TABLE_H

#include "core/scheduler.h"

// Its order, a mark for ties, and a round's positions and results; the round's words come on top.
enum { TABLE_BYTES_A_ROW = 3 * sizeof(uint32_t) + 1 };

bool table_run(struct scheduler *scheduler, struct job *job);

// Nanoseconds of one core's time, roughly.
int64_t table_estimate(const struct job *job);

#endif
