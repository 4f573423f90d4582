// NumPy arrays, sorted along their last axis.
#include "api/array/npy.h"

#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

enum { LONGEST_DESCR = 32 };

struct array {
    struct npy_header header;
    size_t length; // of its rows, as the header becomes the reply's
    bool big_endian;
    char reply_header[NPY_MAX_WRITTEN];
};

// A unit, such as [ns] or [15m]. It is written back in the reply's header.
static bool is_time_unit(struct text unit)
{
    static const char letters[] = "0123456789YMWDhmsunpfa";
    return unit.length > 2 && unit.bytes[0] == '[' && unit.bytes[unit.length - 1] == ']' &&
           strspn(unit.bytes + 1, letters) == unit.length - 2;
}

static enum dtype dtype_of(struct text descr)
{
    static const char letters[] = "biufMm";
    static const char orders[] = {'<', '>', '|', '='};
    static const enum dtype_kind kinds[] = {KIND_BOOL,  KIND_SIGNED, KIND_UNSIGNED,
                                            KIND_FLOAT, KIND_TIME,   KIND_TIME};
    // The byte order may be left out, and is then the machine's.
    if (descr.length && memchr(orders, descr.bytes[0], sizeof orders))
        descr = (struct text){descr.bytes + 1, descr.length - 1};
    if (descr.length < 2 || descr.length >= LONGEST_DESCR)
        return NO_DTYPE;
    const char *letter = memchr(letters, descr.bytes[0], COUNT_OF(kinds));
    if (!letter)
        return NO_DTYPE;
    enum dtype_kind kind = kinds[letter - letters];
    struct text unit = {descr.bytes + 2, descr.length - 2};
    if (unit.length && !(kind == KIND_TIME && is_time_unit(unit)))
        return NO_DTYPE;
    return dtype_find(kind, (unsigned)(descr.bytes[1] - '0'));
}

static size_t saturating_product(const size_t *factors, size_t count)
{
    size_t product = 1;
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(product, factors[i], &product))
            product = SIZE_MAX;
    return product;
}

// One pass to aligned, C-order keys, swapping their bytes if asked.
struct copy {
    const struct npy_header *header; // NULL if the order stays
    const char *from;
    void *to;
    unsigned size;
    bool swap;
};

static size_t fortran_position(const struct npy_header *header, size_t row)
{
    size_t position = 0;
    for (size_t axis = header->axes - 1; axis-- > 0; row /= header->shape[axis])
        position = position * header->shape[axis] + row % header->shape[axis];
    return position;
}

static void copy_keys(void *context, struct grain grain)
{
    const struct copy *copy = context;
    const struct npy_header *header = copy->header;
    struct segments rows = {1, grain.end, NULL};
    if (header)
        rows = (struct segments){saturating_product(header->shape, header->axes - 1),
                                 header->shape[header->axes - 1], NULL};
    EACH_SLICE (slice, &rows, grain.begin, grain.end) {
        size_t first = header ? fortran_position(header, slice.segment) : 0;
        for (size_t i = slice.begin; i < slice.end; i++) {
            uint64_t bits = 0;
            memcpy(&bits, copy->from + (first + (i - slice.start) * rows.count) * copy->size,
                   copy->size);
            key_store(copy->to, copy->size, i,
                      copy->swap ? __builtin_bswap64(bits) >> (64 - 8 * copy->size) : bits);
        }
    }
}

