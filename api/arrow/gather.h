// Copies chosen values of a node into new Arrow buffers, in parallel. They are measured first, so
// that a reply too large to hold is refused before any of it is written.
#ifndef API_ARROW_GATHER_H
#define API_ARROW_GATHER_H

#include "api/arrow/table.h"

enum { BUFFER_VALIDITY, BUFFER_VALUES, BUFFER_DATA, MAX_BUFFERS };

// One array of the reply.
struct gather {
    const struct node *node;
    const uint32_t *positions; // in the node; NULL for all, in order
    size_t count;
    const struct answer *item_order; // if each of its lists is to be sorted

    size_t buffer_count, sizes[MAX_BUFFERS]; // known once it is measured
    char *buffers[MAX_BUFFERS];              // given before it is filled
    atomic_size_t null_count;                // known after that
    struct gather *next;

    size_t step;         // values in a grain
    size_t *starts;      // of each grain's bytes or items, and the end of the last
    uint32_t *items;     // of lists: their positions in the child,
    void *offsets;       // and where each list begins among those
    atomic_size_t fault; // the first that a grain met: its position, and below that its kind
};

// In the order that a batch has them.
struct gathers {
    struct gather *first, *last;
    size_t count;
};

// Adds the node's array, and then those within it.
bool gather_measure(struct gathers *gathers, const struct node *node, const uint32_t *positions,
                    size_t count, const struct answer *item_order);

// Writes every byte of its buffers.
bool gather_fill(struct gather *gather);

#endif
