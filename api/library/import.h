// Arrow C data, described as nodes and left where it lies. The interface gives no buffer's size, so
// the caller's lengths and offsets are trusted as far as that goes.
#ifndef API_LIBRARY_IMPORT_H
#define API_LIBRARY_IMPORT_H

#include "api/library/argsortd.h"
#include "core/take/node.h"

// A call that fails has set the error of the arena's account.
struct import {
    struct arena *arena;
    struct thread_pool *threads;
    const char *name;  // of the column, fit for an error
    bool names_fields; // as those of record batches are the columns
};

bool import_name(struct import *import, const char *name);

// The name of a type within it that no node can stand for, or NULL.
const char *import_obstacle(const struct ArrowSchema *schema);

// Gives the node its type and children, and no chunks. The schema must have no obstacle.
bool import_open(const struct import *import, struct node *node, const struct ArrowSchema *schema);

// Adds `length` of the array's elements, from `first`.
bool import_add(const struct import *import, struct node *node, const struct ArrowArray *array,
                size_t first, size_t length);

// Once it has them all. It fails if ordered dictionaries disagree.
bool import_finish(const struct import *import, struct node *node,
                   const struct ArrowSchema *schema);

// Where a list's items begin in the child array. `index` may be the array's length.
size_t import_list_start(struct type type, const struct ArrowArray *array, size_t index);

static inline bool import_is_null(const struct ArrowArray *array, size_t index)
{
    return array->null_count && array->buffers[0] &&
           !bit_at(array->buffers[0], (size_t)array->offset + index);
}

#endif
