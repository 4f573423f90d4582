#include "api/exchange.h"

#include "api/codec/codec.h"
#include "api/mislabel.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/memory/copy.h"

static const struct codec *const codecs[] = {&raw_codec, &json_codec, &npy_codec, &arrow_codec,
                                             &arrow_file_codec};

// What clients send when they are not told what to say.
static const char *const json_aliases[] = {"", "text/plain", "application/x-www-form-urlencoded"};

void exchange_open(struct exchange *exchange, const struct service *service,
                   const struct operation *operation)
{
    memset(&exchange->service, 0,
           offsetof(struct exchange, columns) - offsetof(struct exchange, service));
    job_open(&exchange->job, operation, service->context);
    exchange->options.count = 0;
    exchange->service = service;
    exchange->operation = operation;
}

static bool choose_codec(struct exchange *exchange, const char *header)
{
    struct text type = text_trim((struct text){header, strcspn(header, ";")});
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (text_equal_folded(type, codecs[i]->content_type))
            exchange->codec = codecs[i];
    for (size_t i = 0; i < COUNT_OF(json_aliases); i++)
        if (text_equal_folded(type, json_aliases[i]))
            exchange->codec = &json_codec;
    if (text_equal_folded(type, lines_codec.content_type) ||
        text_equal_folded(type, "application/jsonl"))
        exchange->codec = &lines_codec;
    if (!exchange->codec && !mislabel_check_type(exchange, type))
        return false;
    return exchange->codec ||
           error_set(&exchange->job.error, ERROR_UNSUPPORTED,
                     "Content-Type is %s, but must be %s, %s, %s, %s, %s or %s", quote(type).text,
                     json_codec.content_type, lines_codec.content_type, raw_codec.content_type,
                     npy_codec.content_type, arrow_codec.content_type,
                     arrow_file_codec.content_type);
}

static bool choose_encoding(struct exchange *exchange, const char *header)
{
    struct text encoding = text_trim(text_of(header));
    exchange->body.gzip =
        text_equal_folded(encoding, "gzip") || text_equal_folded(encoding, "x-gzip");
    return exchange->body.gzip || !encoding.length || text_equal_folded(encoding, "identity") ||
           error_set(&exchange->job.error, ERROR_UNSUPPORTED,
                     "Content-Encoding is %s, but only gzip is read", quote(encoding).text);
}

static bool suits_in_place(const struct exchange *exchange)
{
    const struct body *body = &exchange->body;
    return exchange->codec->in_place && !body->gzip && body->expected > TUNE_STAGED_MAX &&
           ((uintptr_t)exchange->input.bytes - body->lead) % sizeof(uint64_t) == 0;
}

// What is left of a need for memory, once the caller's own has met what it can.
static size_t beyond_shared(const struct exchange *exchange, size_t need)
{
    size_t shared = (exchange->body.in_place ? exchange->input.length : 0) +
                    (exchange->codec->values_offset ? exchange->output.iov_len : 0);
    return need - min_size(need, shared);
}

bool exchange_expect(struct exchange *exchange, const char *content_type, const char *encoding,
                     size_t length)
{
    if (!choose_codec(exchange, content_type ? content_type : "") ||
        !choose_encoding(exchange, encoding ? encoding : ""))
        return false;
    const struct codec *codec = exchange->codec;
    struct body *body = &exchange->body;
    body->account = &exchange->job.account;
    body->threads = codec_threads(exchange);
    body->limit = exchange->service->max_body;
    body->expected = length;
    body->padding = codec->padding;

    size_t known = length == LENGTH_UNKNOWN ? 0 : length;
    if (!body_check_size(body, known))
        return false;
    exchange->min_memory = known;
    if (codec->expect && !codec->expect(exchange))
        return false;
    if (exchange->input.bytes)
        body_borrow(body, exchange->input, suits_in_place(exchange));
    else if (codec->in_place && !body->gzip)
        body->kind = schedule_memory_for_keys(&exchange->job.schedule, known);
    exchange_guess(exchange);
    return account_could_hold(body->account, beyond_shared(exchange, exchange->min_memory));
}

void exchange_guess(struct exchange *exchange)
{
    size_t size = body_likely_size(&exchange->body);
    exchange->job.account.expected =
        beyond_shared(exchange, exchange->codec->guess(exchange, size));
}

