#include "api/body.h"

#include "core/numbers.h"

#include <zlib.h>

#define FIRST_PIECE (64 * KIB)
#define CHARGE_STEP MIB

enum { GZIP_ONLY = 16 };

bool body_check_size(const struct body *body, size_t size)
{
    return size <= body->limit ||
           error_set(body->account->error, ERROR_TOO_LARGE,
                     "the body is larger than the %zu bytes that --max-body allows", body->limit);
}

static bool add_piece(struct body *body)
{
    bool whole = body->expected != LENGTH_UNKNOWN && !body->piece_count;
    size_t room = whole ? body->expected : max_size(body->size / 2, FIRST_PIECE);
    char *block = account_alloc_unfilled(body->account, body->lead + room + body->padding);
    if (!block)
        return false;
    body->pieces[body->piece_count++] = (struct iovec){block + body->lead, 0};
    body->room = room;
    body->charged = 0;
    return true;
}

// Pays for the next `*size` bytes of the last piece, or as many as there is room for.
static char *make_room(struct body *body, size_t *size)
{
    if (!body->room && !add_piece(body))
        return NULL;
    struct iovec *piece = &body->pieces[body->piece_count - 1];
    *size = min_size(*size, body->room);
    size_t end = body->lead + piece->iov_len + *size + body->padding;
    if (end > body->charged) {
        body->charged = round_up(end, CHARGE_STEP);
        if (!account_fill(body->account, piece->iov_base, body->charged))
            return NULL;
    }
    return (char *)piece->iov_base + piece->iov_len;
}

static void advance(struct body *body, size_t size)
{
    body->pieces[body->piece_count - 1].iov_len += size;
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
        if (body->seal)
            seal_append(body->seal, to, (struct text){bytes, part});
        else
            memcpy(to, bytes, part);
        advance(body, part);
        bytes += part;
        size -= part;
    }
    return true;
}

static bool join(struct body *body, struct text *whole)
{
    char *start = body->pieces[0].iov_base;
    if (body->piece_count != 1) {
        char *block = account_alloc(body->account, body->lead + body->size + body->padding);
        if (!block)
            return false;
        char *to = start = block + body->lead;
        for (size_t i = 0; i < body->piece_count; i++) {
            to = mempcpy(to, body->pieces[i].iov_base, body->pieces[i].iov_len);
            account_free(body->account, body->pieces[i].iov_base);
        }
    }
    memset(start + body->size, 0, body->padding);
    *whole = (struct text){start, body->size};
    return true;
}

// A gzip file is any number of members, back to back.
static bool inflate_members(z_stream *stream, struct text packed, struct body *plain)
{
    struct error *error = plain->account->error;
    const Bytef *first = (const Bytef *)packed.bytes, *end = first + packed.length;
    stream->next_in = (Bytef *)first;
    for (;;) {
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
        if (status == Z_STREAM_END && stream->next_in == end)
            return true;
        if (status == Z_STREAM_END)
            inflateReset(stream);
        else if (status != Z_OK)
            return error_invalid(error, "the body is not valid gzip at byte %td: %s",
                                 stream->next_in - first,
                                 stream->msg ? stream->msg : "it is cut short");
    }
}

bool body_finish(struct body *body, struct text *whole)
{
    if (!join(body, whole))
        return false;
    if (!body->gzip)
        return true;

    struct body plain = {.account = body->account,
                         .limit = body->limit,
                         .expected = LENGTH_UNKNOWN,
                         .lead = body->lead,
                         .padding = body->padding};
    z_stream stream = {0};
    if (inflateInit2(&stream, MAX_WBITS + GZIP_ONLY) != Z_OK)
        return account_refuse(body->account);
    bool inflated = inflate_members(&stream, *whole, &plain);
    inflateEnd(&stream);
    account_free(body->account, whole->bytes);
    return inflated && join(&plain, whole);
}
