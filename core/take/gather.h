// Copies a node's values, from chosen positions, into Arrow buffers, a grain at a time. Each value
// costs a cache miss, so all the art is in keeping many of those under way. The node's bytes may be
// exposed, so a gather that finds more or less than was measured reports a change.
#ifndef CORE_TAKE_GATHER_H
#define CORE_TAKE_GATHER_H

#include "core/base/tuning.h"
#include "core/data/answer.h"
#include "core/take/node.h"

enum { BUFFER_VALIDITY, BUFFER_VALUES, BUFFER_DATA, MAX_BUFFERS };

enum fault { FAULT_DATA, FAULT_CODE, FAULT_NARROW_CODE, FAULT_CHANGED, FAULTS };

// A string that a grain has found, and has yet to copy.
struct found_string {
    const char *bytes;
    uint32_t length, index;
};

struct gather {
    const struct node *node;
    const uint32_t *positions;
    size_t count;
    char *buffers[MAX_BUFFERS];
    atomic_size_t null_count;
    atomic_size_t fault; // the first that a grain met: its position, and below that its kind

    // Of strings.
    atomic_size_t data_size;
    struct found_string *found; // for each slot,
    size_t found_room;          // as many as a grain can have
    atomic_size_t turn;         // the grain that may next claim room for its bytes,
    size_t claimed;             // after so many

    // Of lists.
    const struct answer *item_order; // if each is to be sorted
    size_t *starts;                  // of each grain's items, and the end of the last
    uint32_t *items;                 // their positions in the child
};

// Each takes a gather. A grain has a multiple of eight values, so that no two share a byte of bits.
grain_function gather_validity, gather_fixed;

// The first two add to `data_size`; the second counts each of the node's strings once, in order.
// Grains of the third must begin in order.
grain_function gather_measure_strings, gather_measure_all_strings, gather_strings;

// The first leaves a grain's size at the start of the next.
grain_function gather_measure_lists, gather_items;

// A change is the least telling of faults, as any other causes one.
static inline void gather_note_change(struct gather *gather)
{
    note_failure(&gather->fault, SEGMENTS_MAX_KEYS * FAULTS + FAULT_CHANGED);
}

static inline void gather_note_fault(struct gather *gather, size_t index, enum fault fault)
{
    note_failure(&gather->fault, (size_t)gather->positions[index] * FAULTS + fault);
}

#endif
