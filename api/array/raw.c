// Raw little-endian keys, which the engines read where they arrived.
#include "api/array/npy.h"
#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

enum { DEVICE_CACHE_LINE = 128 };

static size_t lengths_size(const struct exchange *exchange)
{
    return options_number(&exchange->options, OPTION_RAGGED, 0, 0) * sizeof(uint32_t);
}

static struct segments rows_of(const struct exchange *exchange, size_t length)
{
    unsigned size = dtypes[exchange->job.query.columns[0].dtype].size;
    size_t keys = (length - min_size(lengths_size(exchange), length)) / size;
    size_t row = min_size(options_number(&exchange->options, OPTION_COLS, 0, keys), keys);
    return (struct segments){row ? keys / row : 0, row, NULL};
}

static size_t raw_guess(const struct exchange *exchange, size_t length)
{
    struct segments rows = rows_of(exchange, length);
    return length + job_answer_size(&exchange->job, &rows) +
           job_scratch_size(&exchange->job, &rows);
}

static bool check_length(struct exchange *exchange, size_t length)
{
    struct segments rows = rows_of(exchange, length);
    exchange->min_memory += job_answer_size(&exchange->job, &rows);
    return codec_check_keys(exchange, segments_total(&rows));
}

static bool raw_expect(struct exchange *exchange)
{
    const struct options *options = &exchange->options;
    struct job *job = &exchange->job;
    struct body *body = &exchange->body;
    if (!codec_plan_array(exchange))
        return false;
    if (job->query.columns[0].dtype == NO_DTYPE)
        return error_option(&job->error,
                            "raw keys need a dtype, as in ?dtype=float32 (a .npy file goes as %s)",
                            npy_codec.content_type);
    if (job->query.columns[0].dtype == DTYPE_STRING)
        return error_option(&job->error, "dtype string needs JSON or Arrow; raw keys are numeric");
    if (options_count(options, OPTION_COLS) && options_count(options, OPTION_RAGGED))
        return error_option(&job->error, "cols and ragged cannot both give the shape");
    body->lead = -lengths_size(exchange) % DEVICE_CACHE_LINE;
    return codec_check_rows(exchange, options_number(options, OPTION_RAGGED, 0, 0)) &&
           (body->expected == LENGTH_UNKNOWN || body->gzip ||
            check_length(exchange, body->expected));
}

static bool read_ragged(struct job *job, const uint32_t *lengths, size_t count, size_t keys)
{
    uint32_t *offsets = account_alloc(&job->account, (count + 1) * sizeof *offsets);
    if (!offsets)
        return false;
    size_t total = offsets[0] = 0;
    for (size_t row = 0; row < count; row++) {
        total += lengths[row];
        offsets[row + 1] = (uint32_t)total;
    }
    if (total != keys)
        return error_invalid(&job->error,
                             "the %zu ragged lengths add up to %zu keys, but %zu follow them",
                             count, total, keys);
    job->query.segments = segments_from_offsets(offsets, count);
    return true;
}

static bool raw_decode(struct exchange *exchange, struct text body)
{
    struct job *job = &exchange->job;
    const struct dtype_info *type = &dtypes[job->query.columns[0].dtype];
    size_t skipped = lengths_size(exchange);
    struct text head = npy_head(body);
    bool suspect = text_starts_with(head, "\x93NUMPY");
    if (suspect && !codec_make_private(exchange, &head))
        return false;
    if (suspect && npy_is_header(head))
        return error_set(&job->error, ERROR_MISLABELLED, "the body is a .npy file; send it as %s",
                         npy_codec.content_type);
    if (arrow_is_recognized(body))
        return error_set(&job->error, ERROR_MISLABELLED,
                         "the body is Arrow; send an IPC stream as %s, or a file as %s",
                         arrow_codec.content_type, arrow_file_codec.content_type);
    if (body.length < skipped)
        return error_invalid(&job->error, "ragged needs %zu bytes of lengths, but the body has %zu",
                             skipped, body.length);
    size_t bytes = body.length - skipped, keys = bytes / type->size;
    if (bytes % type->size)
        return error_invalid(&job->error, "%zu bytes are not a whole number of %u-byte %s keys",
                             bytes, type->size, type->name);
    if (!codec_check_keys(exchange, keys))
        return false;

    job->query.columns[0].only.values = body.bytes + skipped;
    if (options_count(&exchange->options, OPTION_RAGGED))
        return read_ragged(job, (const uint32_t *)body.bytes, skipped / sizeof(uint32_t), keys) &&
               codec_check_flat(exchange);
    size_t cols = options_number(&exchange->options, OPTION_COLS, 0, max_size(keys, 1));
    job->query.segments =
        (struct segments){options_count(&exchange->options, OPTION_COLS) ? keys / cols : 1,
                          min_size(cols, keys), NULL};
    return keys % cols == 0
               ? codec_check_flat(exchange)
               : error_invalid(&job->error, "%zu keys do not divide into rows of cols=%zu", keys,
                               cols);
}

static size_t raw_values_offset(struct exchange *exchange)
{
    (void)exchange;
    return 0;
}

const struct codec raw_codec = {
    .content_type = "application/octet-stream",
    .brief = TUNE_INLINE_BYTES,
    .in_place = true,
    .raw = true,
    .expect = raw_expect,
    .guess = raw_guess,
    .decode = raw_decode,
    .values_offset = raw_values_offset,
    .encode = codec_reply_flat,
};
