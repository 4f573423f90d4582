// A column of any layout, as a tree. A position in a node counts through all its chunks.
#ifndef CORE_TAKE_NODE_H
#define CORE_TAKE_NODE_H

#include "core/data/cell.h"
#include "core/data/chunks.h"

// A column, or a field within one. A list's chunk reaches a range of its child, which it gives as
// codes give their dictionary's.
struct node {
    const char *name;     // of the column that it is part of; fit for an error
    struct chunks chunks; // of its codes, if it has a codebook
    bool has_nulls;
    struct node *children;
    size_t child_count;
    struct codebook *codebook;
    // Its views are taken without their strings, and go on pointing into its chunks' buffers. Each
    // chunk's `child_start` is then the number that its first buffer has in the result.
    bool shares_strings;

    // From node_prepare.
    const uint32_t *directory; // the chunk that holds each multiple of 2^shift
    unsigned shift;
};

// The dictionaries of all a node's chunks, one after another.
struct codebook {
    struct node entries;
    bool has_several;

    // The result's one dictionary, once core/take/merge.h has made it. NULL stands for no change.
    size_t kept_count;
    const uint32_t *kept;  // the positions of its entries
    const uint32_t *codes; // for each of `entries`
};

// Once it has all its chunks. It prepares its children too, but not its codebook's entries.
bool node_prepare(struct node *node);

// Adds a chunk of null rows to a prepared node. It must then be prepared again.
bool node_add_nulls(struct node *node, size_t count);

// About as many as its buffers need, with its children's and with no bytes shared.
size_t node_bytes(const struct node *node, struct thread_pool *threads);

// That a take must copy.
static inline bool node_has_strings(const struct node *node)
{
    return node->chunks.type.layout == LAYOUT_OFFSET_BYTES ||
           (node->chunks.type.layout == LAYOUT_VIEWS && !node->shares_strings);
}

static inline size_t node_chunk_of(const struct node *node, size_t position)
{
    const uint32_t *starts = node->chunks.starts;
    const uint32_t *entry = &node->directory[position >> node->shift];
    size_t index = entry[0];
    if (__builtin_expect(position >= starts[index + 1], false))
        for (size_t count = entry[1] - index + 1; count > 1; count -= count / 2)
            index += starts[index + count / 2] <= position ? count / 2 : 0;
    return index;
}

static inline struct cell node_cell(const struct node *node, size_t position)
{
    size_t index = node_chunk_of(node, position);
    const struct chunk *chunk = &node->chunks.items[index];
    return (struct cell){chunk, chunk->skip + position - node->chunks.starts[index]};
}

static inline struct view view_shared(struct cell cell)
{
    struct view view = ((const struct view *)cell.chunk->values)[cell.at];
    view.buffer += (uint32_t)cell.chunk->child_start & -(uint32_t)(view.length > VIEW_INLINE_BYTES);
    return view;
}

#endif
