// Reads a key column as what is sorted.
#ifndef CORE_DATA_PARTS_H
#define CORE_DATA_PARTS_H

#include "core/data/column.h"

// A value sorts as a series of 64-bit parts: one for a number; a carry and then each limb for a
// wide integer; for a string, each eight bytes, padded with zeros, and then its length.
enum { PART_LENGTH = INT32_MAX };

enum { COLUMN_BLOCK = 256 };

// Parts of up to COLUMN_BLOCK values. shaders/table/column.glsl reads them likewise.
struct parts {
    uint64_t values[COLUMN_BLOCK];
    bool nulls[COLUMN_BLOCK];
    struct text strings[COLUMN_BLOCK]; // of a column that has them; a null's is empty
    size_t fault;                      // the first position that points nowhere, or SIZE_MAX
};

// Reads the values at `positions`, or if that is NULL, from `first` on.
void column_read(const struct column *column, unsigned part, const uint32_t *positions,
                 size_t first, size_t count, struct parts *parts);

#endif
