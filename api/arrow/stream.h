// An Arrow IPC stream, as messages and as the arrays within them. Nothing in it is trusted.
// A file is read as the stream that its footer lists: the schema, the dictionaries, the batches.
#ifndef API_ARROW_STREAM_H
#define API_ARROW_STREAM_H

#include "api/arrow/flat.h"
#include "api/codec/exchange_state.h"
#include "core/memory/arena.h"

struct message {
    size_t offset, next; // in the stream
    int64_t version, kind;
    struct flat header;
    struct text body;
    size_t blocks, covered; // of a file, up to and with this one: its messages and their bytes
};

struct stream {
    struct exchange *exchange;
    struct error *error;
    struct text bytes;
    struct message schema;
    bool broken;

    bool is_file;
    struct flat dictionaries, batches; // the footer's blocks
    struct flat metadata;              // and its own key-value pairs

    struct text subject; // the name of the column being read, for errors
    size_t unpacked;     // bytes decompressed so far
    struct arena arena;
    struct ZSTD_DCtx_s *zstd;
    struct LZ4F_dctx_s *lz4;
};

// Where a field's array lies in a batch: after so many nodes, buffers of a fixed number, and view
// arrays, whose buffers each batch counts for itself.
struct preceding {
    size_t node, buffer, views;
    size_t views_counted; // the first of the view arrays, all of whose buffers `buffer` includes
};

struct array {
    const struct message *message;
    struct flat batch;
    size_t length, null_count;
    size_t first_buffer, variadic_count;
};

// Both check the framing of every message.
bool stream_open(struct stream *stream, struct exchange *exchange, struct text bytes);
bool stream_open_file(struct stream *stream, struct exchange *exchange, struct text bytes);
void stream_close(struct stream *stream);

// Whether the bytes open as a stream does, beyond chance.
bool stream_is_recognized(struct text bytes);

// Steps from one message, at first the schema, to the next.
bool stream_next(struct stream *stream, struct message *message);

bool stream_fail(struct stream *stream, const struct message *message, const char *problem);

static inline void *stream_alloc(struct stream *stream, size_t size)
{
    return arena_alloc(&stream->arena, size);
}

// `message` is a record batch or a dictionary.
bool stream_array(struct stream *stream, const struct message *message, struct preceding preceding,
                  bool is_view, struct array *array);

// What the array's first `count` buffers claim to decompress to; 0 if they are not compressed.
size_t stream_unpacked_size(const struct array *array, size_t count);

// What all of a message's buffers claim to hold, once they are decompressed.
size_t stream_plain_size(const struct message *message);

// One of the array's buffers, decompressed. It has at least `least` bytes, and may be unaligned.
bool stream_buffer(struct stream *stream, const struct array *array, size_t index, size_t least,
                   struct text *buffer);

#endif
