#include "core/take/gather.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

// For the loops whose layout and width are constants, so that a copy is one move.
#define SPECIALIZED static inline __attribute__((always_inline))

enum { BLOCK = 256, SHORT_STRING = 16, LONG_STRING = 64 };

static const char nothing[LONG_STRING];

static void note_fault(struct gather *gather, size_t index, enum fault fault)
{
    note_failure(&gather->fault, (size_t)gather->positions[index] * FAULTS + fault);
}

// Finds a grain's values. Most grains of a routed column lie in one chunk, and need no search.
struct cursor {
    const struct node *node;
    const uint32_t *positions;
    const struct chunk *only;
    size_t shift; // from a position to its place in that
};

WIDE_VECTORS static bool all_within(const uint32_t *positions, size_t count, uint32_t start,
                                    uint32_t length)
{
    uint32_t farthest = 0;
    for (size_t i = 0; i < count; i++)
        farthest = positions[i] - start > farthest ? positions[i] - start : farthest;
    return farthest < length;
}

static struct cursor open_cursor(const struct gather *gather, struct grain grain)
{
    const struct chunks *chunks = &gather->node->chunks;
    const uint32_t *positions = gather->positions + grain.begin;
    size_t index = node_chunk_of(gather->node, *positions), count = grain.end - grain.begin;
    uint32_t start = chunks->starts[index], length = chunks->starts[index + 1] - start;
    bool alone =
        chunks->count == 1 || (all_within(positions, min_size(count, BLOCK), start, length) &&
                               all_within(positions, count, start, length));
    return (struct cursor){gather->node, gather->positions, alone ? &chunks->items[index] : NULL,
                           chunks->items[index].skip - start};
}

SPECIALIZED struct cell cell_of(struct cursor cursor, size_t index)
{
    size_t position = cursor.positions[index];
    return cursor.only ? (struct cell){cursor.only, position + cursor.shift}
                       : node_cell(cursor.node, position);
}

// Each step is taken for a whole block before the next, so that the cache misses overlap.
SPECIALIZED size_t find_cells(struct cursor cursor, size_t first, size_t end, size_t width,
                              struct cell cells[BLOCK])
{
    size_t count = min_size(end - first, BLOCK);
    for (size_t i = 0; i < count; i++) {
        cells[i] = cell_of(cursor, first + i);
        __builtin_prefetch(cells[i].chunk->values + cells[i].at * width);
    }
    return count;
}

// Returns how many are clear.
SPECIALIZED size_t copy_bits(const struct gather *gather, struct grain grain, size_t buffer)
{
    struct cursor cursor = open_cursor(gather, grain);
    size_t set = 0;
    for (size_t first = grain.begin; first < grain.end; first += 64) {
        size_t count = min_size(64, grain.end - first);
        uint64_t word = 0;
        for (size_t i = count; i-- > 0;) {
            struct cell cell = cell_of(cursor, first + i);
            word = 2 * word + (buffer == BUFFER_VALIDITY ? cell_is_valid(cell)
                                                         : bit_at(cell.chunk->values, cell.at));
        }
        set += (size_t)__builtin_popcountll(word);
        memcpy(gather->buffers[buffer] + first / 8, &word, divide_up(count, 8));
    }
    return grain.end - grain.begin - set;
}

void gather_validity(void *context, struct grain grain)
{
    struct gather *gather = context;
    gather->null_count += copy_bits(gather, grain, BUFFER_VALIDITY);
}

SPECIALIZED void copy_fixed(const struct gather *gather, struct grain grain, size_t width)
{
    struct cursor cursor = open_cursor(gather, grain);
    char *to = gather->buffers[BUFFER_VALUES];
    size_t first = grain.begin;
    if (cursor.only) {
        const char *from = cursor.only->values;
        for (; first + TUNE_TAKE_AHEAD < grain.end; first++) {
            __builtin_prefetch(from +
                               (cursor.positions[first + TUNE_TAKE_AHEAD] + cursor.shift) * width);
            memcpy(to + first * width, from + (cursor.positions[first] + cursor.shift) * width,
                   width);
        }
    }
    for (struct cell cells[BLOCK]; first < grain.end; first += BLOCK)
        for (size_t i = 0, count = find_cells(cursor, first, grain.end, width, cells); i < count;
             i++)
            memcpy(to + (first + i) * width, cells[i].chunk->values + cells[i].at * width, width);
}

static void copy_any_fixed(const struct gather *gather, struct grain grain)
{
    size_t width = gather->node->chunks.type.width;
    if (width == 16)
        copy_fixed(gather, grain, 16);
    else if (width == 8)
        copy_fixed(gather, grain, 8);
    else if (width == 4)
        copy_fixed(gather, grain, 4);
    else if (width == 2)
        copy_fixed(gather, grain, 2);
    else if (width == 1)
        copy_fixed(gather, grain, 1);
    else if (width)
        copy_fixed(gather, grain, width);
}

