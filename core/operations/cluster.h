// Deals a table's rows into blocks that each cover a small range of every key.
#ifndef CORE_OPERATIONS_CLUSTER_H
#define CORE_OPERATIONS_CLUSTER_H

#include "core/engine/scheduler.h"

// The answer has the positions of a prepared table in sorted order, in private memory, and `groups`
// divide them. They become those of the blocks, and may move.
bool cluster_rows(const struct query *query, struct segments groups, struct schedule *schedule,
                  struct account *account, struct answer *answer);

#endif
