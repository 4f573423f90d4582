// Keys that have no value: nulls, NaNs and NaTs.
#ifndef CORE_DATA_MISSING_H
#define CORE_DATA_MISSING_H

#include "core/data/parts.h"

// The first part of a column's NaNs, if it can have any.
struct missing {
    bool has_nan;
    uint64_t nan;
};

// A dictionary's NaNs are missing only if it was ranked with them as nulls.
struct missing column_missing(const struct column *column);

static inline bool parts_miss(const struct parts *parts, size_t i, struct missing missing)
{
    return parts->nulls[i] | (missing.has_nan & (parts->values[i] == missing.nan));
}

static inline void parts_mark_missing(struct parts *parts, size_t count, struct missing missing)
{
    uint8_t *nulls = (uint8_t *)parts->nulls;
    for (size_t i = 0; missing.has_nan && i < count; i++)
        nulls[i] |= parts->values[i] == missing.nan;
}

// Sets the marks of up to COLUMN_BLOCK rows that are missing in any of these columns.
void rows_mark_missing(const struct column *columns, size_t column_count, size_t first,
                       size_t count, bool *marks);

static inline size_t parts_count_missing(const struct parts *parts, size_t count,
                                         struct missing missing)
{
    const uint8_t *nulls = (const uint8_t *)parts->nulls; // as bytes, the loop becomes vectors
    uint64_t found = 0, has_nan = missing.has_nan;
    for (size_t i = 0; i < count; i++)
        found += nulls[i] | (has_nan & (parts->values[i] == missing.nan));
    return found;
}

#endif
