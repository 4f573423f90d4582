#include "core/data/parts.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/data/cell.h"

// Chunks are mostly of one length, so that is tried before a search.
static size_t find_chunk(const struct segments *chunks, uint32_t position)
{
    size_t guess = min_size(position / (uint32_t)segments_length(chunks, 0), chunks->count - 1);
    bool right =
        segments_start(chunks, guess) <= position && position < segments_start(chunks, guess + 1);
    return right ? guess : segments_holding(chunks, position);
}

static void find_cells(const struct column *column, const uint32_t *positions, size_t first,
                       size_t count, struct cell *cells)
{
    const struct chunk *chunk = column_chunk(column, 0);
    size_t start = 0, length = column->chunks ? 0 : SIZE_MAX, width = column_width(column);
    for (size_t i = 0; i < count; i++) {
        size_t position = positions ? positions[i] : first + i;
        if (position - start >= length) {
            size_t index = find_chunk(&column->chunk_segments, (uint32_t)position);
            chunk = &column->chunks[index];
            start = segments_start(&column->chunk_segments, index);
            length = segments_length(&column->chunk_segments, index);
        }
        cells[i] = (struct cell){chunk, chunk->skip + position - start};
        if (positions && width)
            __builtin_prefetch(chunk->values + cells[i].at * width);
    }
}

// If the buffer that ends at `end` has the bytes, all eight are read: lengths are hard to predict.
static inline uint64_t string_part(struct text string, unsigned part, const char *end)
{
    size_t depth = (size_t)part * 8, left = string.length - min_size(depth, string.length);
    uint64_t bytes = 0;
    if (part == PART_LENGTH)
        return string.length;
    const char *first = string.bytes + string.length - left;
    if ((size_t)(end - first) >= sizeof bytes)
        memcpy(&bytes, first, sizeof bytes);
    else
        for (size_t i = 0; i < left; i++)
            bytes |= (uint64_t)(uint8_t)first[i] << (8 * i);
    size_t half = 4 * min_size(left, sizeof bytes); // a shift of 64 would be undefined
    return __builtin_bswap64(bytes) & ~(UINT64_MAX >> half >> half);
}

// Returns the first that points nowhere, or `count`.
static size_t read_strings(const struct column *column, unsigned part, const struct cell *cells,
                           size_t count, struct parts *parts)
{
    size_t fault = count;
    for (size_t i = count; i-- > 0;) {
        struct text *string = &parts->strings[i];
        *string = (struct text){"", 0};
        if (!parts->nulls[i] && !cell_bytes(cells[i], column->layout, column->width, string))
            fault = i;
        __builtin_prefetch(string->bytes + min_size((size_t)part * 8, string->length));
    }
    uint64_t flip = column->order.descending ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++) {
        struct text string = parts->strings[i];
        parts->values[i] = string_part(string, part, string.bytes + string.length) ^ flip;
    }
    return fault;
}

static size_t read_codes(const struct column *column, const struct cell *cells, size_t count,
                         struct parts *parts)
{
    size_t fault = count, entry;
    for (size_t i = count; i-- > 0;) {
        bool valid = cell_entry(cells[i], column->dtype, &entry);
        fault = valid || parts->nulls[i] ? fault : i;
        parts->values[i] = valid ? column->dictionary->ranks[entry] : NULL_ENTRY;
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

WIDE_VECTORS static void encode_all(struct key_code code, const void *restrict keys, size_t count,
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

// The processor's own prefetching stops at each page, and while the caller works.
static void prefetch_beyond(const char *block, size_t size)
{
    for (size_t at = 0; at < size; at += CACHE_LINE)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): no pointer may pass its array's end
        __builtin_prefetch((const char *)((uintptr_t)block + 2 * size + at));
}

// False if one points nowhere.
static bool read_neighbouring_strings(struct column column, unsigned part, struct cell cell,
                                      size_t count, struct parts *restrict parts)
{
    struct chunk chunk = *cell.chunk;
    const char *end = chunk.data->bytes + chunk.data->length;
    uint64_t flip = column.order.descending ? UINT64_MAX : 0;
    prefetch_beyond(chunk.values + cell.at * column.width, count * column.width);
    for (size_t i = 0; i < count; i++) {
        struct text string = {end, 0};
        if (!parts->nulls[i] && !cell_bytes((struct cell){&chunk, cell.at + i}, LAYOUT_OFFSET_BYTES,
                                            column.width, &string))
            return false;
        parts->strings[i] = string;
        parts->values[i] = string_part(string, part, end) ^ flip;
    }
    return true;
}

// The commonest cases, in straight loops. False unless the values are all in one chunk, and valid.
static bool read_neighbours(const struct column *column, unsigned part, size_t first, size_t count,
                            struct parts *parts)
{
    struct cell cell, last;
    find_cells(column, NULL, first, 1, &cell);
    find_cells(column, NULL, first + count - 1, 1, &last);
    if (cell.chunk != last.chunk)
        return false;
    memset(parts->nulls, false, count);
    for (size_t i = 0; cell.chunk->validity && i < count; i++)
        parts->nulls[i] = !bit_at(cell.chunk->validity, cell.at + i);
    if (column->layout == LAYOUT_OFFSET_BYTES)
        return read_neighbouring_strings(*column, part, cell, count, parts);
    struct key_code code = key_code_of(column->dtype, column->order);
    const char *keys = cell.chunk->values + cell.at * code.size;
    prefetch_beyond(keys, count * code.size);
    encode_all(code, keys, count, parts->values);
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
    bool common = column->layout == LAYOUT_NUMBERS || column->layout == LAYOUT_OFFSET_BYTES;
    if (!positions && common && !column->dictionary &&
        read_neighbours(column, part, first, count, parts))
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
