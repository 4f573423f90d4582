#include "api/arrow/key.h"

#include "api/arrow/chunks.h"
#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/take/key.h"

struct reader {
    struct stream *stream;
    const struct field *field;
    const struct field *list; // that `field` is the items of, or NULL
    struct lists *lists;
    struct node node;
    struct codebook codebook;
    struct edition edition;
};

static size_t batch_length(const struct array *array)
{
    return (size_t)flat_integer(array->batch, BATCH_LENGTH, 8, 0);
}

static bool is_dictionary_of(const struct field *field, const struct message *message)
{
    return message->kind == HEADER_DICTIONARY && field->encoded &&
           flat_integer(message->header, DICTIONARY_ID, 8, 0) == field->dictionary;
}

static bool survey_array(struct stream *stream, const struct message *message,
                         struct preceding preceding, struct type type, struct bulk *bulk)
{
    struct array array;
    if (!stream_array(stream, message, preceding, type.layout == LAYOUT_VIEWS, &array))
        return false;
    size_t keys = min_size(max_size(array.length, batch_length(&array)), SEGMENTS_MAX_KEYS);
    size_t buffers = 2 + (type.layout == LAYOUT_OFFSET_BYTES) + array.variadic_count;
    bulk->keys += keys;
    bulk->bytes += stream_unpacked_size(&array, buffers);
    return true;
}

bool key_survey(struct stream *stream, const struct field *field, bool of_lists, struct bulk *bulk)
{
    const struct service *service = stream->exchange->service;
    struct field key = of_lists ? schema_child(field) : *field;
    struct bulk own = {0};
    for (struct message message = stream->schema;
         key.type.layout != LAYOUT_UNKNOWN && stream_next(stream, &message);)
        if ((is_dictionary_of(&key, &message) &&
             !survey_array(stream, &message, (struct preceding){0}, key.type, &own)) ||
            (message.kind == HEADER_BATCH &&
             !survey_array(stream, &message, key.preceding, key.encoded ? key.codes : key.type,
                           &own)))
            return false;
    bulk->keys = max_size(bulk->keys, min_size(own.keys, service->max_keys));
    bulk->bytes += min_size(own.bytes, service->max_body);
    return true;
}

// Keys count toward --max-keys. One that is shorter than it claims has an error of its own.
static bool add_keys(struct stream *stream, struct chunks *chunks, const struct array *array,
                     size_t skip, size_t length)
{
    return (length > array->length ||
            codec_check_keys(stream->exchange, chunks_length(chunks) + length)) &&
           stream_add_chunk(stream, chunks, array, skip, length);
}

static bool read_dictionary(struct reader *reader, const struct message *message)
{
    struct stream *stream = reader->stream;
    struct chunks *entries = &reader->codebook.entries.chunks;
    bool repeated;
    if (!edition_follow(&reader->edition, stream, entries, message, &repeated))
        return false;
    if (repeated)
        return true;
    struct array array;
    return stream_array(stream, message, (struct preceding){0},
                        entries->type.layout == LAYOUT_VIEWS, &array) &&
           add_keys(stream, entries, &array, 0, batch_length(&array));
}

// Adds a batch's lists, and says which of the items' array they cover.
static bool read_lists(struct reader *reader, const struct message *message, size_t *skip,
                       size_t *length)
{
    struct stream *stream = reader->stream;
    struct type type = reader->list->type;
    struct lists *lists = reader->lists;
    struct array array;
    struct text validity = {0}, offsets = {0};
    if (!stream_array(stream, message, reader->list->preceding, false, &array))
        return false;
    size_t count = batch_length(&array), base = lists->offsets[lists->count];
    bool fixed = type.layout == LAYOUT_FIXED_LIST;
    if (count > lists->most - lists->count)
        return stream_fail(stream, message, "it changed while it was being read");
    if (count > array.length)
        return stream_fail(stream, message, "an array is shorter than its batch");
    if ((array.null_count && !stream_buffer(stream, &array, 0, divide_up(count, 8), &validity)) ||
        (count && !fixed && !stream_buffer(stream, &array, 1, (count + 1) * type.width, &offsets)))
        return false;

    size_t end = *skip = offsets.bytes ? offset_at(offsets.bytes, type.width, 0) : 0;
    for (size_t i = 0; i < count; i++, lists->count++) {
        size_t next =
            offsets.bytes ? offset_at(offsets.bytes, type.width, i + 1) : end + type.width;
        if (next < end)
            return stream_fail(stream, message, "a list ends before it begins");
        end = next;
        lists->offsets[lists->count + 1] = (uint32_t)(base + end - *skip);
        bool valid = !validity.bytes || bit_at(validity.bytes, i);
        ((uint8_t *)lists->validity)[lists->count / 8] |= valid << (lists->count % 8);
        lists->null_count += !valid;
    }
    *length = end - *skip;
    return true;
}

