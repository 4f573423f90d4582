// The columns of a caller's table that the options name, as a job's keys.
#ifndef API_LIBRARY_KEYS_H
#define API_LIBRARY_KEYS_H

#include "api/library/table.h"
#include "api/options/plan.h"

// Plans the job, and gives it its columns.
bool keys_plan_table(struct given_table *table, const struct planning *planning);

#endif
