// Every column of a stream, through all its batches, found and left where it lies.
#ifndef API_ARROW_TABLE_H
#define API_ARROW_TABLE_H

#include "api/arrow/chunks.h"
#include "core/data/cell.h"

// A column, or a field within one. A position in it counts through all the batches.
// A list's chunk reaches a range of its child, which it gives as codes give their dictionary's.
struct node {
    struct text column; // the name of the one that it is part of
    struct flat field;
    struct chunks chunks; // of its codes, if it has a codebook
    bool has_nulls;
    size_t bytes; // about as many as its own buffers need, with no bytes shared
    struct node *children;
    size_t child_count;
    struct codebook *codebook;
};

// All the dictionaries that have one id.
struct codebook {
    int64_t id;
    bool ordered;
    struct node entries;
    struct edition edition;
    struct codebook *next; // which may use this one; never the reverse
    size_t place;          // in that list
    struct codebook *used; // itself, or the first with its id, as fields may share one

    // The reply's one dictionary, once api/arrow/merge.h has made it. NULL stands for no change.
    size_t kept_count;
    const uint32_t *kept;  // the positions of its entries
    const uint32_t *codes; // for each of `entries`
};

struct table {
    struct stream *stream;
    size_t length;
    struct node *columns;
    size_t column_count, node_count;
    struct codebook *codebooks, **codebooks_end, **by_id;
    size_t codebook_count;
};

// Reads the schema, and refuses a column that cannot be reordered.
bool table_open(struct table *table, struct stream *stream, const struct schema *schema);

// The memory that reading and reordering will probably need, by the metadata alone.
size_t table_survey(const struct table *table);

// `length` is the number of rows that the keys were found to have.
bool table_read(struct table *table, size_t length);

// Positions come in no order, so the search has no branch to mispredict.
static inline struct cell cell_at(const struct node *node, size_t position)
{
    const struct chunks *chunks = &node->chunks;
    size_t index = 0;
    for (size_t count = chunks->count; count > 1; count -= count / 2)
        index += chunks->starts[index + count / 2] <= position ? count / 2 : 0;
    return (struct cell){&chunks->items[index], position - chunks->starts[index]};
}

// How many buffers an array has, besides those that views point into.
static inline size_t node_buffer_count(const struct node *node)
{
    switch (node->chunks.type.layout) {
    case LAYOUT_NULL:
        return 0;
    case LAYOUT_STRUCT:
    case LAYOUT_FIXED_LIST:
        return 1;
    case LAYOUT_OFFSET_BYTES:
        return 3;
    default:
        return 2;
    }
}

#endif
