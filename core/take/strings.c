// Gathers strings, by offsets or by views. A grain first finds its strings, then claims room for
// them after the grain before, and then copies them. So each offset is fetched only once.
#include "core/memory/copy.h"
#include "core/take/walk.h"

#include <sched.h>

enum { MOVE = 16, SHORT_STRING = MOVE, MEDIUM_STRING = 3 * MOVE, LONG_STRING = 192, SPINS = 1000 };

// Calls a specialized function with the node's layout and width.
#define BY_LAYOUT(function, gather, ...)                                                           \
    ((gather)->node->chunks.type.layout == LAYOUT_VIEWS                                            \
         ? BY_CHUNKS(function, gather, __VA_ARGS__, LAYOUT_VIEWS, sizeof(struct view))             \
     : (gather)->node->chunks.type.width == sizeof(int32_t)                                        \
         ? BY_CHUNKS(function, gather, __VA_ARGS__, LAYOUT_OFFSET_BYTES, sizeof(int32_t))          \
         : BY_CHUNKS(function, gather, __VA_ARGS__, LAYOUT_OFFSET_BYTES, sizeof(int64_t)))

// A null has no bytes, and its offsets or its view are not read. Nor has one that points nowhere.
SPECIALIZED bool read_string(struct cell cell, enum layout layout, size_t width,
                             struct text *string)
{
    static const char nothing[MOVE];
    bool is_valid = cell_is_valid(cell);
    if (__builtin_expect(is_valid && cell_bytes(cell, layout, width, string), true))
        return true;
    *string = (struct text){nothing, 0};
    return !is_valid;
}

// What a string takes of the data buffer.
SPECIALIZED size_t data_length(enum layout layout, struct text string)
{
    return layout == LAYOUT_VIEWS && string.length <= VIEW_INLINE_BYTES ? 0 : string.length;
}

SPECIALIZED size_t measure(const struct gather *gather, struct grain grain, enum layout layout,
                           size_t width, bool has_one_chunk)
{
    struct cell ahead[TUNE_TAKE_AHEAD];
    struct walk walk;
    size_t total = 0;
    walk_open(&walk, gather, grain, width, has_one_chunk, ahead);
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct text string;
        read_string(walk_to(&walk, i), layout, width, &string);
        total += data_length(layout, string);
    }
    return total;
}

void gather_measure_strings(void *context, struct grain grain)
{
    struct gather *gather = context;
    gather->data_size += BY_LAYOUT(measure, gather, grain);
}

SPECIALIZED size_t measure_in_order(const struct gather *gather, struct slice slice,
                                    enum layout layout, size_t width, bool has_one_chunk)
{
    const struct chunk chunk = gather->node->chunks.items[has_one_chunk ? 0 : slice.segment];
    size_t first = chunk.skip + slice.begin - slice.start, end = first + slice.end - slice.begin,
           total = 0;
    if (layout == LAYOUT_OFFSET_BYTES && !chunk.validity) {
        size_t low = load_once(chunk.values, width, first),
               high = load_once(chunk.values, width, end);
        return low <= high && high <= chunk.data->length ? high - low : 0;
    }
    for (size_t at = first; at < end; at++) {
        struct text string;
        read_string((struct cell){&chunk, at}, layout, width, &string);
        total += data_length(layout, string);
    }
    return total;
}

void gather_measure_all_strings(void *context, struct grain grain)
{
    struct gather *gather = context;
    struct segments chunks = {gather->node->chunks.count, 0, gather->node->chunks.starts};
    size_t total = 0;
    EACH_SLICE (slice, &chunks, grain.begin, grain.end)
        total += BY_LAYOUT(measure_in_order, gather, slice);
    gather->data_size += total;
}

// In a found string's index: a whole move would read past its buffer.
#define NEAR_END (UINT32_C(1) << 31)

struct findings {
    struct found_string *all;
    size_t count, bytes;
};

// A view is written now, but for the offset of a string that is not inline. Twelve bytes can be
// read at any string that a view gave.
SPECIALIZED struct findings find(struct gather *gather, struct grain grain, enum layout layout,
                                 size_t width, bool has_one_chunk)
{
    struct findings found = {.all = gather->found + grain.slot * gather->found_room};
    struct view *views = (struct view *)gather->buffers[BUFFER_VALUES];
    struct cell ahead[TUNE_TAKE_AHEAD];
    struct walk walk;
    walk_open(&walk, gather, grain, width, has_one_chunk, ahead);
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct text string;
        struct cell cell = walk_to(&walk, i);
        if (!read_string(cell, layout, width, &string))
            gather_note_fault(gather, i, FAULT_DATA);
        if (layout == LAYOUT_VIEWS && string.length <= VIEW_INLINE_BYTES) {
            views[i].length = (uint32_t)string.length;
            memcpy((char *)&views[i] + sizeof views->length, string.bytes, VIEW_INLINE_BYTES);
            continue;
        }
        uintptr_t end = layout == LAYOUT_VIEWS
                            ? (uintptr_t)string.bytes + string.length
                            : (uintptr_t)cell.chunk->data->bytes + cell.chunk->data->length;
        found.all[found.count++] = (struct found_string){
            string.bytes, (uint32_t)string.length,
            (uint32_t)i | (end - (uintptr_t)string.bytes < MOVE ? NEAR_END : 0)};
        found.bytes += string.length;
    }
    return found;
}

