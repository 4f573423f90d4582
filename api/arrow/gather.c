#include "api/arrow/gather.h"

#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

enum fault { FAULT_DATA, FAULT_CODE, FAULT_NARROW_CODE, FAULT_CHANGED, FAULTS };

// A read at a random position costs at least a cache line.
enum { MIN_BYTES_A_VALUE = 64 };

enum { STRING_BLOCK = 64 };

// Beyond any memory, and small enough to be added up.
#define VAST ((size_t)1 << 44)

static size_t position_of(const struct gather *gather, size_t index)
{
    return gather->positions ? gather->positions[index] : index;
}

static struct cell cell_of(const struct gather *gather, size_t index)
{
    return cell_at(gather->node, position_of(gather, index));
}

static void note_fault(struct gather *gather, size_t index, enum fault fault)
{
    note_failure(&gather->fault, position_of(gather, index) * FAULTS + fault);
}

static bool run(struct gather *gather, grain_function *function)
{
    const struct node *node = gather->node;
    struct stream *stream = node->chunks.stream;
    if (!schedule_check_wanted(&stream->exchange->job.schedule, stream->error))
        return false;
    parallel_for(codec_threads(stream->exchange), gather->count, gather->step, function, gather);
    if (gather->fault == SIZE_MAX)
        return true;
    struct quoted name = quote(node->column);
    enum fault fault = gather->fault % FAULTS;
    if (fault == FAULT_CHANGED)
        return error_invalid(stream->error, "column %s changed while it was being read", name.text);
    if (fault == FAULT_NARROW_CODE)
        return error_set(stream->error, ERROR_TOO_LARGE,
                         "the dictionaries of column %s together have more entries than %s codes "
                         "can count; send wider codes",
                         name.text, dtypes[node->chunks.type.dtype].name);
    return error_invalid(stream->error,
                         "column %s: the value at position %zu points outside its %s", name.text,
                         gather->fault / FAULTS, fault == FAULT_CODE ? "dictionary" : "data");
}

// Reads from `first` on, and returns how many. Each step is taken for all before the next, so that
// their cache misses overlap. A null has no bytes, and its offsets or its view are not read.
static size_t read_strings(struct gather *gather, size_t first, size_t end,
                           struct text strings[STRING_BLOCK])
{
    size_t count = min_size(end - first, STRING_BLOCK);
    struct cell cells[STRING_BLOCK];
    for (size_t i = 0; i < count; i++) {
        cells[i] = cell_of(gather, first + i);
        __builtin_prefetch(cells[i].chunk->values + cells[i].at * gather->node->chunks.type.width);
    }
    for (size_t i = 0; i < count; i++) {
        struct text bytes;
        strings[i] = text_of("");
        if (!cell_is_valid(cells[i]))
            continue;
        if (cell_bytes(cells[i], gather->node->chunks.type.layout, gather->node->chunks.type.width,
                       &bytes))
            strings[i] = bytes;
        else
            note_fault(gather, first + i, FAULT_DATA);
    }
    return count;
}

// What a string takes of the data buffer.
static size_t data_length(const struct gather *gather, struct text string)
{
    bool is_view = gather->node->chunks.type.layout == LAYOUT_VIEWS;
    return is_view && string.length <= VIEW_INLINE_BYTES ? 0 : string.length;
}

// Likewise a null has no items, unless all lists have the same number. `kept` go into the reply.
static bool read_list(const struct gather *gather, size_t index, struct extent *items, size_t *kept)
{
    struct cell cell = cell_of(gather, index);
    *items = (struct extent){0, *kept = 0};
    if (gather->node->chunks.type.layout == LAYOUT_LIST && !cell_is_valid(cell))
        return true;
    if (!cell_items(cell, gather->node->chunks.type.layout, gather->node->chunks.type.width, items))
        return false;
    *kept =
        gather->item_order ? segments_length(&gather->item_order->segments, index) : items->length;
    return true;
}

static void measure_strings(void *context, struct grain grain)
{
    struct gather *gather = context;
    struct text strings[STRING_BLOCK];
    size_t total = 0;
    for (size_t first = grain.begin; first < grain.end; first += STRING_BLOCK)
        for (size_t i = 0, count = read_strings(gather, first, grain.end, strings); i < count; i++)
            total += data_length(gather, strings[i]);
    gather->starts[grain.index + 1] = total;
}

static void measure_lists(void *context, struct grain grain)
{
    struct gather *gather = context;
    size_t total = 0, kept;
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct extent items;
        if (!read_list(gather, i, &items, &kept))
            note_fault(gather, i, FAULT_DATA);
        total += kept;
    }
    gather->starts[grain.index + 1] = total;
}

