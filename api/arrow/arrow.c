// Arrow IPC streams. Only the key columns are ever read.
#include "api/arrow/reply.h"
#include "api/codec.h"

static bool arrow_expect(struct exchange *exchange)
{
    return exchange->route != OPERATION_SORT ||
           error_set(&exchange->job.error, ERROR_UNSUPPORTED,
                     "/v1/sort does not take Arrow: call /v1/argsort, and reorder the table where "
                     "it lives, with take");
}

static bool is_list(const struct field *field)
{
    return !field->encoded &&
           (field->type.layout == LAYOUT_LIST || field->type.layout == LAYOUT_FIXED_LIST);
}

static bool read_keys(struct exchange *exchange, struct stream *stream)
{
    struct job *job = &exchange->job;
    struct schema schema;
    struct text keys[JOB_MOST_COLUMNS];
    if (!schema_read(stream, &schema) ||
        !codec_plan_table(exchange, schema.names, schema.count, keys))
        return false;
    for (size_t key = 0, index; key < job->column_count; key++) {
        stream->subject = keys[key];
        if (!codec_find_column(exchange, schema.names, schema.count, keys[key], &index))
            return false;
        const struct field *field = &schema.fields[index];
        if (job->column_count == 1 && is_list(field))
            return (exchange->state = account_alloc(&job->account, sizeof(struct lists))) &&
                   key_read_lists(stream, field, job->columns, exchange->state);
        if (!key_read(stream, field, &job->columns[key]))
            return false;
    }
    return true;
}

static bool arrow_decode(struct exchange *exchange, struct text body)
{
    struct stream stream;
    bool read = stream_open(&stream, exchange, body) && read_keys(exchange, &stream);
    stream_close(&stream);
    return read;
}

static bool arrow_encode(struct exchange *exchange)
{
    return reply_frame(exchange, exchange->state);
}

// Never brief: a few bytes may stand for any number of keys.
const struct codec arrow_codec = {
    .content_type = "application/vnd.apache.arrow.stream",
    .expansion = 5,
    .expect = arrow_expect,
    .decode = arrow_decode,
    .encode = arrow_encode,
};
