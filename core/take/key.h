// Makes a key of Arrow data, whichever importer has described it.
#ifndef CORE_TAKE_KEY_H
#define CORE_TAKE_KEY_H

#include "core/take/node.h"

// What the schema says of a key, beyond its layout.
struct key_meaning {
    struct unit unit;
    bool ordered; // of its dictionary
};

// The node has all its chunks, and no children. The column keeps its order, and does not refer to
// the node. `string_bytes` is what its strings or its dictionary's add up to.
bool node_make_key(struct node *node, struct key_meaning meaning, struct thread_pool *threads,
                   struct column *column, size_t *string_bytes);

#endif