// Gives each grain its room. A grain that then finds it needs more, or less, has been rewritten.
static bool measure(struct gather *gather, grain_function *function, size_t *total)
{
    const struct node *node = gather->node;
    struct stream *stream = node->chunks.stream;
    size_t grains = divide_up(gather->count, gather->step);
    size_t *starts = gather->starts = stream_alloc(stream, (grains + 1) * sizeof *starts);
    if (!starts || !run(gather, function))
        return false;
    starts[0] = 0;
    for (size_t i = 0; i < grains; i++)
        starts[i + 1] = min_size(starts[i] + starts[i + 1], VAST);
    *total = starts[grains];
    bool is_large = node->chunks.type.layout == LAYOUT_OFFSET_BYTES && node->chunks.type.width == 8;
    return *total <= INT32_MAX || is_large ||
           error_set(stream->error, ERROR_TOO_LARGE,
                     "column %s would hold %zu %s, more than 32-bit offsets can reach; send %s",
                     quote(node->column).text, *total, node->child_count ? "items" : "bytes",
                     node->child_count ? "fewer rows" : "it as large_string or large_binary");
}

static bool choose_items(const struct gather *gather, size_t index, size_t *at, size_t end)
{
    const struct answer *order = gather->item_order;
    struct extent items;
    size_t kept;
    if (!read_list(gather, index, &items, &kept) || kept > end - *at)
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

static void list_items(void *context, struct grain grain)
{
    struct gather *gather = context;
    size_t at = gather->starts[grain.index], end = gather->starts[grain.index + 1], i = grain.begin;
    for (; i < grain.end && choose_items(gather, i, &at, end); i++)
        if (gather->offsets)
            key_store(gather->offsets, (unsigned)gather->node->chunks.type.width, i + 1, at);
    if (i < grain.end || at != end)
        note_fault(gather, grain.begin, FAULT_CHANGED);
}

static bool measure_items(struct gathers *gathers, struct gather *gather)
{
    const struct node *node = gather->node;
    struct stream *stream = node->chunks.stream;
    size_t total;
    if (!measure(gather, measure_lists, &total) ||
        !(gather->items = stream_alloc(stream, total * sizeof *gather->items)))
        return false;
    if (node->chunks.type.layout == LAYOUT_LIST) {
        gather->sizes[BUFFER_VALUES] = (gather->count + 1) * node->chunks.type.width;
        if (!(gather->offsets = stream_alloc(stream, gather->sizes[BUFFER_VALUES])))
            return false;
        memset(gather->offsets, 0, node->chunks.type.width);
    }
    return run(gather, list_items) &&
           gather_measure(gathers, node->children, gather->items, total, NULL);
}

// A multiple of eight, so that no two grains share a byte of bits.
static size_t step_of(const struct node *node)
{
    size_t bytes = node->bytes + (node->child_count ? node->children->bytes : 0);
    size_t average = bytes / max_size(chunks_length(&node->chunks), 1);
    return round_up(divide_up(TUNE_COPY_GRAIN, max_size(average, MIN_BYTES_A_VALUE)), 8);
}

bool gather_measure(struct gathers *gathers, const struct node *node, const uint32_t *positions,
                    size_t count, const struct answer *item_order)
{
    struct type type = node->chunks.type;
    struct gather *gather = stream_alloc(node->chunks.stream, sizeof *gather);
    if (!gather)
        return false;
    *gather =
        (struct gather){node,
                        positions,
                        count,
                        item_order,
                        .buffer_count = node_buffer_count(node) + (type.layout == LAYOUT_VIEWS),
                        .step = step_of(node),
                        .fault = SIZE_MAX};
    *(gathers->last ? &gathers->last->next : &gathers->first) = gather;
    gathers->last = gather;
    gathers->count++;

    size_t *sizes = gather->sizes;
    sizes[BUFFER_VALIDITY] = node->has_nulls ? divide_up(count, 8) : 0;
    switch (type.layout) {
    case LAYOUT_STRUCT:
        for (size_t i = 0; i < node->child_count; i++)
            if (!gather_measure(gathers, &node->children[i], positions, count, NULL))
                return false;
        return true;
    case LAYOUT_LIST:
    case LAYOUT_FIXED_LIST:
        return measure_items(gathers, gather);
    case LAYOUT_OFFSET_BYTES:
    case LAYOUT_VIEWS:
        sizes[BUFFER_VALUES] = (count + (type.layout == LAYOUT_OFFSET_BYTES)) * type.width;
        return measure(gather, measure_strings, &sizes[BUFFER_DATA]);
    case LAYOUT_BITS:
        sizes[BUFFER_VALUES] = divide_up(count, 8);
        return true;
    default:
        sizes[BUFFER_VALUES] = min_size(count * type.width, VAST);
        return true;
    }
}

// Returns how many are clear.
static size_t fill_bits(const struct gather *gather, struct grain grain, size_t buffer)
{
    size_t set = 0;
    for (size_t first = grain.begin; first < grain.end; first += 8) {
        unsigned byte = 0;
        for (size_t i = first; i < min_size(first + 8, grain.end); i++) {
            struct cell cell = cell_of(gather, i);
            unsigned bit = buffer == BUFFER_VALIDITY ? cell_is_valid(cell)
                                                     : bit_at(cell.chunk->values, cell.at);
            byte |= bit << (i - first);
            set += bit;
        }
        gather->buffers[buffer][first / 8] = (char)byte;
    }
    return grain.end - grain.begin - set;
}

static inline void copy_values(const struct gather *gather, struct grain grain, size_t width)
{
    char *to = gather->buffers[BUFFER_VALUES];
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct cell cell = cell_of(gather, i);
        memcpy(to + i * width, cell.chunk->values + cell.at * width, width);
    }
}

