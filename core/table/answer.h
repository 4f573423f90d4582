// Turns a sorted table into its job's results.
#ifndef CORE_TABLE_ANSWER_H
#define CORE_TABLE_ANSWER_H

#include "core/table/runs.h"

bool answer_indices(const struct table *table);
bool answer_ranks(const struct table *table);

#endif
