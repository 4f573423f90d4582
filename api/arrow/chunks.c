#include "api/arrow/chunks.h"

#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

static bool grow(struct chunks *chunks)
{
    size_t capacity = 2 * chunks->capacity + 1;
    struct chunk *items = stream_alloc(chunks->stream, capacity * sizeof *items);
    uint32_t *starts = stream_alloc(chunks->stream, (capacity + 1) * sizeof *starts);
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

bool chunks_open(struct chunks *chunks, struct stream *stream, struct type type, bool are_keys)
{
    *chunks = (struct chunks){.stream = stream, .type = type, .are_keys = are_keys};
    return grow(chunks);
}

static bool find_data(struct stream *stream, const struct array *array, size_t count,
                      struct chunk *chunk)
{
    chunk->data_count = count;
    struct text *data = stream_alloc(stream, count * sizeof *data);
    for (size_t i = 0; data && i < count; i++)
        if (!stream_buffer(stream, array, 2 + i, 0, &data[i]))
            return false;
    chunk->data = data;
    return data != NULL;
}

static bool find_buffers(const struct chunks *chunks, const struct array *array, size_t end,
                         struct chunk *chunk)
{
    struct stream *stream = chunks->stream;
    enum layout layout = chunks->type.layout;
    struct text validity = {0}, values;
    size_t least = divide_up(end, 8);
    if (array->null_count && !stream_buffer(stream, array, 0, least, &validity))
        return false;
    chunk->validity = validity.bytes;
    if (layout == LAYOUT_STRUCT || layout == LAYOUT_FIXED_LIST)
        return true;
    bool has_offsets = layout == LAYOUT_OFFSET_BYTES || layout == LAYOUT_LIST;
    if (layout != LAYOUT_BITS &&
        __builtin_mul_overflow(end + has_offsets, chunks->type.width, &least))
        least = SIZE_MAX;
    if (!stream_buffer(stream, array, 1, least, &values))
        return false;
    chunk->values = values.bytes;
    if ((uintptr_t)values.bytes % sizeof(uint64_t)) { // as the format forbids
        char *aligned = stream_alloc(stream, least);
        if (!aligned)
            return false;
        chunk->values = memcpy(aligned, values.bytes, least);
    }
    if (layout == LAYOUT_VIEWS || layout == LAYOUT_OFFSET_BYTES)
        return find_data(stream, array, layout == LAYOUT_VIEWS ? array->variadic_count : 1, chunk);
    return true;
}

static bool check_length(const struct chunks *chunks, size_t length)
{
    struct stream *stream = chunks->stream;
    if (chunks->are_keys)
        return codec_check_keys(stream->exchange, length);
    return length <= SEGMENTS_MAX_KEYS ||
           error_set(stream->error, ERROR_TOO_LARGE, "column %s has more than %zu values",
                     quote(stream->subject).text, SEGMENTS_MAX_KEYS);
}

bool chunks_add(struct chunks *chunks, const struct array *array, size_t skip, size_t length)
{
    if (skip > array->length || length > array->length - skip)
        return stream_fail(chunks->stream, array->message, "an array is shorter than its parent");
    if (!check_length(chunks, chunks_length(chunks) + length))
        return false;
    if (!length)
        return true;
    if (chunks->count == chunks->capacity && !grow(chunks))
        return false;
    struct chunk *chunk = &chunks->items[chunks->count];
    *chunk = (struct chunk){.skip = skip};
    chunks->starts[chunks->count + 1] = (uint32_t)(chunks_length(chunks) + length);
    chunks->count++;
    return chunks->type.layout == LAYOUT_NULL || find_buffers(chunks, array, skip + length, chunk);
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

size_t chunks_string_bytes(const struct chunks *chunks)
{
    struct summing summing = {chunks, 0};
    if (chunks->type.layout == LAYOUT_VIEWS)
        parallel_for(codec_threads(chunks->stream->exchange), chunks_length(chunks), TUNE_CPU_GRAIN,
                     sum_views, &summing);
    for (size_t i = 0; chunks->type.layout == LAYOUT_OFFSET_BYTES && i < chunks->count; i++)
        summing.bytes += chunks->items[i].data->length;
    return summing.bytes;
}

// Strings may share their bytes, and sorting takes time for each use of them.
static bool count_string_bytes(const struct chunks *chunks, struct column *column)
{
    struct exchange *exchange = chunks->stream->exchange;
    size_t bytes = chunks_string_bytes(chunks);
    column->string_bytes = bytes + chunks_length(chunks) * column->width;
    exchange->view_bytes += bytes;
    return bytes <= exchange->service->max_body ||
           error_set(&exchange->job.error, ERROR_TOO_LARGE,
                     "the strings of column %s add up to more than --max-body allows",
                     column->name);
}

bool chunks_describe(const struct chunks *chunks, struct column *column)
{
    struct quoted *name = stream_alloc(chunks->stream, sizeof *name);
    if (!name)
        return false;
    *name = quote(chunks->stream->subject);
    *column = (struct column){chunks->type.dtype, column->order, chunks->type.layout,
                              chunks->type.width, .name = name->text};
    column->has_unit =
        strcmp(chunks->type.name, "int") != 0 && strcmp(chunks->type.name, "float") != 0;
    if (chunks->count == 1) {
        column->only = chunks->items[0];
    } else if (chunks->count) {
        column->chunks = chunks->items;
        column->chunk_segments = segments_from_offsets(chunks->starts, chunks->count);
    }
    return !column_has_strings(column) || count_string_bytes(chunks, column);
}

bool edition_follow(struct edition *edition, const struct chunks *entries,
                    const struct message *message, bool ordered, bool *repeated)
{
    struct stream *stream = entries->stream;
    struct text whole = {stream->bytes.bytes + message->offset, message->next - message->offset};
    bool is_delta = flat_integer(message->header, DICTIONARY_DELTA, 1, false);
    *repeated = !is_delta && text_equal(whole, edition->message);
    if (is_delta)
        edition->message = (struct text){0};
    if (is_delta || *repeated)
        return true;
    *edition = (struct edition){chunks_length(entries), whole};
    if (edition->start && stream->is_file)
        return stream_fail(stream, message, "it replaces a dictionary, which only a stream may do");
    return !edition->start || !ordered ||
           stream_fail(stream, message,
                       "it replaces an ordered dictionary, so positions no longer compare");
}
