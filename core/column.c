#include "core/column.h"

#include "core/numbers.h"

// Where a value lies.
struct cell {
    const struct chunk *chunk;
    size_t at;
};

// Chunks are mostly of one length, so that is tried before a search.
static size_t find_chunk(const struct rows *rows, uint32_t position)
{
    size_t guess = min_size(position / (uint32_t)rows_length(rows, 0), rows->count - 1);
    bool right = rows_start(rows, guess) <= position && position < rows_start(rows, guess + 1);
    return right ? guess : rows_holding(rows, position);
}

static void find_cells(const struct column *column, const uint32_t *positions, size_t first,
                       size_t count, struct cell *cells)
{
    const struct chunk *chunk = column_chunk(column, 0);
    size_t start = 0, length = column->chunks ? 0 : SIZE_MAX, width = column_width(column);
    for (size_t i = 0; i < count; i++) {
        size_t position = positions ? positions[i] : first + i;
        if (position - start >= length) {
            size_t index = find_chunk(&column->chunk_rows, (uint32_t)position);
            chunk = &column->chunks[index];
            start = rows_start(&column->chunk_rows, index);
            length = rows_length(&column->chunk_rows, index);
        }
        cells[i] = (struct cell){chunk, chunk->skip + position - start};
        if (positions && width)
            __builtin_prefetch(chunk->values + cells[i].at * width);
    }
}

// Exposed bytes may change, so the compiler may not read again what has been checked.
static uint64_t load_once(const char *values, size_t width, size_t index)
{
    uint64_t bits = key_load(values, (unsigned)width, index);
    __asm__("" : "+r"(bits));
    return bits;
}

static bool find_view(struct cell cell, struct text *string)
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

static bool find_string(const struct column *column, struct cell cell, struct text *string)
{
    if (column->layout == LAYOUT_VIEWS)
        return find_view(cell, string);
    if (column->layout == LAYOUT_FIXED_BYTES) {
        *string = (struct text){cell.chunk->values + cell.at * column->width, column->width};
        return true;
    }
    size_t begin = load_once(cell.chunk->values, column->width, cell.at);
    size_t end = load_once(cell.chunk->values, column->width, cell.at + 1);
    if (begin > end || end > cell.chunk->data->length || end - begin > UINT32_MAX)
        return false;
    *string = (struct text){cell.chunk->data->bytes + begin, end - begin};
    return true;
}

static uint64_t string_part(struct text string, unsigned part)
{
    size_t depth = (size_t)part * 8, left = string.length - min_size(depth, string.length);
    uint64_t bytes = 0;
    if (part == PART_LENGTH)
        return string.length;
    if (left >= sizeof bytes)
        memcpy(&bytes, string.bytes + depth, sizeof bytes);
    else
        for (size_t i = 0; i < left; i++)
            bytes |= (uint64_t)(uint8_t)string.bytes[depth + i] << (8 * i);
    return __builtin_bswap64(bytes);
}

// Returns the first that points nowhere, or `count`.
static size_t read_strings(const struct column *column, unsigned part, const struct cell *cells,
                           size_t count, struct parts *parts)
{
    size_t fault = count;
    for (size_t i = count; i-- > 0;) {
        struct text *string = &parts->strings[i];
        *string = (struct text){"", 0};
        if (!parts->nulls[i] && !find_string(column, cells[i], string))
            fault = i;
        __builtin_prefetch(string->bytes + min_size((size_t)part * 8, string->length));
    }
    uint64_t flip = column->order.descending ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++)
        parts->values[i] = string_part(parts->strings[i], part) ^ flip;
    return fault;
}

static size_t read_codes(const struct column *column, const struct cell *cells, size_t count,
                         struct parts *parts)
{
    const struct dtype_info *type = &dtypes[column->dtype];
    uint64_t sign = type->kind == KIND_SIGNED ? UINT64_C(1) << (8 * type->size - 1) % 64 : 0;
    size_t fault = count;
    for (size_t i = count; i-- > 0;) {
        const struct chunk *chunk = cells[i].chunk;
        uint64_t code = load_once(chunk->values, type->size, cells[i].at);
        bool valid = code < chunk->dictionary_size && !(code & sign);
        fault = valid || parts->nulls[i] ? fault : i;
        parts->values[i] =
            valid ? column->dictionary->ranks[chunk->dictionary_start + code] : NULL_ENTRY;
        parts->nulls[i] |= parts->values[i] == NULL_ENTRY;
    }
    return fault;
}

