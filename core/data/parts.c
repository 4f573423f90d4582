#include "core/data/parts.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/data/cell.h"
#include "core/data/strings.h"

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

// The highest `count` bytes of a word, or all.
static inline uint64_t high_bytes(size_t count)
{
#define HIGH(count) ~(UINT64_MAX >> 8 * (count))
    static const uint64_t masks[] = {HIGH(0), HIGH(1), HIGH(2), HIGH(3),   HIGH(4),
                                     HIGH(5), HIGH(6), HIGH(7), UINT64_MAX};
    return masks[min_size(count, sizeof *masks)];
}

// If the buffer that ends at `end` has the bytes, all eight are read: lengths are hard to predict.
static inline uint64_t string_part(struct text string, unsigned part, const char *end)
{
    size_t depth = (size_t)part * 8, left = string.length - min_size(depth, string.length);
    uint64_t bytes = 0;
    if (part == PART_LENGTH)
        return string.length;
    const char *first = string.bytes + string.length - left;
    if (__builtin_expect((size_t)(end - first) >= sizeof bytes, true))
        memcpy(&bytes, first, sizeof bytes);
    else
        for (size_t i = 0; i < left; i++)
            bytes |= (uint64_t)(uint8_t)first[i] << (8 * i);
    return __builtin_bswap64(bytes) & high_bytes(left);
}

// Cells that were found one by one; or if there is no `list`, those from `first` on in one chunk.
struct cells {
    const struct cell *list;
    struct cell first;
    size_t count;
};

SPECIALIZED struct cell cell_at(struct cells cells, size_t i)
{
    return cells.list ? cells.list[i] : (struct cell){cells.first.chunk, cells.first.at + i};
}

// It lies where the cell's own bytes could.
SPECIALIZED struct text empty_string(struct cell cell, enum layout layout, size_t width)
{
    const struct chunk *chunk = cell.chunk;
    if (layout == LAYOUT_OFFSET_BYTES)
        return (struct text){chunk->data->bytes, 0};
    return (struct text){
        chunk->values + cell.at * width + (layout == LAYOUT_VIEWS ? sizeof(uint32_t) : 0), 0};
}

SPECIALIZED const char *readable_end(struct cell cell, enum layout layout, struct text string)
{
    if (layout == LAYOUT_OFFSET_BYTES)
        return cell.chunk->data->bytes + cell.chunk->data->length;
    return string.bytes + max_size(string.length, layout == LAYOUT_VIEWS ? VIEW_INLINE_BYTES : 0);
}

// Returns the first that points nowhere, or SIZE_MAX. Scattered strings are all prefetched
// before any is read.
SPECIALIZED size_t read_strings(enum layout layout, size_t width, uint64_t flip, unsigned part,
                                struct cells cells, struct parts *restrict parts)
{
    size_t fault = SIZE_MAX;
    for (size_t i = 0; i < cells.count; i++) {
        struct cell cell = cell_at(cells, i);
        struct text string;
        if (parts->nulls[i] || !cell_bytes(cell, layout, width, &string)) {
            string = empty_string(cell, layout, width);
            fault = parts->nulls[i] ? fault : min_size(fault, i);
        }
        parts->strings[i] = string;
        if (cells.list)
            __builtin_prefetch(string.bytes + min_size((size_t)part * 8, string.length));
        else
            parts->values[i] = string_part(string, part, readable_end(cell, layout, string)) ^ flip;
    }
    for (size_t i = 0; cells.list && i < cells.count; i++) {
        struct text string = parts->strings[i];
        parts->values[i] =
            string_part(string, part, readable_end(cells.list[i], layout, string)) ^ flip;
    }
    return fault;
}

// The commonest strings, in a straight loop, once a copy of their offsets is known to be sound.
// False if they are not, or end too near the end of their buffer.
SPECIALIZED bool read_first_parts(const struct chunk *chunk, size_t first, size_t count,
                                  size_t width, uint64_t flip, struct parts *restrict parts)
{
    uint64_t offsets[COLUMN_BLOCK + 1], falls = 0;
    for (size_t i = 0; i <= count; i++)
        offsets[i] = key_load(chunk->values, (unsigned)width, first + i);
    __asm__("" : : "r"(offsets) : "memory"); // the originals may not be read again
    for (size_t i = 0; i < count; i++)
        falls |= (offsets[i + 1] - offsets[i]) >> 32;
    struct text data = *chunk->data;
    if (falls || offsets[0] > offsets[count] || data.length < sizeof(uint64_t) ||
        offsets[count] > data.length - sizeof(uint64_t))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t length = (offsets[i + 1] - offsets[i]) & ((size_t)parts->nulls[i] - 1);
        const char *bytes = data.bytes + offsets[i];
        parts->strings[i] = (struct text){bytes, length};
        parts->values[i] = (__builtin_bswap64(load_unaligned(bytes)) & high_bytes(length)) ^ flip;
    }
    return true;
}

