#include "api/arrow/key.h"

#include "api/arrow/chunks.h"
#include "api/codec.h"
#include "api/text.h"
#include "core/numbers.h"

struct reader {
    struct stream *stream;
    const struct field *field;
    const struct field *list; // that `field` is the items of, or NULL
    struct lists *lists;
    struct chunks chunks;

    // Every dictionary that the stream gives, one after another.
    struct chunks entries;
    size_t current_start;
    struct text current_message; // if no delta has followed it
};

static size_t batch_length(const struct array *array)
{
    return (size_t)flat_integer(array->batch, BATCH_LENGTH, 8, 0);
}

static bool read_dictionary(struct reader *reader, const struct message *message)
{
    struct stream *stream = reader->stream;
    struct chunks *entries = &reader->entries;
    struct text whole = {stream->bytes.bytes + message->offset, message->next - message->offset};
    if (flat_integer(message->header, DICTIONARY_DELTA, 1, false)) {
        reader->current_message = (struct text){0};
    } else {
        if (text_equal(whole, reader->current_message))
            return true;
        if (reader->field->ordered && chunks_length(entries))
            return stream_fail(stream, message,
                               "it replaces an ordered dictionary, so positions no longer compare");
        reader->current_start = chunks_length(entries);
        reader->current_message = whole;
    }
    struct array array;
    return stream_array(stream, message, (struct place){0}, entries->type.layout == LAYOUT_VIEWS,
                        &array) &&
           chunks_add(entries, &array, 0, batch_length(&array));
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
    if (!stream_array(stream, message, reader->list->place, false, &array))
        return false;
    size_t count = batch_length(&array), base = lists->offsets[lists->count];
    bool fixed = type.layout == LAYOUT_FIXED_LIST;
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
    struct chunks *chunks = &reader->chunks;
    struct array array;
    if (!stream_array(reader->stream, message, reader->field->place,
                      chunks->type.layout == LAYOUT_VIEWS, &array))
        return false;
    size_t skip = 0, length = batch_length(&array);
    if ((reader->list && !read_lists(reader, message, &skip, &length)) ||
        !chunks_add(chunks, &array, skip, length))
        return false;
    struct chunk *chunk = &chunks->items[chunks->count - 1];
    chunk->dictionary_start = reader->current_start;
    chunk->dictionary_size = chunks_length(&reader->entries) - reader->current_start;
    return true;
}

static bool rank_entries(struct exchange *exchange, struct column *entries, size_t count,
                         const uint32_t **ranks)
{
    struct job *job = &exchange->job;
    struct job ranking = {.account = job->account,
                          .operation = OPERATION_RANK,
                          .ties = TIES_DENSE,
                          .engine = job->engine,
                          .limit = NO_LIMIT,
                          .rows = {1, count, NULL},
                          .columns = entries,
                          .column_count = 1};
    bool ranked = scheduler_run(exchange->service->scheduler, &ranking);
    job->account = ranking.account;
    if (ranking.error.kind)
        job->error = ranking.error;
    *ranks = ranking.results;
    return ranked;
}

// An ordered dictionary sorts by position. Strings are sorted once, and stand for their ranks.
static bool number_entries(const struct reader *reader, struct column *entries, size_t count)
{
    struct exchange *exchange = reader->stream->exchange;
    const uint32_t *ranks = NULL;
    if (!reader->field->ordered && entries->dtype != DTYPE_STRING)
        return true;
    if (!reader->field->ordered && !rank_entries(exchange, entries, count, &ranks))
        return false;
    // The greatest number is left to nulls.
    unsigned size = count <= UINT8_MAX ? 1 : count <= UINT16_MAX ? 2 : 4;
    void *numbers = account_alloc(&exchange->job.account, count * size);
    for (size_t i = 0; numbers && i < count; i++)
        key_store(numbers, size, i, ranks ? ranks[i] : i);
    entries->dtype = dtype_find(KIND_UNSIGNED, size);
    entries->values = numbers;
    return numbers != NULL;
}

static bool check_type(const struct reader *reader, struct column *column)
{
    struct stream *stream = reader->stream;
    const struct field *field = reader->field;
    enum layout layout = field->type.layout;
    bool is_list = layout == LAYOUT_LIST || layout == LAYOUT_FIXED_LIST;
    if (stream->broken || (field->encoded && field->codes.layout != LAYOUT_NUMBERS))
        return stream_fail(stream, &stream->schema, "its dictionary's codes are not integers");
    if (layout == LAYOUT_UNSORTABLE || is_list)
        return error_invalid(&stream->exchange->job.error, "column %s has type %s%s%s, which %s",
                             quote(stream->subject).text, reader->list ? "list of " : "",
                             field->encoded ? "dictionary of " : "", field->type.name,
                             is_list && !reader->list && !field->encoded
                                 ? "can be a key only by itself"
                                 : "cannot be sorted");
    return layout == LAYOUT_NULL || codec_match_dtype(stream->exchange, column, field->type.dtype);
}

static bool read_column(struct reader *reader, struct column *column)
{
    struct stream *stream = reader->stream;
    const struct field *field = reader->field;
    if (!check_type(reader, column) ||
        !chunks_open(&reader->chunks, stream, field->encoded ? field->codes : field->type) ||
        !chunks_open(&reader->entries, stream, field->type))
        return false;
    for (struct message message = stream->schema; stream_next(stream, &message);) {
        bool ours = message.kind == HEADER_DICTIONARY && field->encoded &&
                    flat_integer(message.header, DICTIONARY_ID, 8, 0) == field->dictionary;
        if ((ours && !read_dictionary(reader, &message)) ||
            (message.kind == HEADER_BATCH && !read_batch(reader, &message)))
            return false;
        if (stream->broken)
            return stream_fail(stream, &message, "");
    }

    stream->exchange->job.rows = (struct rows){1, chunks_length(&reader->chunks), NULL};
    struct column entries = {0};
    size_t count = chunks_length(&reader->entries);
    return chunks_convert(&reader->entries, NULL, &entries) &&
           (!field->encoded || number_entries(reader, &entries, count)) &&
           chunks_convert(&reader->chunks, field->encoded ? &entries : NULL, column);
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
    *lists = (struct lists){.large = field->type.layout == LAYOUT_LIST && field->type.width == 8};
    if (!(lists->offsets = account_alloc(&job->account, (rows + 1) * sizeof(uint32_t))) ||
        !(lists->validity = account_alloc_zeroed(&job->account, divide_up(rows, 8))))
        return false;
    lists->offsets[0] = 0;

    struct field items = schema_child(field);
    if (!read_column(&(struct reader){stream, &items, field, .lists = lists}, column))
        return false;
    job->rows = rows_from_offsets(lists->offsets, lists->count);
    return true;
}
