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