// 2^63 is added first, so that all which fit in 64 bits differ in their last part alone.
static uint64_t wide_part(const struct column *column, struct cell cell, unsigned part)
{
    const uint64_t top = UINT64_C(1) << 63;
    size_t limbs = column->width / sizeof(uint64_t);
    uint64_t sum = 0, carry = top;
    for (size_t limb = 0; limb <= limbs - part; limb++) {
        uint64_t bits = limb < limbs ? key_load(cell.chunk->values, 8, cell.at * limbs + limb) : 0;
        if (limb + 1 == limbs && column->dtype == DTYPE_INT64)
            bits ^= top;
        carry = __builtin_add_overflow(bits, carry, &sum);
    }
    return column->order.descending ? ~sum : sum;
}

#define ENCODE_ALL(type)                                                                           \
    for (size_t i = 0; i < count; i++)                                                             \
    values[i] = key_encode(code, ((const type *)keys)[i])

static void encode_all(struct key_code code, const void *restrict keys, size_t count,
                       uint64_t *restrict values)
{
    if (code.size == 8)
        ENCODE_ALL(uint64_t);
    else if (code.size == 4)
        ENCODE_ALL(uint32_t);
    else if (code.size == 2)
        ENCODE_ALL(uint16_t);
    else
        ENCODE_ALL(uint8_t);
}

// The commonest case, in straight loops. False if the numbers are not all in one chunk.
static bool read_neighbours(const struct column *column, size_t first, size_t count,
                            struct parts *parts)
{
    struct cell cell, last;
    find_cells(column, NULL, first, 1, &cell);
    find_cells(column, NULL, first + count - 1, 1, &last);
    if (cell.chunk != last.chunk)
        return false;
    struct key_code code = key_code_of(column->dtype, column->order);
    const char *keys = cell.chunk->values + cell.at * code.size;
    // The processor's own prefetching stops at each page, and while the caller works.
    for (size_t at = 0; at < count * code.size; at += CACHE_LINE)
        __builtin_prefetch((const char *)((uintptr_t)keys + 2 * count * code.size + at));
    encode_all(code, keys, count, parts->values);
    memset(parts->nulls, false, count);
    for (size_t i = 0; cell.chunk->validity && i < count; i++)
        parts->nulls[i] = !bit_at(cell.chunk->validity, cell.at + i);
    return true;
}

static void read_numbers(const struct column *column, unsigned part, const struct cell *cells,
                         size_t count, uint64_t *values)
{
    struct key_code code = key_code_of(column->dtype, column->order);
    for (size_t i = 0; i < count; i++) {
        const char *keys = cells[i].chunk->values;
        if (column->layout == LAYOUT_NUMBERS)
            values[i] = key_encode(code, key_load(keys, code.size, cells[i].at));
        else if (column->layout == LAYOUT_WIDE_INTEGERS)
            values[i] = wide_part(column, cells[i], part);
        else
            values[i] =
                key_encode(code, column->layout == LAYOUT_BITS && bit_at(keys, cells[i].at));
    }
}

void column_read(const struct column *column, unsigned part, const uint32_t *positions,
                 size_t first, size_t count, struct parts *parts)
{
    parts->fault = SIZE_MAX;
    if (!positions && column->layout == LAYOUT_NUMBERS && !column->dictionary &&
        read_neighbours(column, first, count, parts))
        return;

    struct cell cells[COLUMN_BLOCK];
    find_cells(column, positions, first, count, cells);
    for (size_t i = 0; i < count; i++) {
        const char *validity = cells[i].chunk->validity;
        parts->nulls[i] = validity ? !bit_at(validity, cells[i].at) : column->layout == LAYOUT_NULL;
    }
    size_t fault = count;
    if (column->dictionary)
        fault = read_codes(column, cells, count, parts);
    else if (column_has_strings(column))
        fault = read_strings(column, part, cells, count, parts);
    else
        read_numbers(column, part, cells, count, parts->values);
    if (fault < count)
        parts->fault = positions ? positions[fault] : first + fault;
}
