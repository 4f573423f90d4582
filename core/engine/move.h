// Taking the rows of one flat array, as a device is asked to.
#ifndef CORE_ENGINE_MOVE_H
#define CORE_ENGINE_MOVE_H

#include "core/data/column.h"

// The longest value or string that one of a device's threads will copy.
enum { MOVE_MAX_WIDTH = 4096 };

// The result's buffers are as Arrow has them, and are written whole.
struct move {
    struct column column; // of bits, of a fixed width or of strings; with no dictionary
    size_t length;
    size_t first_row, rows; // its range of the positions
    char *validity;         // NULL if nothing is null
    char *values, *data;
    size_t values_size, data_size; // the last is exact, and fits 32 bits
    bool is_done;                  // or else its buffers may hold anything
};

// Several, all by the same positions.
struct moves {
    struct move *all;
    size_t count;
    const uint32_t *positions; // private, and within the arrays
    size_t rows;
    struct text source; // a block that most of the columns' buffers lie in, if there is one
};

#endif
