// Makes one dictionary of those that a column's chunks have.
#ifndef CORE_TAKE_MERGE_H
#define CORE_TAKE_MERGE_H

#include "core/take/node.h"

// Equal entries become one, unless they are nested: narrow codes have little room, and pandas
// refuses categories that repeat.
bool merge_dictionaries(struct codebook *codebook, struct arena *arena,
                        struct thread_pool *threads);

// For ordered dictionaries, whose entries are prepared. Positions compare across the node's chunks
// only if each dictionary begins the longest, which all then use.
bool merge_ordered(struct node *node, struct thread_pool *threads);

#endif
