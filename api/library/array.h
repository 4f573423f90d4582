// A caller's rows of numbers, as a job's keys.
#ifndef API_LIBRARY_ARRAY_H
#define API_LIBRARY_ARRAY_H

#include "api/library/argsortd.h"
#include "api/options/plan.h"

// Plans the job, and gives it its one column.
bool array_plan(const struct argsortd_array *given, const struct planning *planning);

#endif