SPECIALIZED size_t read_offset_strings(size_t width, uint64_t flip, unsigned part,
                                       struct cells cells, struct parts *restrict parts)
{
    if (!cells.list && !part &&
        read_first_parts(cells.first.chunk, cells.first.at, cells.count, width, flip, parts))
        return SIZE_MAX;
    return read_strings(LAYOUT_OFFSET_BYTES, width, flip, part, cells, parts);
}

SPECIALIZED void read_wide(size_t limbs, bool is_signed, uint64_t flip, unsigned part,
                           struct cells cells, uint64_t *restrict values)
{
    const uint64_t top = UINT64_C(1) << 63, sign = is_signed ? top : 0;
    for (size_t i = 0; i < cells.count; i++) {
        struct cell cell = cell_at(cells, i);
        const uint64_t *limb = (const uint64_t *)cell.chunk->values + cell.at * limbs;
        uint64_t extension = -((limb[limbs - 1] & sign) >> 63),
                 excess = (limb[0] ^ extension) >> 63;
        for (size_t high = 1; high < limbs; high++)
            excess |= limb[high] ^ extension;
        uint64_t clamped = excess ? ~extension : limb[0] ^ top;
        values[i] = (part ? limb[limbs - part] ^ (part == 1 ? sign : 0) : clamped) ^ flip;
    }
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

SPECIALIZED void read_numbers(const struct column *column, struct key_code code, struct cells cells,
                              uint64_t *values)
{
    if (!cells.list && column->layout == LAYOUT_NUMBERS) {
        encode_all(code, cells.first.chunk->values + cells.first.at * code.size, cells.count,
                   values);
        return;
    }
    for (size_t i = 0; i < cells.count; i++) {
        struct cell cell = cell_at(cells, i);
        const char *keys = cell.chunk->values;
        values[i] = key_encode(code, column->layout == LAYOUT_NUMBERS
                                         ? key_load(keys, code.size, cell.at)
                                         : column->layout == LAYOUT_BITS && bit_at(keys, cell.at));
    }
}

SPECIALIZED uint32_t rank_of(const struct dictionary *dictionary, size_t entry)
{
    if (!dictionary->coarse_ranks)
        return dictionary->ranks[entry];
    if (__builtin_expect(bit_at(dictionary->is_unusual, entry), false))
        return (uint32_t)dictionary->coarse_ranks[entry];
    return (uint32_t)dictionary->usual_rank;
}

SPECIALIZED size_t read_codes(const struct column *column, unsigned part, struct cells cells,
                              struct parts *restrict parts)
{
    const struct dictionary dictionary = *column->dictionary;
    uint64_t greatest = dtype_greatest(column->dtype);
    size_t fault = SIZE_MAX;
    read_numbers(column,
                 (struct key_code){.ceiling = UINT64_MAX, .size = dtypes[column->dtype].size},
                 cells, parts->values);
    for (size_t i = 0; i < cells.count; i++) {
        const struct chunk *chunk = cell_at(cells, i).chunk;
        uint64_t code = load_once((const char *)parts->values, sizeof code, i), value = NULL_ENTRY;
        size_t entry = chunk->child_start + code;
        if (__builtin_expect(code < chunk->child_size && code <= greatest, true))
            value = part == PART_ENTRY ? entry : rank_of(&dictionary, entry);
        else if (!parts->nulls[i])
            fault = min_size(fault, i);
        parts->values[i] = value;
    }
    uint8_t *nulls = (uint8_t *)parts->nulls;
    for (size_t i = 0; i < cells.count; i++)
        nulls[i] |= parts->values[i] == NULL_ENTRY;
    return fault;
}

// Returns the first that points nowhere, or SIZE_MAX. The nulls are known.
SPECIALIZED size_t read_values(const struct column *column, unsigned part, struct cells cells,
                               struct parts *parts)
{
    uint64_t flip = column->order.descending ? UINT64_MAX : 0;
    bool is_signed = column->dtype == DTYPE_INT64;
    if (column->dictionary)
        return read_codes(column, part, cells, parts);
    if (column->layout == LAYOUT_OFFSET_BYTES && column->width == 4)
        return read_offset_strings(4, flip, part, cells, parts);
    if (column->layout == LAYOUT_OFFSET_BYTES)
        return read_offset_strings(8, flip, part, cells, parts);
    if (column->layout == LAYOUT_VIEWS && !part)
        return read_strings(LAYOUT_VIEWS, sizeof(struct view), flip, 0, cells, parts);
    if (column->layout == LAYOUT_VIEWS)
        return read_strings(LAYOUT_VIEWS, sizeof(struct view), flip, part, cells, parts);
    if (column->layout == LAYOUT_FIXED_BYTES)
        return read_strings(LAYOUT_FIXED_BYTES, column->width, flip, part, cells, parts);
    if (column_limbs(column) == 2 && part == 0)
        read_wide(2, is_signed, flip, 0, cells, parts->values);
    else if (column_limbs(column) == 2)
        read_wide(2, is_signed, flip, part == 1 ? 1 : 2, cells, parts->values);
    else if (column_limbs(column))
        read_wide(column_limbs(column), is_signed, flip, part, cells, parts->values);
    else
        read_numbers(column, key_code_of(column->dtype, column->order), cells, parts->values);
    return SIZE_MAX;
}

// The processor's own prefetching stops at each page, and while the caller works.
static void prefetch_beyond(const char *block, size_t size)
{
    for (size_t at = 0; at < size; at += CACHE_LINE)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): no pointer may pass its array's end
        __builtin_prefetch((const char *)((uintptr_t)block + 2 * size + at));
}

