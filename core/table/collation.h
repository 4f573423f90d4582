// A collated column is replaced by a column of its sort keys, which either engine sorts by bytes.
#ifndef CORE_TABLE_COLLATION_H
#define CORE_TABLE_COLLATION_H

#include "core/data/query.h"
#include "core/engine/scheduler.h"

// Does so to each of the query's. A dictionary's entries are replaced when they are ranked.
bool collation_apply(const struct query *query, struct schedule *schedule, struct account *account);

// Nanoseconds of one core's time for that and for the dictionaries, roughly.
int64_t collation_estimate(const struct query *query);

#endif
