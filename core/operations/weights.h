// The weights of quantiles, which are a query's last column.
#ifndef CORE_OPERATIONS_WEIGHTS_H
#define CORE_OPERATIONS_WEIGHTS_H

#include "core/operations/operation.h"

operation_checker weights_check;

// For each place in the `order` of positions, the sum of the weights in its segment so far; or
// NULL. They are added one by one, as numpy adds them, so no engine or count of threads changes a
// sum.
double *weights_sum(const struct query *query, const struct segments *segments,
                    const uint32_t *order, struct schedule *schedule, struct account *account);

// The first of `count` places by which that fraction of their weight is reached, and some of it.
// It is `count` if they weigh nothing.
size_t weights_find(const double *sums, size_t count, double fraction);

#endif