size_t exchange_footprint(const struct exchange *exchange)
{
    return exchange->job.account.expected;
}

size_t exchange_weight(const struct exchange *exchange)
{
    size_t shared =
        exchange->body.in_place ? codec_guess_by_size(exchange, exchange->input.length) : 0;
    return max_size(exchange_footprint(exchange), shared) + exchange->view_bytes;
}

bool exchange_reads_briefly(const struct exchange *exchange)
{
    const struct body *body = &exchange->body;
    bool only_described =
        body->in_place && exchange->codec->raw && !options_count(&exchange->options, OPTION_RAGGED);
    return only_described ||
           (!body->gzip && body->size <= exchange->codec->brief && !exchange->codec->survey);
}

static size_t answer_size(const struct exchange *exchange)
{
    return job_answer_size(&exchange->job, &exchange->job.query.segments);
}

bool exchange_ends_briefly(const struct exchange *exchange)
{
    size_t size = answer_size(exchange);
    return !exchange->output.iov_base || size <= TUNE_INLINE_BYTES ||
           answer_fits_output(&exchange->job.answer, size);
}

static bool read_body(struct exchange *exchange)
{
    struct body *body = &exchange->body;
    bool read = body_finish(body, &exchange->text);
    if (body->gzip)
        exchange_guess(exchange);
    if (read && exchange->text.bytes)
        exchange->progress = exchange->codec->survey ? AT_SURVEY : AT_KEYS;
    return read;
}

// Values in the output cannot be read back, so all of the reply must be sure to fit.
static void offer_output(struct exchange *exchange)
{
    const struct codec *codec = exchange->codec;
    struct iovec output = exchange->output;
    struct answer *answer = &exchange->job.answer;
    size_t at = output.iov_base && codec->values_offset && !answer->indexing
                    ? codec->values_offset(exchange)
                    : NO_OFFSET;
    if (at != NO_OFFSET && at + codec->trailing <= output.iov_len &&
        ((uintptr_t)output.iov_base + at) % dtypes[answer->dtype].size == 0)
        answer->output =
            (struct iovec){(char *)output.iov_base + at, output.iov_len - at - codec->trailing};
}

static bool read_keys(struct exchange *exchange)
{
    struct job *job = &exchange->job;
    if (!exchange->codec->decode(exchange, exchange->text) ||
        !plan_collations(&exchange->options, &job->query, &job->error))
        return false;
    job->query.source = exchange->text;
    job_name_answer(job);
    offer_output(exchange);
    size_t answer = answer_size(exchange);
    job->account.expected = job->account.held + job_scratch_size(job, &job->query.segments) +
                            (answer_fits_output(&job->answer, answer) ? 0 : answer);
    return true;
}

bool exchange_read(struct exchange *exchange)
{
    if (exchange->progress == AT_BODY)
        return read_body(exchange);
    bool read = exchange->progress++ == AT_SURVEY
                    ? exchange->codec->survey(exchange, exchange->text)
                    : read_keys(exchange);
    return read || mislabel_explain_body(exchange);
}

static void deliver(struct exchange *exchange)
{
    char *to = exchange->output.iov_base;
    for (size_t i = 0; i < exchange->reply_parts; to += exchange->reply[i++].iov_len)
        if (exchange->reply[i].iov_base != to)
            copy_in_parallel(codec_threads(exchange), to, exchange->reply[i].iov_base,
                             exchange->reply[i].iov_len);
    exchange->reply_parts = 0;
    exchange->delivered = true;
}

bool exchange_encode(struct exchange *exchange)
{
    if (!exchange->codec->encode(exchange))
        return false;
    if (exchange->output.iov_base && exchange->reply_size <= exchange->output.iov_len)
        deliver(exchange);
    struct job *job = &exchange->job;
    exchange->key_count = segments_total(&job->query.segments);
    job->query.segments = job->answer.segments =
        (struct segments){0}; // their offsets are about to be freed
    account_keep_only(&job->account, exchange->reply, exchange->reply_parts);
    return true;
}

const char *exchange_content_type(const struct exchange *exchange)
{
    return exchange->codec->content_type;
}

void exchange_close(struct exchange *exchange)
{
    body_close(&exchange->body);
    job_close(&exchange->job);
}