// Taken as they are, the codes would still count within their own chunk's dictionary.
static void copy_codes(struct gather *gather, struct grain grain)
{
    struct cursor cursor = open_cursor(gather, grain);
    struct type type = gather->node->chunks.type;
    const uint32_t *codes = gather->node->codebook->codes;
    size_t greatest = dtype_greatest(type.dtype);
    struct cell cells[BLOCK];
    for (size_t first = grain.begin; first < grain.end; first += BLOCK) {
        for (size_t i = 0, count = find_cells(cursor, first, grain.end, type.width, cells);
             i < count; i++) {
            size_t code = 0, entry;
            if (cell_is_valid(cells[i])) {
                if (cell_entry(cells[i], type.dtype, &entry))
                    code = codes ? codes[entry] : entry;
                else
                    note_fault(gather, first + i, FAULT_CODE);
            }
            if (code > greatest)
                note_fault(gather, first + i, FAULT_NARROW_CODE);
            key_store(gather->buffers[BUFFER_VALUES], (unsigned)type.width, first + i, code);
        }
    }
}

struct strings {
    struct text all[BLOCK];
    size_t count;
    size_t bytes; // that they take of the data buffer
    size_t slack; // bytes that may be read from the start of any that is not inline
};

SPECIALIZED size_t data_length(enum layout layout, struct text string)
{
    return layout == LAYOUT_VIEWS && string.length <= VIEW_INLINE_BYTES ? 0 : string.length;
}

// A null has no bytes, and its offsets or its view are not read.
SPECIALIZED void read_strings(struct gather *gather, struct cursor cursor, size_t first, size_t end,
                              enum layout layout, size_t width, bool wants_bytes,
                              struct strings *restrict strings)
{
    struct cell cells[BLOCK];
    size_t count = find_cells(cursor, first, end, width, cells), bytes = 0;
    size_t slack = sizeof nothing;
    for (size_t i = 0; i < count; i++) {
        struct text string;
        size_t room = 0;
        bool valid = cell_is_valid(cells[i]);
        if (!valid || !cell_string(cells[i], layout, width, &string, &room)) {
            string = (struct text){nothing, 0};
            if (valid)
                note_fault(gather, first + i, FAULT_DATA);
        } else if (wants_bytes && (layout != LAYOUT_VIEWS || string.length > VIEW_INLINE_BYTES)) {
            __builtin_prefetch(string.bytes);
            __builtin_prefetch(string.bytes + string.length);
            slack = min_size(slack, room);
        }
        bytes += data_length(layout, string);
        if (wants_bytes)
            strings->all[i] = string;
    }
    strings->count = count;
    strings->bytes = bytes;
    strings->slack = slack;
}

SPECIALIZED void measure_strings(struct gather *gather, struct grain grain, enum layout layout,
                                 size_t width)
{
    struct cursor cursor = open_cursor(gather, grain);
    struct strings strings;
    size_t total = 0;
    for (size_t first = grain.begin; first < grain.end; first += BLOCK) {
        read_strings(gather, cursor, first, grain.end, layout, width, false, &strings);
        total += strings.bytes;
    }
    gather->starts[grain.index + 1] = total;
}

// Twelve bytes can be read at any string that a view gave.
SPECIALIZED void write_view(char *to, struct text string, size_t offset)
{
    uint32_t head[2] = {(uint32_t)string.length};
    uint64_t tail;
    memcpy(&head[1], string.bytes, sizeof *head);
    memcpy(&tail, string.bytes + sizeof *head, sizeof tail);
    tail = string.length > VIEW_INLINE_BYTES ? (uint64_t)offset << 32 : tail;
    memcpy(to, head, sizeof head);
    memcpy(to + sizeof head, &tail, sizeof tail);
}

// Lengths are hard to predict, so a string of up to `span` bytes is copied as that many. The next
// overwrites the excess.
SPECIALIZED void write_strings(const struct gather *gather, const struct strings *strings,
                               size_t first, size_t at, enum layout layout, size_t width,
                               size_t span)
{
    char *values = gather->buffers[BUFFER_VALUES], *data = gather->buffers[BUFFER_DATA];
    for (size_t i = 0, count = strings->count; i < count; i++) {
        struct text string = strings->all[i];
        size_t length = data_length(layout, string);
        if (layout == LAYOUT_VIEWS)
            write_view(values + (first + i) * width, string, at);
        else
            key_store(values, (unsigned)width, first + i + 1, at + length);
        if (length <= span)
            memcpy(data + at, layout == LAYOUT_VIEWS && !length ? nothing : string.bytes, span);
        else
            memcpy(data + at, string.bytes, length);
        at += length;
    }
}

