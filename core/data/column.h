// A key column, as it arrived: in chunks, each laid out as Arrow does. Its bytes may be exposed.
#ifndef CORE_DATA_COLUMN_H
#define CORE_DATA_COLUMN_H

#include "core/data/keys.h"
#include "core/data/segments.h"

enum layout {
    LAYOUT_NUMBERS,
    LAYOUT_NULL,
    LAYOUT_BITS,
    LAYOUT_WIDE_INTEGERS, // of 128 or 256 bits
    LAYOUT_FIXED_BYTES,   // this and the next two are strings
    LAYOUT_OFFSET_BYTES,
    LAYOUT_VIEWS,
    LAYOUT_LIST, // this and the rest are never keys
    LAYOUT_FIXED_LIST,
    LAYOUT_STRUCT,
    LAYOUT_UNKNOWN,
};

struct view {
    uint32_t length;
    uint32_t prefix, buffer, offset; // or the string itself, if it fits
};

enum { VIEW_INLINE_BYTES = sizeof(struct view) - sizeof(uint32_t) };

// Its buffers are long enough and aligned, but what offsets, views and codes point to is unchecked.
struct chunk {
    const char *values;      // or offsets, views or codes
    const char *validity;    // a bit for each; NULL if nothing is null
    size_t skip;             // elements that come before the chunk's own
    const struct text *data; // the buffers that offsets and views point into
    size_t data_count;
    size_t data_start;              // bytes that come before those of a slice's first offset
    size_t child_start, child_size; // the entries that its codes count within, or its lists' items
};

#define NULL_ENTRY UINT32_MAX

struct dictionary {
    struct column *entries;
    size_t size;
    bool ordered;               // entries sort by their positions
    uint32_t *ranks;            // of the entries in the column's order, or NULL_ENTRY
    bool is_ranked;             // until then, the ranks are right only for the rows at hand
    const int8_t *coarse_ranks; // instead, on the host; -1 for NULL_ENTRY
    const char *is_unusual;     // a bit for each of those, as bits stay in the cache:
    int8_t usual_rank;          // whether it differs from this
};

// What integers stand for. It matters only between them, where a quantile may fall.
struct unit {
    enum {
        UNIT_NONE,
        UNIT_TIME,
        UNIT_DATE, // in milliseconds, of which there should be whole days
        UNIT_DECIMAL,
    } kind;
    int32_t scale; // a decimal's digits after the point
};

// One that is zeroed but for its dtype and `only.values` is an array of numbers.
struct column {
    enum dtype dtype; // for wide integers, that of their top 64 bits; or that of the codes
    struct order order;
    enum layout layout;
    size_t width; // of a wide integer, a fixed string or an offset
    struct chunk only;
    const struct chunk *chunks;     // instead, if there are several; none is empty
    struct segments chunk_segments; // where those begin
    struct dictionary *dictionary;
    size_t string_bytes;   // that its strings add up to, at most
    const char *name;      // fit for an error
    struct text collation; // the BCP 47 tag that orders its strings; empty if their bytes do
    bool is_inline;        // its views are known to need none of their data buffers
    struct unit unit;
};

static inline bool column_has_strings(const struct column *column)
{
    return column->layout >= LAYOUT_FIXED_BYTES && column->layout <= LAYOUT_VIEWS;
}

static inline bool column_has_times(const struct column *column)
{
    return column->dtype == DTYPE_TIME || column->unit.kind == UNIT_TIME ||
           column->unit.kind == UNIT_DATE;
}

static inline size_t column_chunk_count(const struct column *column)
{
    return column->chunks ? column->chunk_segments.count : 1;
}

static inline const struct chunk *column_chunk(const struct column *column, size_t index)
{
    return column->chunks ? &column->chunks[index] : &column->only;
}

static inline bool column_may_have_nulls(const struct column *column)
{
    bool may = column->dictionary || column->layout == LAYOUT_NULL;
    for (size_t i = 0; !may && i < column_chunk_count(column); i++)
        may = column_chunk(column, i)->validity;
    return may;
}

// Whether its values are numbers or times, which have distances and quantiles.
static inline bool column_has_magnitudes(const struct column *column)
{
    if (column->layout == LAYOUT_WIDE_INTEGERS)
        return column->unit.kind == UNIT_DECIMAL;
    return column->layout == LAYOUT_NUMBERS && !column->dictionary && column->dtype < DTYPE_COUNT &&
           column->dtype != DTYPE_BOOL && column->dtype != DTYPE_STRING;
}

// Of a value, an offset, a view or a code.
static inline size_t column_width(const struct column *column)
{
    return column->layout == LAYOUT_NUMBERS ? dtypes[column->dtype].size : column->width;
}

// For estimates: a number counts as one, and a long string is likely to differ before its end.
static inline size_t column_likely_parts(const struct column *column, size_t count)
{
    size_t average = column_has_strings(column) && count ? column->string_bytes / count : 0;
    return column_has_strings(column) ? 2 + (average < 48 ? average / 10 : 4) : 1;
}

// Whether it is one array of numbers with no nulls, as the engines' primitive takes.
static inline bool column_is_plain(const struct column *column)
{
    return column->layout == LAYOUT_NUMBERS && !column->chunks && !column->only.validity &&
           !column->only.skip && !column->dictionary;
}

// How many buffers an Arrow array has, besides those that views point into.
static inline size_t layout_buffer_count(enum layout layout)
{
    switch (layout) {
    case LAYOUT_NULL:
        return 0;
    case LAYOUT_STRUCT:
    case LAYOUT_FIXED_LIST:
        return 1;
    case LAYOUT_OFFSET_BYTES:
        return 3;
    default:
        return 2;
    }
}

static inline bool bit_at(const char *bits, size_t index)
{
    return bits[index / 8] >> (index % 8) & 1;
}

#endif