static bool read_batch(struct reader *reader, const struct message *message)
{
    struct chunks *chunks = &reader->node.chunks;
    struct array array;
    if (!stream_array(reader->stream, message, reader->field->preceding,
                      chunks->type.layout == LAYOUT_VIEWS, &array))
        return false;
    size_t skip = 0, length = batch_length(&array);
    if ((reader->list && !read_lists(reader, message, &skip, &length)) ||
        !add_keys(reader->stream, chunks, &array, skip, length))
        return false;
    if (!length)
        return true;
    struct chunk *chunk = &chunks->items[chunks->count - 1];
    chunk->child_start = reader->edition.start;
    chunk->child_size = chunks_length(&reader->codebook.entries.chunks) - reader->edition.start;
    return true;
}

// Strings may share their bytes, and sorting takes time for each use of them.
static bool make_key(struct reader *reader, struct column *column)
{
    struct exchange *exchange = reader->stream->exchange;
    const struct field *field = reader->field;
    size_t bytes;
    reader->node.codebook = field->encoded ? &reader->codebook : NULL;
    reader->codebook.has_several = reader->edition.start;
    if (!node_make_key(&reader->node, (struct key_meaning){schema_unit(field), field->ordered},
                       codec_threads(exchange), column, &bytes))
        return false;
    exchange->view_bytes += bytes;
    return bytes <= exchange->service->max_body ||
           error_set(reader->stream->error, ERROR_TOO_LARGE,
                     "the strings of column %s add up to more than --max-body allows",
                     column->name);
}

static bool check_type(const struct reader *reader, struct column *column)
{
    struct stream *stream = reader->stream;
    const struct field *field = reader->field;
    enum layout layout = field->type.layout;
    bool is_list = layout == LAYOUT_LIST || layout == LAYOUT_FIXED_LIST;
    if (stream->broken || (field->encoded && field->codes.layout != LAYOUT_NUMBERS))
        return stream_fail(stream, &stream->schema, "its dictionary's codes are not integers");
    struct key_type key = {
        field->type,
        layout != LAYOUT_UNKNOWN && !is_list,
        is_list,
        reader->list,
        field->encoded,
        schema_is_opaque(field) || (reader->list && schema_is_opaque(reader->list))};
    return plan_check_key(stream->error, reader->node.name, key, column);
}

static bool read_column(struct reader *reader, struct column *column)
{
    struct stream *stream = reader->stream;
    const struct field *field = reader->field;
    if (!(reader->node.name = stream_quote_subject(stream)) || !check_type(reader, column) ||
        !chunks_open(&reader->node.chunks, &stream->arena,
                     field->encoded ? field->codes : field->type) ||
        !chunks_open(&reader->codebook.entries.chunks, &stream->arena, field->type))
        return false;
    for (struct message message = stream->schema; stream_next(stream, &message);) {
        if ((is_dictionary_of(field, &message) && !read_dictionary(reader, &message)) ||
            (message.kind == HEADER_BATCH && !read_batch(reader, &message)))
            return false;
        if (stream->broken)
            return stream_fail(stream, &message, "");
    }

    // An exposed stream may have changed since the columns before this one were read.
    struct query *query = &stream->exchange->job.query;
    size_t length = chunks_length(&reader->node.chunks);
    if (column > query->columns && length != query->segments.length)
        return stream_fail(stream, &stream->schema, "it changed while it was being read");
    query->segments = (struct segments){1, length, NULL};
    return make_key(reader, column);
}

bool key_read(struct stream *stream, const struct field *field, struct column *column)
{
    return read_column(&(struct reader){.stream = stream, .field = field}, column);
}

bool key_read_lists(struct stream *stream, const struct field *field, struct column *column,
                    struct lists *lists)
{
    struct job *job = &stream->exchange->job;
    size_t rows = 0;
    for (struct message message = stream->schema; stream_next(stream, &message);) {
        if (message.kind == HEADER_BATCH)
            rows += min_size((size_t)flat_integer(message.header, BATCH_LENGTH, 8, 0), INT64_MAX);
        if (!codec_check_rows(stream->exchange, rows))
            return false;
    }
    *lists = (struct lists){.large = field->type.layout == LAYOUT_LIST && field->type.width == 8,
                            .most = rows};
    if (!(lists->offsets = account_alloc(&job->account, (rows + 1) * sizeof(uint32_t))) ||
        !(lists->validity = account_alloc_zeroed(&job->account, divide_up(rows, 8))))
        return false;
    lists->offsets[0] = 0;

    struct field items = schema_child(field);
    if (!read_column(&(struct reader){stream, &items, field, .lists = lists}, column))
        return false;
    job->query.segments = segments_from_offsets(lists->offsets, lists->count);
    return true;
}