// The common widths are constants, so that a copy is one move.
static void fill_values(const struct gather *gather, struct grain grain)
{
    size_t width = gather->node->chunks.type.width;
    if (width == sizeof(uint64_t))
        copy_values(gather, grain, sizeof(uint64_t));
    else if (width == sizeof(uint32_t))
        copy_values(gather, grain, sizeof(uint32_t));
    else
        copy_values(gather, grain, width);
}

static void fill_codes(struct gather *gather, struct grain grain)
{
    const struct node *node = gather->node;
    const uint32_t *codes = node->codebook->used->codes;
    size_t greatest = dtype_greatest(node->chunks.type.dtype);
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct cell cell = cell_of(gather, i);
        size_t code = 0, entry;
        if (cell_is_valid(cell)) {
            if (cell_entry(cell, node->chunks.type.dtype, &entry))
                code = codes ? codes[entry] : entry;
            else
                note_fault(gather, i, FAULT_CODE);
        }
        if (code > greatest)
            note_fault(gather, i, FAULT_NARROW_CODE);
        key_store(gather->buffers[BUFFER_VALUES], (unsigned)node->chunks.type.width, i, code);
    }
}

static void write_view(char *to, struct text bytes, size_t offset)
{
    struct view view = {.length = (uint32_t)bytes.length};
    bool inlined = bytes.length <= VIEW_INLINE_BYTES;
    view.offset = inlined ? 0 : (uint32_t)offset;
    memcpy(to, &view, sizeof view);
    memcpy(to + sizeof view.length, bytes.bytes, inlined ? bytes.length : sizeof view.prefix);
}

// False unless the strings take exactly the grain's room.
static bool copy_strings(struct gather *gather, struct grain grain)
{
    struct type type = gather->node->chunks.type;
    char *values = gather->buffers[BUFFER_VALUES], *data = gather->buffers[BUFFER_DATA];
    size_t at = gather->starts[grain.index], end = gather->starts[grain.index + 1];
    struct text strings[STRING_BLOCK];
    for (size_t first = grain.begin; first < grain.end; first += STRING_BLOCK) {
        size_t count = read_strings(gather, first, grain.end, strings);
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(strings[i].bytes);
        for (size_t i = 0; i < count; i++) {
            size_t length = data_length(gather, strings[i]);
            if (length > end - at)
                return false;
            if (type.layout == LAYOUT_VIEWS)
                write_view(values + (first + i) * type.width, strings[i], at);
            else
                key_store(values, (unsigned)type.width, first + i + 1, at + length);
            memcpy(data + at, strings[i].bytes, length);
            at += length;
        }
    }
    return at == end;
}

static void fill_strings(struct gather *gather, struct grain grain)
{
    if (!copy_strings(gather, grain))
        note_fault(gather, grain.begin, FAULT_CHANGED);
}

static void fill(void *context, struct grain grain)
{
    struct gather *gather = context;
    enum layout layout = gather->node->chunks.type.layout;
    if (gather->node->has_nulls)
        gather->null_count += fill_bits(gather, grain, BUFFER_VALIDITY);
    if (layout == LAYOUT_NULL)
        gather->null_count += grain.end - grain.begin;
    else if (layout == LAYOUT_BITS)
        fill_bits(gather, grain, BUFFER_VALUES);
    else if (layout == LAYOUT_OFFSET_BYTES || layout == LAYOUT_VIEWS)
        fill_strings(gather, grain);
    else if (gather->node->codebook)
        fill_codes(gather, grain);
    else if (layout < LAYOUT_LIST)
        fill_values(gather, grain);
}

bool gather_fill(struct gather *gather)
{
    struct type type = gather->node->chunks.type;
    if (type.layout == LAYOUT_LIST)
        memcpy(gather->buffers[BUFFER_VALUES], gather->offsets, gather->sizes[BUFFER_VALUES]);
    if (type.layout == LAYOUT_OFFSET_BYTES)
        memset(gather->buffers[BUFFER_VALUES], 0, type.width);
    return run(gather, fill);
}
