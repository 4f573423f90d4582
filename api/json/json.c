// JSON and JSON Lines. The text is scanned once, in order; keys are then read from it in parallel,
// and a sort moves the text itself, so every value comes back as it was written.
#include "api/codec/codec.h"
#include "api/json/column.h"
#include "api/json/lines.h"
#include "api/json/records.h"
#include "api/json/reply.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

static bool json_expect(struct exchange *exchange)
{
    struct body *body = &exchange->body;
    body->limit = min_size(body->limit, UINT32_MAX); // what a span can reach
    return body->expected == LENGTH_UNKNOWN || body_check_size(body, body->expected);
}

static bool read_columns(const struct document *document)
{
    struct exchange *exchange = document->exchange;
    struct job *job = &exchange->job;
    size_t count = document->array_count, index;
    struct text keys[QUERY_MAX_COLUMNS],
        *names = account_alloc(&job->account, count * sizeof *names);
    if (!names)
        return false;
    for (size_t i = 0; i < count; i++)
        names[i] = document_string(document, ((const struct span *)document->names.items)[i]);
    if (!codec_plan_table(exchange, names, count, keys))
        return false;
    for (size_t key = 0; key < job->query.column_count; key++)
        if (!plan_find_column(&exchange->job.error, names, count, keys[key], &index) ||
            !column_parse(document, document_array(document, index), &keys[key],
                          &job->query.columns[key]))
            return false;
    return true;
}

static bool read_keys(const struct document *document)
{
    if (document->shape == SHAPE_COLUMNS)
        return read_columns(document);
    if (document->shape == SHAPE_RECORDS)
        return records_read(document);
    return codec_plan_array(document->exchange) &&
           column_parse(document, document->spans.items, NULL,
                        document->exchange->job.query.columns);
}

static bool json_decode(struct exchange *exchange, struct text body)
{
    struct job *job = &exchange->job;
    struct document *document = exchange->state = account_alloc(&job->account, sizeof *document);
    if (!document ||
        !(exchange->codec == &lines_codec ? document_scan_lines(document, exchange, body)
                                          : document_scan(document, exchange, body)) ||
        !read_keys(document))
        return false;
    job->query.segments = document->segments;
    // Text holds any integer exactly, and a float is written as the float64 that equals it.
    job->query.picks_keys |= method_picks(job->query.method) &&
                             dtype_is_integer(job->query.columns[job->query.group_count].dtype);
    job->answer.followed = true; // each number is measured before it is written
    if (exchange->operation->returns_keys)
        job->operation = &operations[OPERATION_ARGSORT];
    else
        account_free(&job->account, document->spans.items);
    return true;
}

static bool json_encode(struct exchange *exchange)
{
    struct job *job = &exchange->job;
    for (size_t i = 0; i < job->query.column_count; i++)
        account_free(&job->account, job->query.columns[i].only.values);
    if (exchange->codec == &lines_codec && exchange->operation->returns_keys)
        return lines_write(exchange->state);
    exchange->codec = &json_codec; // which gives the reply its content type
    return reply_write(exchange->state);
}

const struct codec json_codec = {
    .content_type = "application/json",
    .brief = TUNE_INLINE_TEXT,
    .padding = JSON_PADDING,
    .expect = json_expect,
    .guess = codec_guess_by_size,
    .decode = json_decode,
    .encode = json_encode,
};

const struct codec lines_codec = {
    .content_type = "application/x-ndjson",
    .brief = TUNE_INLINE_TEXT,
    .padding = JSON_PADDING,
    .expect = json_expect,
    .guess = codec_guess_by_size,
    .decode = json_decode,
    .encode = json_encode,
};
