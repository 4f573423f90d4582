#include "api/arrow/chunks.h"

#include "api/text/text.h"
#include "core/base/numbers.h"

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

static bool find_buffers(struct stream *stream, const struct chunks *chunks,
                         const struct array *array, size_t end, struct chunk *chunk)
{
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

bool stream_add_chunk(struct stream *stream, struct chunks *chunks, const struct array *array,
                      size_t skip, size_t length)
{
    if (skip > array->length || length > array->length - skip)
        return stream_fail(stream, array->message, "an array is shorter than its parent");
    if (chunks_length(chunks) + length > SEGMENTS_MAX_KEYS)
        return error_set(stream->error, ERROR_TOO_LARGE, "column %s has more than %zu values",
                         quote(stream->subject).text, SEGMENTS_MAX_KEYS);
    if (!length)
        return true;
    struct chunk *chunk = chunks_push(chunks, length);
    if (!chunk)
        return false;
    chunk->skip = skip;
    return chunks->type.layout == LAYOUT_NULL ||
           find_buffers(stream, chunks, array, skip + length, chunk);
}

const char *stream_quote_subject(struct stream *stream)
{
    struct quoted *name = stream_alloc(stream, sizeof *name);
    if (name)
        *name = quote(stream->subject);
    return name ? name->text : NULL;
}

bool edition_follow(struct edition *edition, struct stream *stream, const struct chunks *entries,
                    const struct message *message, bool *repeated)
{
    struct text whole = {stream->bytes.bytes + message->offset, message->next - message->offset};
    bool is_delta = flat_integer(message->header, DICTIONARY_DELTA, 1, false);
    *repeated = !is_delta && text_equal(whole, edition->message);
    if (is_delta)
        edition->message = (struct text){0};
    if (is_delta || *repeated)
        return true;
    *edition = (struct edition){chunks_length(entries), whole};
    return !edition->start || !stream->is_file ||
           stream_fail(stream, message, "it replaces a dictionary, which only a stream may do");
}
