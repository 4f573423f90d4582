// Copies a node's values, from chosen positions, into Arrow buffers, a grain at a time. Each value
// costs a cache miss, so all the art is in keeping many of those under way. The node's bytes may be
// exposed, so a gather that finds more or less than was measured reports a change.
#ifndef CORE_TAKE_GATHER_H
#define CORE_TAKE_GATHER_H

#include "core/base/numbers.h"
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

// Runs of neighbouring positions.
struct run_list {
    struct segments places; // in the result; with offsets
    const uint32_t *firsts; // NULL if there is no list
};

struct gather {
    const struct node *node;
    const uint32_t *positions; // NULL for items that have only `runs`
    size_t count;
    struct run_list runs;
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
    uint32_t *items;                 // their positions in the child; or each list's first,
    uint32_t *item_places;           // if they are to be taken as runs, which begin here
};

// Each takes a gather. A grain has a multiple of eight values, so that no two share a byte of bits.
grain_function gather_validity, gather_fixed;

// The first two add to `data_size`; the second counts each of the node's strings once, in order.
// Grains of the third must begin in order.
grain_function gather_measure_strings, gather_measure_all_strings, gather_strings;

// The first leaves a grain's size at the start of the next.
grain_function gather_measure_lists, gather_items;

// For those, if there are runs. The first returns how many bits are clear. The last is for strings
// with offsets, and does nothing but return false if the grain's must be read one by one.
size_t gather_bits_in_runs(const struct gather *gather, struct grain grain, size_t buffer);
void gather_values_in_runs(const struct gather *gather, struct grain grain);
bool gather_strings_in_runs(struct gather *gather, struct grain grain);

// Once for each grain of strings. False if it has no room, which is then noted as a change.
bool gather_claim_room(struct gather *gather, struct grain grain, size_t bytes, size_t *start);

enum { GATHER_WIDE_AHEAD = 8 }; // values or runs, each of several cache lines

// The processor's own prefetching takes over within a long one.
static inline void gather_prefetch(const char *bytes, size_t size)
{
    uintptr_t end = (uintptr_t)bytes + min_size(size, KIB);
    for (uintptr_t line = (uintptr_t)bytes / CACHE_LINE * CACHE_LINE; line < end;
         line += CACHE_LINE)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): no pointer may pass its array's end
        __builtin_prefetch((const char *)line, 0, 2);
}

// A change is the least telling of faults, as any other causes one.
static inline void gather_note_change(struct gather *gather)
{
    atomic_lower(&gather->fault, SEGMENTS_MAX_KEYS * FAULTS + FAULT_CHANGED);
}

static inline void gather_note_fault(struct gather *gather, size_t index, enum fault fault)
{
    atomic_lower(&gather->fault, (size_t)gather->positions[index] * FAULTS + fault);
}

#endif
