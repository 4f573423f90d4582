// Arrow IPC streams and files. Only a sort reads more than the key columns.
#include "api/arrow/file.h"
#include "api/arrow/reply.h"
#include "api/arrow/writer.h"
#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"

static bool arrow_expect(struct exchange *exchange)
{
    exchange->job.schedule.engine =
        options_number(&exchange->options, OPTION_ENGINE, 0, exchange->service->engine);
    return true;
}

struct source {
    struct stream stream;
    struct text names[QUERY_MAX_COLUMNS];
    const struct field *fields[QUERY_MAX_COLUMNS];
    bool of_lists;
    struct lists lists;

    struct table table; // for a sort
    size_t key_index;   // of the last key, among its columns
};

bool arrow_is_recognized(struct text bytes)
{
    return stream_is_recognized(bytes) ||
           (text_starts_with(bytes, ARROW_MAGIC) &&
            memcmp(bytes.bytes + bytes.length - MAGIC_SIZE, ARROW_MAGIC, MAGIC_SIZE) == 0);
}

static bool is_list(const struct field *field)
{
    return !field->encoded &&
           (field->type.layout == LAYOUT_LIST || field->type.layout == LAYOUT_FIXED_LIST);
}

// A few bytes may stand for any number of keys, and the metadata says how many.
static bool arrow_survey(struct exchange *exchange, struct text body)
{
    struct job *job = &exchange->job;
    struct source *source = exchange->state = account_alloc(&job->account, sizeof *source);
    struct schema schema;
    bool is_file = exchange->codec == &arrow_file_codec;
    if (!source || !(is_file ? stream_open_file : stream_open)(&source->stream, exchange, body) ||
        !schema_read(&source->stream, &schema) ||
        !codec_plan_table(exchange, schema.names, schema.count, source->names))
        return false;
    struct bulk bulk = {0};
    for (size_t key = 0, index; key < job->query.column_count; key++) {
        source->stream.subject = source->names[key];
        if (!plan_find_column(&exchange->job.error, schema.names, schema.count, source->names[key],
                              &index))
            return false;
        const struct field *field = source->fields[key] = &schema.fields[index];
        source->key_index = index;
        source->of_lists = job->query.column_count == 1 && is_list(field);
        if (!key_survey(&source->stream, field, source->of_lists, &bulk))
            return false;
    }
    if (exchange->operation->returns_keys) {
        if (!table_open(&source->table, &source->stream, &schema))
            return false;
        bulk.bytes += table_survey(&source->table);
    }
    job->account.expected = job->account.held + bulk.bytes + bulk.keys * JOB_TYPICAL_BYTES_A_KEY;
    return true;
}

// A sort is an argsort, by whose answer the rows are then gathered.
static bool read_table(struct exchange *exchange)
{
    struct source *source = exchange->state;
    struct job *job = &exchange->job;
    job->operation = &operations[OPERATION_ARGSORT];
    job->answer.followed = true;
    source->stream.unpacked = 0; // the keys are read again, but count toward --max-body once
    return table_read(&source->table, source->of_lists ? source->lists.count
                                                       : segments_total(&job->query.segments));
}

static bool arrow_decode(struct exchange *exchange, struct text body)
{
    (void)body;
    struct source *source = exchange->state;
    struct query *query = &exchange->job.query;
    bool read = true;
    for (size_t key = 0; read && key < query->column_count; key++) {
        source->stream.subject = source->names[key];
        read = source->of_lists
                   ? key_read_lists(&source->stream, source->fields[key], query->columns,
                                    &source->lists)
                   : key_read(&source->stream, source->fields[key], &query->columns[key]);
    }
    read = read && (!exchange->operation->returns_keys || read_table(exchange));
    stream_close(&source->stream);
    return read;
}

static size_t arrow_values_offset(struct exchange *exchange)
{
    const struct source *source = exchange->state;
    bool reshaped =
        source->of_lists || exchange->operation->returns_keys || exchange->job.answer.nullable;
    return reshaped ? NO_OFFSET : reply_head_size(&exchange->job);
}

static bool arrow_encode(struct exchange *exchange)
{
    struct source *source = exchange->state;
    if (exchange->operation->returns_keys)
        return writer_reply(&source->table,
                            source->of_lists ? &source->table.columns[source->key_index] : NULL);
    const struct field *first = source->fields[exchange->job.query.group_count];
    struct field key = source->of_lists ? schema_child(first) : *first;
    return reply_frame(exchange, source->of_lists ? &source->lists : NULL, &key);
}

static bool arrow_encode_file(struct exchange *exchange)
{
    const struct source *source = exchange->state;
    return arrow_encode(exchange) &&
           file_wrap_reply(exchange, exchange->operation->returns_keys ? source->stream.metadata
                                                                       : (struct flat){0});
}

const struct codec arrow_codec = {
    .content_type = "application/vnd.apache.arrow.stream",
    .trailing = REPLY_MAX_TRAILING,
    .in_place = true,
    .expect = arrow_expect,
    .guess = codec_guess_by_size,
    .survey = arrow_survey,
    .decode = arrow_decode,
    .values_offset = arrow_values_offset,
    .encode = arrow_encode,
};

const struct codec arrow_file_codec = {
    .content_type = "application/vnd.apache.arrow.file",
    .in_place = true,
    .expect = arrow_expect,
    .guess = codec_guess_by_size,
    .survey = arrow_survey,
    .decode = arrow_decode,
    .encode = arrow_encode_file,
};
