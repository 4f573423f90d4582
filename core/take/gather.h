// One pass that copies a node's values, from chosen positions, into Arrow buffers. The node's bytes
// may be exposed, so a grain that finds more or less than was measured reports a change.
#ifndef CORE_TAKE_GATHER_H
#define CORE_TAKE_GATHER_H

#include "core/data/answer.h"
#include "core/take/node.h"

enum { BUFFER_VALIDITY, BUFFER_VALUES, BUFFER_DATA, MAX_BUFFERS };

enum fault { FAULT_DATA, FAULT_CODE, FAULT_NARROW_CODE, FAULT_CHANGED, FAULTS };

struct gather {
    const struct node *node;
    const uint32_t *positions;
    size_t count;
    size_t step; // values in a grain; a multiple of eight, so that none share a byte
    const struct answer *item_order; // if each of its lists is to be sorted

    size_t *starts; // of each grain's bytes or items, and the end of the last
    char *buffers[MAX_BUFFERS];
    uint32_t *items; // of lists: their positions in the child
    atomic_size_t null_count;
    atomic_size_t fault; // the first that a grain met: its position, and below that its kind
};

// Each takes a gather. The first two leave a grain's size at the start of the next.
grain_function gather_measure_strings, gather_measure_lists;
grain_function gather_validity, gather_values, gather_items;

// Whether its values point to bytes that must be copied too.
static inline bool node_has_strings(const struct node *node)
{
    enum layout layout = node->chunks.type.layout;
    return layout == LAYOUT_OFFSET_BYTES || layout == LAYOUT_VIEWS;
}

#endif
