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

static long double number_at(enum dtype dtype, const char *values, size_t at)
{
    const struct dtype_info *type = &dtypes[dtype];
    int width = 8 * (int)type->size;
    uint64_t bits = 0;
    memcpy(&bits, values + at * type->size, type->size);
    long double wrapped = bits >> (width - 1) ? bits - ldexpl(1, width) : bits;
    switch (type->kind) {
    case KIND_BOOL:
        return bits != 0;
    case KIND_SIGNED:
        return wrapped;
    case KIND_TIME:
        return wrapped == INT64_MIN ? NAN : wrapped;
    case KIND_FLOAT:
        return float_value(bits, width, (int)type->fraction_bits);
    default:
        return bits;
    }
}

static bool is_set(const char *bits, size_t at)
{
    return (uint8_t)bits[at >> 3] & 1U << (at & 7);
}

static struct value string_within(struct text data, long double begin, long double end)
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
                         (long double)view->offset + view->length);
}

static struct value entry_at(const struct dictionary *dictionary, const struct chunk *chunk,
                             long double code)
{
    if (code < 0 || code >= chunk->child_size)
        return (struct value){.kind = VALUE_FAULT};
    struct value entry = value_at(dictionary->entries, chunk->child_start + (size_t)code);
    return dictionary->ordered && entry.kind != VALUE_NULL
               ? (struct value){VALUE_NUMBER, .number = code}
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
        return string_within(*chunk->data, number_at(offsets, chunk->values, at),
                             number_at(offsets, chunk->values, at + 1));
    case LAYOUT_VIEWS:
        return view_at(chunk, at);
    default:
        break;
    }
    long double number = number_at(column->dtype, chunk->values, at);
    return column->dictionary ? entry_at(column->dictionary, chunk, number)
                              : (struct value){VALUE_NUMBER, .number = number};
}

int value_compare(const struct value *a, const struct value *b)
{
    if (a->kind == VALUE_NUMBER)
        return (a->number > b->number) - (a->number < b->number);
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
