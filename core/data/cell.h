// Reads one value of a chunk. Its bytes may be exposed, so each function loads an offset, a view or
// a code once, and returns false if that points nowhere.
#ifndef CORE_DATA_CELL_H
#define CORE_DATA_CELL_H

#include "core/data/column.h"

struct cell {
    const struct chunk *chunk;
    size_t at; // counts the chunk's `skip` too
};

static inline bool cell_is_valid(struct cell cell)
{
    return !cell.chunk->validity || bit_at(cell.chunk->validity, cell.at);
}

// The compiler may not read again what has been checked.
static inline uint64_t load_once(const char *values, size_t width, size_t index)
{
    uint64_t bits = key_load(values, (unsigned)width, index);
    __asm__("" : "+r"(bits));
    return bits;
}

struct extent {
    size_t start, length;
};

// Between two offsets of this width, into something of `size`.
static inline bool cell_extent(struct cell cell, size_t width, size_t size, struct extent *extent)
{
    size_t start = load_once(cell.chunk->values, width, cell.at);
    size_t end = load_once(cell.chunk->values, width, cell.at + 1);
    *extent = (struct extent){start, end - start};
    return start <= end && end <= size;
}

static inline bool cell_view(struct cell cell, struct text *string)
{
    const char *view = cell.chunk->values + cell.at * sizeof(struct view);
    size_t length = load_once(view, 4, 0), buffer = load_once(view, 4, 2);
    size_t offset = load_once(view, 4, 3);
    if (length <= VIEW_INLINE_BYTES)
        *string = (struct text){view + sizeof(uint32_t), length};
    else if (buffer < cell.chunk->data_count && offset + length <= cell.chunk->data[buffer].length)
        *string = (struct text){cell.chunk->data[buffer].bytes + offset, length};
    else
        return false;
    return true;
}

// Of a string, or of any value of a fixed width.
static inline bool cell_bytes(struct cell cell, enum layout layout, size_t width,
                              struct text *bytes)
{
    struct extent extent;
    if (layout == LAYOUT_VIEWS)
        return cell_view(cell, bytes);
    if (layout != LAYOUT_OFFSET_BYTES) {
        *bytes = (struct text){cell.chunk->values + cell.at * width, width};
        return true;
    }
    if (!cell_extent(cell, width, cell.chunk->data->length, &extent) || extent.length > UINT32_MAX)
        return false;
    *bytes = (struct text){cell.chunk->data->bytes + extent.start, extent.length};
    return true;
}

// A list's items, as positions in its child.
static inline bool cell_items(struct cell cell, enum layout layout, size_t width,
                              struct extent *items)
{
    if (layout == LAYOUT_FIXED_LIST)
        *items = (struct extent){cell.at * width, width};
    else if (!cell_extent(cell, width, cell.chunk->child_size, items))
        return false;
    items->start += cell.chunk->child_start;
    return true;
}

// A code, as a position among its dictionary's entries.
static inline bool cell_entry(struct cell cell, enum dtype dtype, size_t *entry)
{
    size_t code = load_once(cell.chunk->values, dtypes[dtype].size, cell.at);
    *entry = cell.chunk->child_start + code;
    return code < cell.chunk->child_size && code <= dtype_greatest(dtype);
}

#endif
