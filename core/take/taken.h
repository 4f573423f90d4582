// The arrays that a take makes.
#ifndef CORE_TAKE_TAKEN_H
#define CORE_TAKE_TAKEN_H

#include "core/engine/scheduler.h"
#include "core/take/gather.h"

// Positions in nodes of one length. Any number of columns may be taken by them.
struct selection {
    const uint32_t *positions; // private
    size_t count;
    bool has_each_once;   // as a whole sort does; if that is untrue, filling may report a change
    struct run_list runs; // instead of positions, for the items of long lists
};

// One array of the result.
struct taken {
    const struct node *node;
    size_t count;
    size_t buffer_count, sizes[MAX_BUFFERS]; // known once it is measured
    char *buffers[MAX_BUFFERS];              // given before it is filled
    size_t null_count;                       // known after that
    struct taken *next;
    void *owner; // for whoever gives it its buffers
    struct gather gather;
    bool is_filled; // by a device
};

// Once it is measured; its validity is not counted.
static inline size_t taken_bytes(const struct taken *taken)
{
    return taken->sizes[BUFFER_VALUES] + taken->sizes[BUFFER_DATA];
}

// It starts zeroed but for its first four members.
struct take {
    const struct schedule *schedule;
    struct arena *arena;
    struct text source;         // a block that most of the nodes' buffers lie in, if there is one
    struct selection rows;      // the table's; arrays taken by a range of these may go to a device
    struct taken *first, *last; // each array, followed by those within it
    size_t count;
};

#endif