SPECIALIZED void read_neighbouring_nulls(const char *validity, size_t first, size_t count,
                                         bool *nulls)
{
    const uint64_t ones = UINT64_C(0x0101010101010101), own_bits = UINT64_C(0x8040201008040201);
    size_t i = 0;
    for (; i < count && (first + i) % 8; i++)
        nulls[i] = !bit_at(validity, first + i);
    for (; i + 8 <= count; i += 8) { // a byte's bits, each to a byte
        uint64_t spread = (uint8_t)~validity[(first + i) / 8] * ones & own_bits;
        spread = (spread + 0x7f * ones) >> 7 & ones;
        memcpy(nulls + i, &spread, sizeof spread);
    }
    for (; i < count; i++)
        nulls[i] = !bit_at(validity, first + i);
}

WIDE_VECTORS static size_t read_neighbours(const struct column *column, unsigned part,
                                           struct cell first, size_t count, struct parts *parts)
{
    // Copies, which the compiler knows that nothing writes.
    struct chunk chunk = *first.chunk;
    struct text data = column->layout == LAYOUT_OFFSET_BYTES ? *chunk.data : (struct text){0};
    chunk.data = column->layout == LAYOUT_OFFSET_BYTES ? &data : chunk.data;
    size_t width = column_width(column);
    if (width && width <= CACHE_LINE)
        prefetch_beyond(chunk.values + first.at * width, count * width);
    if (chunk.validity)
        read_neighbouring_nulls(chunk.validity, first.at, count, parts->nulls);
    else
        memset(parts->nulls, column->layout == LAYOUT_NULL, count);
    return read_values(column, part, (struct cells){NULL, {&chunk, first.at}, count}, parts);
}

static size_t read_scattered(const struct column *column, unsigned part, const uint32_t *positions,
                             size_t first, size_t count, struct parts *parts)
{
    struct cell cells[COLUMN_BLOCK];
    find_cells(column, positions, first, count, cells);
    for (size_t i = 0; i < count; i++) {
        const char *validity = cells[i].chunk->validity;
        parts->nulls[i] = validity ? !bit_at(validity, cells[i].at) : column->layout == LAYOUT_NULL;
    }
    return read_values(column, part, (struct cells){cells, .count = count}, parts);
}

static void read_scattered_numbers(const struct column *column, const uint32_t *positions,
                                   size_t count, struct parts *restrict parts)
{
    const struct chunk chunk = column->only;
    struct key_code code = key_code_of(column->dtype, column->order);
    _Alignas(uint64_t) char keys[COLUMN_BLOCK * sizeof(uint64_t)];
    keys_gather(keys, chunk.values + chunk.skip * code.size, code.size, positions, count);
    memset(parts->nulls, false, count);
    for (size_t i = 0; chunk.validity && i < count; i++)
        parts->nulls[i] = !bit_at(chunk.validity, chunk.skip + positions[i]);
    encode_all(code, keys, count, parts->values);
}

void column_read(const struct column *column, unsigned part, const uint32_t *positions,
                 size_t first, size_t count, struct parts *parts)
{
    parts->fault = SIZE_MAX;
    if (positions && column->layout == LAYOUT_NUMBERS && !column->chunks && !column->dictionary) {
        read_scattered_numbers(column, positions, count, parts);
        return;
    }
    struct cell cell = {0}, last = {0};
    if (!positions) {
        find_cells(column, NULL, first, 1, &cell);
        find_cells(column, NULL, first + count - 1, 1, &last);
    }
    size_t fault = cell.chunk && cell.chunk == last.chunk
                       ? read_neighbours(column, part, cell, count, parts)
                       : read_scattered(column, part, positions, first, count, parts);
    if (fault != SIZE_MAX)
        parts->fault = positions ? positions[fault] : first + fault;
}

// Short strings cannot cost much however they lie, so threads need not contend to count them.
bool parts_spend(const struct parts *parts, size_t count, atomic_llong *allowance)
{
    enum { SHORT_STRING = 256 };
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += parts->strings[i].length;
    return bytes <= count * SHORT_STRING ||
           atomic_fetch_sub(allowance, (long long)bytes) >= (long long)bytes;
}
