#include "api/codec/body.h"

#include "core/base/numbers.h"
#include "core/memory/copy.h"

#include <stdlib.h>
#include <zlib.h>

#define FIRST_BLOCK (64 * KIB)
#define CHARGE_STEP MIB

enum { GZIP_ONLY = 16, TYPICAL_INFLATION = 3 };

struct inflation {
    z_stream stream;
    struct text packed;
    struct body plain;
};

bool body_check_size(const struct body *body, size_t size)
{
    return size <= body->limit ||
           error_set(body->account->error, ERROR_TOO_LARGE,
                     "the body is larger than the %zu bytes that --max-body allows", body->limit);
}

static bool add_block(struct body *body)
{
    bool whole = body->expected != LENGTH_UNKNOWN && !body->block_count;
    size_t room = whole ? body->expected : max_size(body->size / 2, FIRST_BLOCK);
    char *memory =
        account_alloc_unfilled(body->account, body->kind, body->lead + room + body->padding);
    if (!memory)
        return false;
    body->blocks[body->block_count++] = (struct iovec){memory + body->lead, 0};
    body->room = room;
    body->charged = 0;
    return true;
}

// Pays for the next `*size` bytes of the last block, or as many as there is room for.
static char *make_room(struct body *body, size_t *size)
{
    if (!body->room && !add_block(body))
        return NULL;
    struct iovec *block = &body->blocks[body->block_count - 1];
    *size = min_size(*size, body->room);
    size_t end = body->lead + block->iov_len + *size + body->padding;
    if (end > body->charged) {
        body->charged = round_up(end, CHARGE_STEP);
        if (!account_fill(body->account, block->iov_base, body->charged))
            return NULL;
    }
    return (char *)block->iov_base + block->iov_len;
}

static void advance(struct body *body, size_t size)
{
    body->blocks[body->block_count - 1].iov_len += size;
    body->room -= size;
    body->size += size;
}

bool body_append(struct body *body, const char *bytes, size_t size)
{
    if (!body_check_size(body, body->size + size))
        return false;
    while (size) {
        size_t part = size;
        char *to = make_room(body, &part);
        if (!to)
            return false;
        if (body->kind == SLAB_IMPORTABLE)
            copy_past_cache(to, bytes, part);
        else
            memcpy(to, bytes, part);
        advance(body, part);
        bytes += part;
        size -= part;
    }
    return true;
}

void body_borrow(struct body *body, struct text bytes, bool in_place)
{
    body->borrowed = true;
    body->in_place = in_place;
    body->size = bytes.length;
    body->blocks[body->block_count++] = (struct iovec){(void *)bytes.bytes, bytes.length};
}

static bool join(struct body *body, struct text *whole)
{
    char *start = body->blocks[0].iov_base;
    if (body->block_count != 1 || (body->borrowed && !body->in_place)) {
        char *memory = account_alloc(body->account, body->lead + body->size + body->padding);
        if (!memory)
            return false;
        char *to = start = memory + body->lead;
        for (size_t i = 0; i < body->block_count; to += body->blocks[i++].iov_len) {
            copy_in_parallel(body->threads, to, body->blocks[i].iov_base, body->blocks[i].iov_len);
            account_free(body->account, body->blocks[i].iov_base);
        }
    }
    memset(start + body->size, 0, body->padding);
    *whole = (struct text){start, body->size};
    return true;
}

size_t body_likely_size(const struct body *body)
{
    size_t sent = body->expected == LENGTH_UNKNOWN ? body->size : body->expected;
    if (!body->gzip)
        return sent;
    return body->inflated_size ? body->inflated_size : sent * TYPICAL_INFLATION;
}

static bool begin_inflation(struct body *body)
{
    struct text packed;
    if (!join(body, &packed))
        return false;
    struct inflation *inflation = body->inflation = malloc(sizeof *inflation);
    if (!inflation)
        return error_out_of_memory(body->account->error);
    *inflation = (struct inflation){
        .stream.next_in = (Bytef *)packed.bytes,
        .packed = packed,
        .plain = {body->account, body->threads, body->limit, LENGTH_UNKNOWN, body->lead,
                  .padding = body->padding},
    };
    return inflateInit2(&inflation->stream, MAX_WBITS + GZIP_ONLY) == Z_OK ||
           error_out_of_memory(body->account->error);
}

// Inflates some more. A gzip file is any number of members, back to back.
static bool inflate_step(struct inflation *inflation, bool *ended)
{
    z_stream *stream = &inflation->stream;
    struct body *plain = &inflation->plain;
    struct error *error = plain->account->error;
    const Bytef *first = (const Bytef *)inflation->packed.bytes;
    const Bytef *end = first + inflation->packed.length;
    size_t size = CHARGE_STEP;
    stream->next_out = (Bytef *)make_room(plain, &size);
    if (!stream->next_out)
        return false;
    stream->avail_out = (uInt)size;
    stream->avail_in = (uInt)min_size((size_t)(end - stream->next_in), GIB);
    int status = inflate(stream, Z_NO_FLUSH);
    advance(plain, size - stream->avail_out);
    if (plain->size > plain->limit)
        return error_set(error, ERROR_TOO_LARGE,
                         "the body inflates to more than the %zu bytes that --max-body allows",
                         plain->limit);
    *ended = status == Z_STREAM_END && stream->next_in == end;
    if (status == Z_MEM_ERROR)
        return error_out_of_memory(error);
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    return status == Z_OK ||
           error_invalid(error, "the body is not valid gzip at byte %td: %s",
                         stream->next_in - first, stream->msg ? stream->msg : "it is cut short");
}

// From the rate so far.
static size_t extrapolate(const struct inflation *inflation)
{
    double read = (double)((const char *)inflation->stream.next_in - inflation->packed.bytes);
    size_t size = inflation->plain.size;
    size_t whole = (size_t)((double)size * (double)inflation->packed.length / (read + 1));
    return min_size(max_size(whole, size + size / 2), inflation->plain.limit);
}

bool body_finish(struct body *body, struct text *whole)
{
    if (!body->gzip)
        return join(body, whole);
    if (!body->inflation && !begin_inflation(body))
        return false;
    struct inflation *inflation = body->inflation;
    for (bool ended = false; !ended;) {
        if (inflation->plain.size > body_likely_size(body)) {
            body->inflated_size = extrapolate(inflation);
            return true;
        }
        if (!inflate_step(inflation, &ended))
            return false;
    }
    body->inflated_size = inflation->plain.size;
    account_free(body->account, inflation->packed.bytes);
    bool joined = join(&inflation->plain, whole);
    body_close(body);
    return joined;
}

void body_close(struct body *body)
{
    if (!body->inflation)
        return;
    inflateEnd(&body->inflation->stream);
    free(body->inflation);
    body->inflation = NULL;
}
