#include "core/data/keys.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "keys are used as they arrive");

const struct dtype_info dtypes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {"bool", KIND_BOOL, 1, 0},
    [DTYPE_INT8] = {"int8", KIND_SIGNED, 1, 0},
    [DTYPE_INT16] = {"int16", KIND_SIGNED, 2, 0},
    [DTYPE_INT32] = {"int32", KIND_SIGNED, 4, 0},
    [DTYPE_INT64] = {"int64", KIND_SIGNED, 8, 0},
    [DTYPE_UINT8] = {"uint8", KIND_UNSIGNED, 1, 0},
    [DTYPE_UINT16] = {"uint16", KIND_UNSIGNED, 2, 0},
    [DTYPE_UINT32] = {"uint32", KIND_UNSIGNED, 4, 0},
    [DTYPE_UINT64] = {"uint64", KIND_UNSIGNED, 8, 0},
    [DTYPE_FLOAT16] = {"float16", KIND_FLOAT, 2, 10},
    [DTYPE_BFLOAT16] = {"bfloat16", KIND_FLOAT, 2, 7},
    [DTYPE_FLOAT32] = {"float32", KIND_FLOAT, 4, 23},
    [DTYPE_FLOAT64] = {"float64", KIND_FLOAT, 8, 52},
    [DTYPE_STRING] = {"string", KIND_STRING, 16, 0},
    [DTYPE_TIME] = {"datetime64 or timedelta64", KIND_TIME, 8, 0},
};

enum dtype dtype_find(enum dtype_kind kind, unsigned size)
{
    enum dtype dtype = 0;
    while (dtype < DTYPE_COUNT && (dtypes[dtype].kind != kind || dtypes[dtype].size != size))
        dtype++;
    return dtype;
}

struct key_code key_code_of(enum dtype dtype, struct order order)
{
    const struct dtype_info *type = &dtypes[dtype];
    uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    uint64_t all = sign | (sign - 1);
    struct key_code code = {.ceiling = all, .flip = order.descending ? all : 0, .size = type->size};

    if (type->kind == KIND_BOOL)
        code.ceiling = 1;
    if (type->kind == KIND_SIGNED || type->kind == KIND_TIME)
        code.flip ^= sign;
    // NaT is first ascending and last descending; one step around the circle swaps that.
    if (type->kind == KIND_TIME && order.nan_first == order.descending)
        code.nan = order.descending ? 1 : all;
    if (type->kind == KIND_FLOAT) {
        code.sign = sign;
        code.ceiling = sign - (UINT64_C(1) << type->fraction_bits);
        code.nan = order.nan_first ? 0 : all;
    }
    return code;
}

void keys_gather(void *to, const void *from, unsigned size, const uint32_t *indices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        key_store(to, size, i, key_load(from, size, indices[i]));
}