static bool npy_decode(struct exchange *exchange, struct text body)
{
    struct job *job = &exchange->job;
    struct array *array = exchange->state = account_alloc(&job->account, sizeof *array);
    struct text head = npy_head(body);
    if (!array || !codec_make_private(exchange, &head) ||
        !npy_read_header(head, &array->header, &job->error))
        return false;
    const struct npy_header *header = &array->header;
    enum dtype dtype = dtype_of(header->descr);
    if (dtype == NO_DTYPE)
        return error_invalid(&job->error,
                             "the array's dtype is %s, but must be an integer, float16 to float64, "
                             "bool, datetime64 or timedelta64; strings go as JSON or Arrow",
                             quote(header->descr).text);
    if (!header->axes)
        return error_invalid(&job->error, "the array is a scalar, with no axis to sort along");

    size_t keys = saturating_product(header->shape, header->axes);
    size_t rows = saturating_product(header->shape, header->axes - 1);
    unsigned size = dtypes[dtype].size;
    if (!plan_match_dtype(&exchange->job.error, &job->query.columns[0], dtype) ||
        !codec_check_keys(exchange, keys) || !codec_check_rows(exchange, rows))
        return false;
    if (body.length - header->size != keys * size)
        return error_invalid(&job->error, "the array's shape needs %zu bytes, but %zu follow it",
                             keys * size, body.length - header->size);
    job->query.segments = (struct segments){rows, keys ? keys / rows : 0, NULL};
    job->query.columns[0].only.values = body.bytes + header->size;
    array->length = header->shape[header->axes - 1];
    if (!codec_check_flat(exchange))
        return false;

    array->big_endian = header->descr.bytes[0] == '>';
    bool transposed = header->fortran_order && rows > 1;
    if (!array->big_endian && !transposed && header->size % size == 0)
        return true;
    struct copy copy = {transposed ? header : NULL, body.bytes + header->size,
                        account_alloc(&job->account, keys * size), size, array->big_endian};
    if (!copy.to)
        return false;
    parallel_for(codec_threads(exchange), keys, TUNE_CPU_GRAIN, copy_keys, &copy);
    job->query.columns[0].only.values = copy.to;
    return true;
}

static bool answers_with_keys(const struct job *job)
{
    return job->operation->returns_keys || job->answer.dtype == DTYPE_TIME ||
           (job->query.picks_keys && job->answer.dtype == job->query.columns->dtype);
}

static size_t write_header(const struct exchange *exchange)
{
    const struct job *job = &exchange->job;
    struct array *array = exchange->state;
    struct npy_header *header = &array->header;
    const struct query *query = &job->query;
    size_t limit = query->limit == NO_LIMIT ? SIZE_MAX : query->limit;
    header->shape[header->axes - 1] =
        job->answer.summarizes ? query->quantile_count
                               : page_length(array->length, query->offset + query->among, limit);
    if (job->answer.has_inverse) {
        header->axes = 1;
        header->shape[0] = 2 * segments_total(&job->answer.segments) + array->length;
    } else if (job->answer.indexing) {
        header->axes = 2;
        header->shape[0] = segments_total(&job->answer.segments);
        header->shape[1] = 2;
    }
    if (!answers_with_keys(job))
        header->descr = text_of(job->answer.dtype == DTYPE_FLOAT64 ? "<f8" : "<u4");
    return npy_write_header(header, array->reply_header);
}

static bool swaps_answer(const struct exchange *exchange)
{
    const struct array *array = exchange->state;
    return array->big_endian && answers_with_keys(&exchange->job);
}

static size_t npy_values_offset(struct exchange *exchange)
{
    return swaps_answer(exchange) ? NO_OFFSET : write_header(exchange);
}

static bool npy_encode(struct exchange *exchange)
{
    const struct answer *answer = &exchange->job.answer;
    const struct array *array = exchange->state;
    if (swaps_answer(exchange))
        parallel_for(
            codec_threads(exchange), segments_total(&answer->segments), TUNE_CPU_GRAIN, copy_keys,
            &(struct copy){NULL, answer->values, answer->values, dtypes[answer->dtype].size, true});
    codec_reply(exchange, array->reply_header, write_header(exchange));
    return codec_reply_flat(exchange);
}

const struct codec npy_codec = {
    .content_type = "application/x-npy",
    .brief = TUNE_INLINE_BYTES,
    .in_place = true,
    .expect = codec_plan_array,
    .guess = codec_guess_by_size,
    .decode = npy_decode,
    .values_offset = npy_values_offset,
    .encode = npy_encode,
};
