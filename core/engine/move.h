// Taking the rows of one flat array, as a device is asked to.
#ifndef CORE_ENGINE_MOVE_H
#define CORE_ENGINE_MOVE_H

#include "core/data/query.h"

// The longest value or string that one of a device's threads will copy.
enum { MOVE_MAX_WIDTH = 4096 };

// What a device keeps of a table that it has sorted, so that a take of its rows need not send that
// again. Whoever asked for it releases the memory.
struct residence {
    const struct answer *answer; // that it is wanted for; a job may sort other things on the way
    struct buffer *memory;       // a list; NULL if nothing was kept
    size_t losses;               // of the device, by then
    uint64_t positions;          // this and the last are the device's addresses
    const struct column *columns;
    size_t column_count;
    uint64_t addresses[QUERY_MAX_COLUMNS + 1]; // 0 for a column that it never read
};

// The result's buffers are as Arrow has them, and are written whole.
struct move {
    struct column column; // of bits, of a fixed width or of strings; with no dictionary
    uint64_t resident;    // its address, if the residence has it
    size_t length;
    size_t first_row, rows; // its range of the positions
    char *validity;         // NULL if nothing is null
    char *values, *data;
    size_t values_size, data_size; // the last is exact, and fits 32 bits
    bool shares_strings;           // only views move, as core/take/node.h describes
    void *owner;                   // the caller's
    bool is_done;                  // or else its buffers may hold anything
};

// Several, all by the same positions.
struct moves {
    struct move *all;
    size_t count;
    const uint32_t *positions; // private, and within the arrays
    size_t rows;
    struct text source; // a block that most of the columns' buffers lie in, if there is one
    struct residence *residence; // that has the positions, and whose memory is taken over; or NULL
    bool stays_in_cache;         // the CPU would find nearly every value there
};

#endif
