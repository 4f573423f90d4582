// A column's arrays as they are found, one after another, and left where they lie.
#ifndef CORE_DATA_CHUNKS_H
#define CORE_DATA_CHUNKS_H

#include "core/base/threads.h"
#include "core/data/column.h"
#include "core/memory/arena.h"

struct type {
    const char *name;
    enum layout layout;
    enum dtype dtype; // for wide integers, that of their top 64 bits
    size_t width;     // of a value, a view or an offset; or the length of a fixed list
};

struct chunks {
    struct arena *arena;
    struct type type;
    size_t count, capacity;
    struct chunk *items;
    uint32_t *starts; // of each in the column, and the end of the last
};

bool chunks_open(struct chunks *chunks, struct arena *arena, struct type type);

// Adds a zeroed chunk, which may not be empty or take the total past SEGMENTS_MAX_KEYS.
struct chunk *chunks_push(struct chunks *chunks, size_t length);

// What their strings add up to, at most, with shared bytes counted at each use.
size_t chunks_string_bytes(const struct chunks *chunks, struct thread_pool *threads);

// Gives them to the column, whose order is kept. The second also counts, and returns, their string
// bytes, as a key needs.
void chunks_give(const struct chunks *chunks, const char *name, struct column *column);
size_t chunks_describe(const struct chunks *chunks, struct thread_pool *threads, const char *name,
                       struct column *column);

static inline size_t chunks_length(const struct chunks *chunks)
{
    return chunks->starts[chunks->count];
}

// Element `index` of unaligned signed offsets. A negative one is larger than any buffer.
static inline size_t offset_at(const char *offsets, size_t width, size_t index)
{
    int32_t narrow;
    int64_t wide;
    if (width == sizeof wide)
        memcpy(&wide, offsets + index * sizeof wide, sizeof wide);
    else
        memcpy(&narrow, offsets + index * sizeof narrow, sizeof narrow);
    return (size_t)(width == sizeof wide ? wide : narrow);
}

#endif
