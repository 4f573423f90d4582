#include "core/data/chunks.h"

#include "core/base/tuning.h"

static bool grow(struct chunks *chunks)
{
    size_t capacity = 2 * chunks->capacity + 1;
    struct chunk *items = arena_alloc(chunks->arena, capacity * sizeof *items);
    uint32_t *starts = arena_alloc(chunks->arena, (capacity + 1) * sizeof *starts);
    if (!items || !starts)
        return false;
    starts[0] = 0;
    if (chunks->count) {
        memcpy(items, chunks->items, chunks->count * sizeof *items);
        memcpy(starts, chunks->starts, (chunks->count + 1) * sizeof *starts);
    }
    chunks->capacity = capacity;
    chunks->items = items;
    chunks->starts = starts;
    return true;
}

bool chunks_open(struct chunks *chunks, struct arena *arena, struct type type)
{
    *chunks = (struct chunks){.arena = arena, .type = type};
    return grow(chunks);
}

struct chunk *chunks_push(struct chunks *chunks, size_t length)
{
    if (chunks->count == chunks->capacity && !grow(chunks))
        return NULL;
    chunks->starts[chunks->count + 1] = (uint32_t)(chunks_length(chunks) + length);
    chunks->items[chunks->count] = (struct chunk){0};
    return &chunks->items[chunks->count++];
}

struct summing {
    const struct chunks *chunks;
    atomic_size_t bytes;
};

static void sum_views(void *context, struct grain grain)
{
    struct summing *summing = context;
    const struct chunks *chunks = summing->chunks;
    struct segments rows = {chunks->count, 0, chunks->starts};
    size_t bytes = 0;
    EACH_SLICE (slice, &rows, grain.begin, grain.end) {
        const struct chunk *chunk = &chunks->items[slice.segment];
        size_t shift = chunk->skip - slice.start;
        for (size_t at = slice.begin + shift; at < slice.end + shift; at++) {
            uint32_t length = ((const struct view *)chunk->values)[at].length;
            bool null = chunk->validity && !bit_at(chunk->validity, at);
            bytes += length > VIEW_INLINE_BYTES && !null ? length : 0;
        }
    }
    summing->bytes += bytes;
}

size_t chunks_string_bytes(const struct chunks *chunks, struct thread_pool *threads)
{
    struct summing summing = {chunks, 0};
    if (chunks->type.layout == LAYOUT_VIEWS)
        parallel_share(threads, chunks_length(chunks), TUNE_CPU_GRAIN, sum_views, &summing);
    for (size_t i = 0; chunks->type.layout == LAYOUT_OFFSET_BYTES && i < chunks->count; i++)
        summing.bytes += chunks->items[i].data->length - chunks->items[i].data_start;
    return summing.bytes;
}

void chunks_give(const struct chunks *chunks, const char *name, struct column *column)
{
    *column = (struct column){chunks->type.dtype, column->order, chunks->type.layout,
                              chunks->type.width, .name = name};
    if (chunks->count == 1) {
        column->only = chunks->items[0];
    } else if (chunks->count) {
        column->chunks = chunks->items;
        column->chunk_segments = segments_from_offsets(chunks->starts, chunks->count);
    }
}

size_t chunks_describe(const struct chunks *chunks, struct thread_pool *threads, const char *name,
                       struct column *column)
{
    chunks_give(chunks, name, column);
    size_t bytes = chunks_string_bytes(chunks, threads);
    if (column_has_strings(column))
        column->string_bytes = bytes + chunks_length(chunks) * column->width;
    return bytes;
}
