// Taken rows, as Arrow arrays that each own their memory.
#ifndef API_LIBRARY_EXPORT_H
#define API_LIBRARY_EXPORT_H

#include "api/library/runtime.h"
#include "api/library/table.h"
#include "core/take/take.h"

// Gives each of `parts`, which has no chunks yet, the rows of its node in the table. Whether or not
// it succeeds, they are then to be released.
bool export_rows(struct runtime *runtime, struct take *take, const struct given_table *table,
                 struct node *nodes, struct argsortd_chunked *parts, struct selection selection);

#endif
