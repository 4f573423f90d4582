// Taken rows, as Arrow arrays that each own their memory.
#ifndef API_LIBRARY_EXPORT_H
#define API_LIBRARY_EXPORT_H

#include "api/library/argsortd.h"
#include "api/library/runtime.h"
#include "core/take/take.h"

// Gives each of `parts`, which has no chunks yet, the rows of its node. Whether or not it succeeds,
// they are then to be released.
bool export_rows(struct runtime *runtime, struct take *take, const struct node *nodes,
                 struct argsortd_chunked *parts, size_t part_count, struct selection selection);

void export_release(struct argsortd_chunked *part);

#endif