// The grain before began earlier, and so has usually claimed its own by now.
bool gather_claim_room(struct gather *gather, struct grain grain, size_t bytes, size_t *start)
{
    for (size_t spins = 0; atomic_load_explicit(&gather->turn, memory_order_acquire) != grain.index;
         spins++)
        if (spins >= SPINS)
            sched_yield();
    *start = gather->claimed;
    size_t end = gather->claimed += bytes;
    atomic_store_explicit(&gather->turn, grain.index + 1, memory_order_release);
    bool fits = grain.end == gather->count ? end == gather->data_size : end <= gather->data_size;
    if (!fits)
        gather_note_change(gather);
    return fits;
}

// Lengths are hard to predict. So any of up to `most` bytes takes the same moves, which overlap.
// One that is shorter than a move is followed by bytes that the next string will overwrite.
SPECIALIZED void copy_string(char *to, size_t room, struct found_string string, size_t most)
{
    if (__builtin_expect(string.length > most || string.index & NEAR_END || room < MOVE, false)) {
        memcpy(to, string.bytes, string.length);
        return;
    }
    size_t last = max_size(string.length, MOVE) - MOVE;
#pragma GCC unroll 8
    for (size_t offset = 0; offset < most; offset += MOVE)
        memcpy(to + min_size(offset, last), string.bytes + min_size(offset, last), MOVE);
}

// `most` is the length that the strings seldom exceed, or 0 if they are long.
SPECIALIZED void copy_found(const struct gather *gather, struct findings found, size_t at,
                            size_t width, size_t most)
{
    char *values = gather->buffers[BUFFER_VALUES], *data = gather->buffers[BUFFER_DATA];
    size_t end = at + found.bytes, ahead = most ? TUNE_TAKE_AHEAD : GATHER_WIDE_AHEAD;
    struct outflow outflow;
    outflow_open(&outflow, data + at, gather->data_size > TUNE_TAKE_SMALL);
    for (size_t i = 0; i < found.count + ahead; i++) {
        if (i < found.count && !most) {
            gather_prefetch(found.all[i].bytes, found.all[i].length);
        } else if (i < found.count) {
            __builtin_prefetch(found.all[i].bytes, 0, 2);
            __builtin_prefetch(found.all[i].bytes + max_size(found.all[i].length, MOVE) - 1, 0, 2);
        }
        if (i < ahead)
            continue;
        struct found_string string = found.all[i - ahead];
        size_t index = string.index & ~NEAR_END;
        if (most)
            copy_string(data + at, end - at, string, most);
        else
            outflow_add(&outflow, string.bytes, string.length);
        if (width == sizeof(struct view)) {
            struct view *view = (struct view *)values + index;
            *view = (struct view){string.length, .offset = (uint32_t)at};
            memcpy(&view->prefix, string.bytes, sizeof view->prefix);
        } else {
            key_store(values, (unsigned)width, index + 1, at + string.length);
        }
        at += string.length;
    }
    outflow_close(&outflow);
}

SPECIALIZED void copy_by_length(const struct gather *gather, struct findings found, size_t at,
                                size_t width)
{
    if (found.bytes <= found.count * SHORT_STRING * 3 / 4)
        copy_found(gather, found, at, width, SHORT_STRING);
    else if (found.bytes <= found.count * LONG_STRING)
        copy_found(gather, found, at, width, MEDIUM_STRING);
    else
        copy_found(gather, found, at, width, 0);
}

void gather_strings(void *context, struct grain grain)
{
    struct gather *gather = context;
    if (gather->runs.firsts && gather->node->chunks.type.layout == LAYOUT_OFFSET_BYTES &&
        gather_strings_in_runs(gather, grain))
        return;
    struct findings found = BY_LAYOUT(find, gather, grain);
    size_t at;
    if (!gather_claim_room(gather, grain, found.bytes, &at))
        return;
    size_t width = gather->node->chunks.type.width;
    if (width == sizeof(int32_t))
        copy_by_length(gather, found, at, sizeof(int32_t));
    else if (width == sizeof(int64_t))
        copy_by_length(gather, found, at, sizeof(int64_t));
    else
        copy_by_length(gather, found, at, sizeof(struct view));
}
