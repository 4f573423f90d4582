#include "core/data/missing.h"

struct missing column_missing(const struct column *column)
{
    bool has_numbers = column->layout == LAYOUT_NUMBERS && !column->dictionary;
    enum dtype_kind kind = has_numbers ? dtypes[column->dtype].kind : KIND_STRING;
    if (kind != KIND_FLOAT && kind != KIND_TIME)
        return (struct missing){0};
    struct key_code code = key_code_of(column->dtype, column->order);
    return (struct missing){true,
                            kind == KIND_FLOAT ? code.nan : key_encode(code, UINT64_C(1) << 63)};
}

static bool range_may_have_nulls(const struct column *column, size_t first, size_t count)
{
    if (!column->chunks || column->dictionary || column->layout == LAYOUT_NULL)
        return column_may_have_nulls(column);
    EACH_SLICE (slice, &column->chunk_segments, first, first + count)
        if (column->chunks[slice.segment].validity)
            return true;
    return false;
}

void rows_mark_missing(const struct column *columns, size_t column_count, size_t first,
                       size_t count, bool *marks)
{
    for (const struct column *column = columns; column < columns + column_count; column++) {
        struct missing missing = column_missing(column);
        struct parts parts;
        if (!missing.has_nan && !range_may_have_nulls(column, first, count))
            continue;
        column_read(column, 0, NULL, first, count, &parts);
        for (size_t i = 0; i < count; i++)
            marks[i] |= parts_miss(&parts, i, missing);
    }
}
