#include "tests/support/values.h"

#include <math.h>

static double float_value(uint64_t bits, int total_bits, int fraction_bits)
{
    int exponent_bits = total_bits - 1 - fraction_bits, top = (1 << exponent_bits) - 1;
    int exponent = (int)(bits >> fraction_bits) & top;
    double fraction = ldexp((double)(bits & ((UINT64_C(1) << fraction_bits) - 1)), -fraction_bits);
    double value = exponent == top ? (fraction != 0 ? NAN : INFINITY)
                   : exponent == 0 ? ldexp(fraction, 1 - top / 2)
                                   : ldexp(1 + fraction, exponent - top / 2);
    return bits >> (total_bits - 1) ? -value : value;
}

static uint64_t bits_at(size_t size, const char *values, size_t at)
{
    uint64_t bits = 0;
    memcpy(&bits, values + at * size, size);
    return bits;
}

static __int128 integer_at(enum dtype dtype, const char *values, size_t at)
{
    const struct dtype_info *type = &dtypes[dtype];
    int width = 8 * (int)type->size;
    __int128 bits = bits_at(type->size, values, at);
    if (type->kind == KIND_BOOL)
        return bits != 0;
    bool is_signed = type->kind == KIND_SIGNED || type->kind == KIND_TIME;
    return is_signed && bits >> (width - 1) ? bits - ((__int128)1 << width) : bits;
}

static struct value number_at(enum dtype dtype, const char *values, size_t at)
{
    const struct dtype_info *type = &dtypes[dtype];
    if (type->kind == KIND_FLOAT)
        return (struct value){VALUE_NUMBER,
                              .number = float_value(bits_at(type->size, values, at),
                                                    8 * (int)type->size, (int)type->fraction_bits)};
    __int128 integer = integer_at(dtype, values, at);
    if (type->kind == KIND_TIME && integer == INT64_MIN)
        return (struct value){VALUE_NUMBER, .number = NAN};
    double nearest = integer < 0 ? (double)(int64_t)integer : (double)(uint64_t)integer;
    return (struct value){VALUE_NUMBER, .number = nearest,
                          .excess = (int)(integer - (__int128)nearest)};
}

static bool is_set(const char *bits, size_t at)
{
    return (uint8_t)bits[at >> 3] & 1U << (at & 7);
}

static struct value string_within(struct text data, __int128 begin, __int128 end)
{
    if (begin < 0 || end < begin || end > data.length)
        return (struct value){.kind = VALUE_FAULT};
    return (struct value){VALUE_STRING,
                          .bytes = {data.bytes + (size_t)begin, (size_t)(end - begin)}};
}

static struct value view_at(const struct chunk *chunk, size_t at)
{
    const struct view *view = (const struct view *)chunk->values + at;
    if (view->length <= 12)
        return (struct value){VALUE_STRING, .bytes = {(const char *)view + 4, view->length}};
    if (view->buffer >= chunk->data_count)
        return (struct value){.kind = VALUE_FAULT};
    return string_within(chunk->data[view->buffer], view->offset,
                         (__int128)view->offset + view->length);
}

static struct value entry_at(const struct dictionary *dictionary, const struct chunk *chunk,
                             __int128 code)
{
    if (code < 0 || code >= chunk->child_size)
        return (struct value){.kind = VALUE_FAULT};
    struct value entry = value_at(dictionary->entries, chunk->child_start + (size_t)code);
    return dictionary->ordered && entry.kind != VALUE_NULL
               ? (struct value){VALUE_NUMBER, .number = (double)code}
               : entry;
}

struct value value_at(const struct column *column, size_t position)
{
    size_t index = 0;
    while (column->chunks && segments_start(&column->chunk_segments, index + 1) <= position)
        index++;
    const struct chunk *chunk = column->chunks ? &column->chunks[index] : &column->only;
    size_t at = chunk->skip + position - segments_start(&column->chunk_segments, index);
    if (column->layout == LAYOUT_NULL || (chunk->validity && !is_set(chunk->validity, at)))
        return (struct value){.kind = VALUE_NULL};
    enum dtype offsets = column->width == 8 ? DTYPE_INT64 : DTYPE_UINT32;
    switch (column->layout) {
    case LAYOUT_BITS:
        return (struct value){VALUE_NUMBER, .number = is_set(chunk->values, at)};
    case LAYOUT_WIDE_INTEGERS:
    case LAYOUT_FIXED_BYTES:
        return (struct value){column->layout == LAYOUT_FIXED_BYTES ? VALUE_STRING : VALUE_WIDE,
                              column->dtype == DTYPE_INT64,
                              .bytes = {chunk->values + at * column->width, column->width}};
    case LAYOUT_OFFSET_BYTES:
        return string_within(*chunk->data, integer_at(offsets, chunk->values, at),
                             integer_at(offsets, chunk->values, at + 1));
    case LAYOUT_VIEWS:
        return view_at(chunk, at);
    default:
        break;
    }
    if (column->dictionary)
        return entry_at(column->dictionary, chunk, integer_at(column->dtype, chunk->values, at));
    return number_at(column->dtype, chunk->values, at);
}

int value_compare(const struct value *a, const struct value *b)
{
    if (a->kind == VALUE_NUMBER)
        return a->number == b->number ? (a->excess > b->excess) - (a->excess < b->excess)
                                      : (a->number > b->number) - (a->number < b->number);
    size_t a_length = a->bytes.length, b_length = b->bytes.length;
    size_t common = a_length < b_length ? a_length : b_length;
    int sign = 0;
    if (a->kind == VALUE_STRING && common)
        sign = memcmp(a->bytes.bytes, b->bytes.bytes, common);
    for (size_t i = common; a->kind == VALUE_WIDE && !sign && i-- > 0;) {
        int flip = a->is_signed && i + 1 == common ? 0x80 : 0;
        sign = ((uint8_t)a->bytes.bytes[i] ^ flip) - ((uint8_t)b->bytes.bytes[i] ^ flip);
    }
    return sign ? sign : (a_length > b_length) - (a_length < b_length);
}
