#include "api/exchange.h"

#include "api/codec.h"
#include "api/text.h"
#include "core/numbers.h"
#include "core/tuning.h"

static const struct codec *const codecs[] = {&raw_codec, &json_codec, &npy_codec, &arrow_codec};

// What clients send when they are not told what to say.
static const char *const json_aliases[] = {"", "text/plain", "application/x-www-form-urlencoded"};

void exchange_open(struct exchange *exchange, const struct service *service, enum operation route)
{
    memset(exchange, 0, offsetof(struct exchange, columns));
    exchange->options.count = 0;
    exchange->service = service;
    exchange->route = route;
    exchange->job.account = (struct account){.pool = service->pool, .error = &exchange->job.error};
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
    return exchange->codec ||
           error_set(&exchange->job.error, ERROR_UNSUPPORTED,
                     "Content-Type is %s, but must be %s, %s, %s or %s", quote(type).text,
                     json_codec.content_type, raw_codec.content_type, npy_codec.content_type,
                     arrow_codec.content_type);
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

bool exchange_expect(struct exchange *exchange, const char *content_type, const char *encoding,
                     size_t length)
{
    if (!choose_codec(exchange, content_type ? content_type : "") ||
        !choose_encoding(exchange, encoding ? encoding : ""))
        return false;
    const struct codec *codec = exchange->codec;
    struct body *body = &exchange->body;
    body->account = &exchange->job.account;
    body->limit = exchange->service->max_body;
    body->expected = length;
    body->padding = codec->padding;

    size_t known = length == LENGTH_UNKNOWN ? 0 : length;
    if (!body_check_size(body, known))
        return false;
    exchange->footprint = (struct footprint){known, known * codec->expansion *
                                                        (body->gzip ? BODY_TYPICAL_INFLATION : 1)};
    if (codec->expect && !codec->expect(exchange))
        return false;
    if (codec->in_place && !body->gzip && known > TUNE_INLINE_BYTES &&
        exchange->job.engine != ENGINE_CPU && exchange->service->scheduler->vulkan)
        body->seal = &exchange->job.body_seal;
    return account_could_hold(body->account, exchange->footprint.least);
}

bool exchange_is_brief(const struct exchange *exchange)
{
    return !exchange->body.gzip && exchange->body.size <= exchange->codec->brief;
}

bool exchange_decode(struct exchange *exchange)
{
    struct text body;
    return body_finish(&exchange->body, &body) && exchange->codec->decode(exchange, body);
}

bool exchange_encode(struct exchange *exchange)
{
    if (!exchange->codec->encode(exchange))
        return false;
    struct job *job = &exchange->job;
    exchange->key_count = rows_total(&job->rows);
    job->rows = job->kept = (struct rows){0}; // their offsets are about to be freed
    account_keep_only(&job->account, exchange->reply, exchange->reply_parts);
    return true;
}

const char *exchange_content_type(const struct exchange *exchange)
{
    return exchange->codec->content_type;
}

void exchange_close(struct exchange *exchange)
{
    account_close(&exchange->job.account);
}