SPECIALIZED void copy_strings(struct gather *gather, struct grain grain, enum layout layout,
                              size_t width)
{
    struct cursor cursor = open_cursor(gather, grain);
    size_t at = gather->starts[grain.index], end = gather->starts[grain.index + 1];
    struct strings strings;
    for (size_t first = grain.begin; first < grain.end; first += BLOCK) {
        read_strings(gather, cursor, first, grain.end, layout, width, true, &strings);
        if (strings.bytes > end - at) {
            note_fault(gather, grain.begin, FAULT_CHANGED);
            return;
        }
        if (min_size(strings.slack, end - at - strings.bytes) < LONG_STRING)
            write_strings(gather, &strings, first, at, layout, width, 0);
        else if (strings.bytes <= strings.count * SHORT_STRING * 2 / 3)
            write_strings(gather, &strings, first, at, layout, width, SHORT_STRING);
        else
            write_strings(gather, &strings, first, at, layout, width, LONG_STRING);
        at += strings.bytes;
    }
    if (at != end)
        note_fault(gather, grain.begin, FAULT_CHANGED);
}

#define FOR_ITS_STRINGS(function, gather, grain)                                                   \
    ((gather)->node->chunks.type.layout == LAYOUT_VIEWS                                            \
         ? function(gather, grain, LAYOUT_VIEWS, sizeof(struct view))                              \
     : (gather)->node->chunks.type.width == sizeof(int32_t)                                        \
         ? function(gather, grain, LAYOUT_OFFSET_BYTES, sizeof(int32_t))                           \
         : function(gather, grain, LAYOUT_OFFSET_BYTES, sizeof(int64_t)))

void gather_measure_strings(void *context, struct grain grain)
{
    struct gather *gather = context;
    FOR_ITS_STRINGS(measure_strings, gather, grain);
}

void gather_values(void *context, struct grain grain)
{
    struct gather *gather = context;
    const struct node *node = gather->node;
    if (node_has_strings(node))
        FOR_ITS_STRINGS(copy_strings, gather, grain);
    else if (node->chunks.type.layout == LAYOUT_BITS)
        copy_bits(gather, grain, BUFFER_VALUES);
    else if (node->codebook)
        copy_codes(gather, grain);
    else
        copy_any_fixed(gather, grain);
}

// A null has no items, unless all lists have the same number. `kept` go into the result.
static bool read_list(const struct gather *gather, size_t index, size_t end, struct extent *items,
                      size_t *kept)
{
    struct type type = gather->node->chunks.type;
    struct cell cell = node_cell(gather->node, gather->positions[index]);
    if (type.layout == LAYOUT_LIST && index + TUNE_TAKE_AHEAD < end) {
        struct cell later = node_cell(gather->node, gather->positions[index + TUNE_TAKE_AHEAD]);
        __builtin_prefetch(later.chunk->values + later.at * type.width);
    }
    *items = (struct extent){0, *kept = 0};
    if (type.layout == LAYOUT_LIST && !cell_is_valid(cell))
        return true;
    if (!cell_items(cell, type.layout, type.width, items))
        return false;
    *kept =
        gather->item_order ? segments_length(&gather->item_order->segments, index) : items->length;
    return true;
}

void gather_measure_lists(void *context, struct grain grain)
{
    struct gather *gather = context;
    size_t total = 0, kept;
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct extent items;
        if (!read_list(gather, i, grain.end, &items, &kept))
            note_fault(gather, i, FAULT_DATA);
        total += kept;
    }
    gather->starts[grain.index + 1] = total;
}

static bool choose_items(const struct gather *gather, size_t index, struct grain grain, size_t *at)
{
    const struct answer *order = gather->item_order;
    struct extent items;
    size_t kept;
    if (!read_list(gather, index, grain.end, &items, &kept) ||
        kept > gather->starts[grain.index + 1] - *at)
        return false;
    size_t first = order ? segments_start(&order->segments, index) : 0;
    for (size_t k = 0; k < kept; k++) {
        size_t item = order ? ((const uint32_t *)order->values)[first + k] : k;
        if (item >= items.length)
            return false;
        gather->items[(*at)++] = (uint32_t)(items.start + item);
    }
    return true;
}

void gather_items(void *context, struct grain grain)
{
    struct gather *gather = context;
    char *offsets = gather->buffers[BUFFER_VALUES];
    size_t at = gather->starts[grain.index], i = grain.begin;
    for (; i < grain.end && choose_items(gather, i, grain, &at); i++)
        if (offsets)
            key_store(offsets, (unsigned)gather->node->chunks.type.width, i + 1, at);
    if (i < grain.end || at != gather->starts[grain.index + 1])
        note_fault(gather, grain.begin, FAULT_CHANGED);
}
