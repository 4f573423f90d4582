#include "api/codec/codec.h"

#include "api/text/text.h"
#include "core/base/numbers.h"

size_t codec_guess_by_size(const struct exchange *exchange, size_t size)
{
    size_t keys = size / sizeof(uint32_t);
    return size +
           keys * (exchange->operation->primitive ? 3 * sizeof(uint32_t) : JOB_TYPICAL_BYTES_A_KEY);
}

static bool check_count(struct exchange *exchange, size_t count, const char *things)
{
    size_t most = exchange->service->max_keys;
    return count <= most ||
           error_set(&exchange->job.error, ERROR_TOO_LARGE,
                     "the job has more than the %zu %s that --max-keys allows", most, things);
}

bool codec_check_keys(struct exchange *exchange, size_t keys)
{
    return check_count(exchange, keys, "keys");
}

bool codec_check_rows(struct exchange *exchange, size_t rows)
{
    return check_count(exchange, rows, "rows");
}

static struct planning planning_of(struct exchange *exchange)
{
    return (struct planning){&exchange->options, &exchange->job, exchange->columns,
                             exchange->service->engine, exchange->codec->raw};
}

bool codec_plan_array(struct exchange *exchange)
{
    struct planning planning = planning_of(exchange);
    return plan_array(&planning);
}

bool codec_plan_table(struct exchange *exchange, const struct text *names, size_t count,
                      struct text keys[QUERY_MAX_COLUMNS])
{
    struct planning planning = planning_of(exchange);
    return plan_table(&planning, names, count, keys);
}

bool codec_make_private(struct exchange *exchange, struct text *text)
{
    struct account *account = &exchange->job.account;
    if (!account_find_exposed(account, text->bytes))
        return true;
    char *copy = account_alloc(account, text->length);
    if (copy)
        text->bytes = memcpy(copy, text->bytes, text->length);
    return copy != NULL;
}

bool codec_check_flat(struct exchange *exchange)
{
    struct job *job = &exchange->job;
    job_name_answer(job);
    return !job->answer.indexing || job->query.segments.count == 1 ||
           error_invalid(&job->error,
                         "/v1/%s takes only one row as raw or .npy; send several as JSON or Arrow",
                         job->operation->name);
}

bool codec_reply_flat(struct exchange *exchange)
{
    const struct answer *answer = &exchange->job.answer;
    size_t count = segments_total(&answer->segments);
    if (answer->nulls && dtype_is_integer(answer->dtype) && memchr(answer->nulls, true, count))
        return error_invalid(&exchange->job.error, "%s; send it as JSON or Arrow",
                             answer->like_keys
                                 ? "a row has no keys, or a window too few, and with result=key "
                                   "there is no NaN for its quantiles"
                                 : "a key has no match, and raw and .npy have no null");
    if (!answer->indexing) {
        codec_reply(exchange, answer->values, answer_bytes(answer));
        return true;
    }
    uint32_t(*pairs)[2] = account_alloc(&exchange->job.account, count * sizeof *pairs);
    for (size_t i = 0; pairs && i < count; i++) {
        pairs[i][0] = answer->indices[i];
        pairs[i][1] = ((const uint32_t *)answer->values)[i];
    }
    codec_reply(exchange, pairs, pairs ? count * sizeof *pairs : 0);
    codec_reply(exchange, answer->inverse,
                segments_total(&answer->key_segments) * sizeof(uint32_t));
    return pairs != NULL;
}

void codec_reply(struct exchange *exchange, const void *bytes, size_t size)
{
    exchange->reply_size += size;
    if (size)
        exchange->reply[exchange->reply_parts++] = (struct iovec){(void *)bytes, size};
}
