#include "api/arrow/stream.h"

#include "api/arrow/format.h"
#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"

#include <lz4frame.h>
#include <zstd.h>

enum { PAIR = 2 * sizeof(int64_t), NOT_COMPRESSED = -1 };

bool stream_fail(struct stream *stream, const struct message *message, const char *problem)
{
    return error_invalid(stream->error, "Arrow message at byte %zu%s%s: %s", message->offset,
                         stream->subject.bytes ? ", column " : "",
                         stream->subject.bytes ? quote(stream->subject).text : "",
                         stream->broken ? "its metadata is damaged" : problem);
}

static bool take(struct text *rest, size_t size, struct text *taken)
{
    if (size > rest->length)
        return false;
    *taken = (struct text){rest->bytes, size};
    *rest = (struct text){rest->bytes + size, rest->length - size};
    return true;
}

static bool take_length(struct text *rest, uint32_t *length)
{
    struct text bytes;
    return take(rest, sizeof *length, &bytes) && memcpy(length, bytes.bytes, sizeof *length);
}

// The end of the stream, marked or not, is a message of kind 0. Old writers omit the continuation.
static bool read_message(struct stream *stream, size_t offset, struct message *message)
{
    struct text rest = {stream->bytes.bytes + offset, stream->bytes.length - offset}, metadata;
    uint32_t length = 0;
    *message = (struct message){.offset = offset, .next = offset};
    if (!rest.length)
        return true;
    if (!take_length(&rest, &length) ||
        (length == ARROW_CONTINUATION && !take_length(&rest, &length)) ||
        !take(&rest, length, &metadata))
        return stream_fail(stream, message, "it is cut short, or this is not an IPC stream");
    if (!length)
        return !rest.length || stream_fail(stream, message, "more bytes follow the stream's end");

    struct flat root = flat_root(metadata, &stream->broken);
    message->version = flat_integer(root, MESSAGE_VERSION, 2, 0);
    message->kind = flat_integer(root, MESSAGE_HEADER_TYPE, 1, 0);
    message->header = flat_table(root, MESSAGE_HEADER);
    if (!take(&rest, (size_t)flat_integer(root, MESSAGE_BODY_LENGTH, 8, 0), &message->body))
        return stream_fail(stream, message, "its body is cut short");
    message->next = stream->bytes.length - rest.length;
    if (stream->broken || message->version < ARROW_V4 || message->version > ARROW_V5)
        return stream_fail(stream, message, "its metadata version is neither V4 nor V5");
    if (!offset)
        return message->kind == HEADER_SCHEMA || stream_fail(stream, message, "expected a schema");
    return message->kind == HEADER_DICTIONARY || message->kind == HEADER_BATCH ||
           stream_fail(stream, message, "expected a record batch or a dictionary");
}

static bool read_block(struct stream *stream, struct message *message)
{
    size_t index = message->blocks, covered = message->covered;
    bool is_batch = index >= stream->dictionaries.count;
    struct flat blocks = is_batch ? stream->batches : stream->dictionaries;
    size_t block = is_batch ? index - stream->dictionaries.count : index;
    if (block == blocks.count) {
        message->kind = 0;
        return true;
    }
    size_t offset = (size_t)flat_word_at(blocks, block * BLOCK_WORDS + BLOCK_OFFSET);
    if (offset < FILE_HEAD || offset >= stream->bytes.length)
        return stream_fail(stream, &stream->schema, "the footer points outside the file");
    if (!read_message(stream, offset, message))
        return false;
    message->blocks = index + 1;
    message->covered = covered + message->next - offset;
    if (message->covered > stream->bytes.length) // or a small file could stand for a vast one
        return stream_fail(stream, message, "the footer lists messages that overlap");
    return message->kind == (is_batch ? HEADER_BATCH : HEADER_DICTIONARY) ||
           stream_fail(stream, message, "it is not of the kind that the footer says");
}

static bool read_next(struct stream *stream, struct message *message)
{
    return stream->is_file ? read_block(stream, message)
                           : read_message(stream, message->next, message);
}

static bool read_framing(struct stream *stream)
{
    if (!stream->schema.kind)
        return stream_fail(stream, &stream->schema, "expected a schema");
    for (struct message message = stream->schema; message.kind;)
        if (!read_next(stream, &message))
            return false;
    return true;
}

bool stream_open(struct stream *stream, struct exchange *exchange, struct text bytes)
{
    *stream = (struct stream){exchange, &exchange->job.error, .bytes = bytes,
                              .arena.account = &exchange->job.account};
    if (text_starts_with(bytes, ARROW_MAGIC))
        return error_set(stream->error, ERROR_MISLABELLED,
                         "the body is an Arrow file (Feather), not an IPC stream; send it as %s",
                         arrow_file_codec.content_type);
    return read_message(stream, 0, &stream->schema) && read_framing(stream);
}

// The schema is the footer's, since Polars writes the one at the file's start without its prefix.
static bool read_footer(struct stream *stream)
{
    struct text bytes = stream->bytes;
    uint32_t length = 0;
    if (bytes.length >= FILE_HEAD + FILE_TAIL &&
        memcmp(bytes.bytes + bytes.length - MAGIC_SIZE, ARROW_MAGIC, MAGIC_SIZE) == 0)
        memcpy(&length, bytes.bytes + bytes.length - FILE_TAIL, sizeof length);
    if (!length || length > bytes.length - FILE_HEAD - FILE_TAIL)
        return error_invalid(stream->error, "the Arrow file is cut short: it has no footer");
    size_t offset = bytes.length - FILE_TAIL - length;
    struct flat footer = flat_root((struct text){bytes.bytes + offset, length}, &stream->broken);
    struct message *schema = &stream->schema;
    *schema = (struct message){offset, .version = flat_integer(footer, FOOTER_VERSION, 2, 0),
                               .header = flat_table(footer, FOOTER_SCHEMA)};
    schema->kind = schema->header.at ? HEADER_SCHEMA : 0;
    stream->dictionaries = flat_vector(footer, FOOTER_DICTIONARIES, BLOCK_WORDS * sizeof(int64_t));
    stream->batches = flat_vector(footer, FOOTER_BATCHES, BLOCK_WORDS * sizeof(int64_t));
    stream->metadata = flat_vector(footer, FOOTER_METADATA, FLAT_LINK_SIZE);
    return !stream->broken || stream_fail(stream, schema, "");
}

bool stream_open_file(struct stream *stream, struct exchange *exchange, struct text bytes)
{
    *stream = (struct stream){exchange, &exchange->job.error, .bytes = bytes,
                              .arena.account = &exchange->job.account, .is_file = true};
    if (text_starts_with(bytes, ARROW_MAGIC))
        return read_footer(stream) && read_framing(stream);
    if (stream_is_recognized(bytes))
        return error_set(stream->error, ERROR_MISLABELLED,
                         "the body is an Arrow IPC stream, not a file; send it as %s",
                         arrow_codec.content_type);
    return error_invalid(
        stream->error, "the body is not an Arrow file (Feather 2), which begins with " ARROW_MAGIC);
}

// Small integers could pass for a schema, so without the marker a batch must follow it.
bool stream_is_recognized(struct text bytes)
{
    struct stream stream = {.error = &(struct error){0}, .bytes = bytes};
    if (text_starts_with(bytes, "\xff\xff\xff\xff"))
        return read_message(&stream, 0, &stream.schema) && stream.schema.kind;
    uint32_t length;
    return take_length(&bytes, &length) && length <= bytes.length && length % 8 == 4 &&
           read_message(&stream, 0, &stream.schema) && read_framing(&stream) &&
           stream_next(&stream, &stream.schema);
}

void stream_close(struct stream *stream)
{
    ZSTD_freeDCtx(stream->zstd);
    LZ4F_freeDecompressionContext(stream->lz4);
}

bool stream_next(struct stream *stream, struct message *message)
{
    return read_next(stream, message) && message->kind;
}

static struct flat batch_of(const struct message *message)
{
    return message->kind == HEADER_BATCH ? message->header
                                         : flat_table(message->header, DICTIONARY_BATCH);
}

bool stream_array(struct stream *stream, const struct message *message, struct preceding preceding,
                  bool is_view, struct array *array)
{
    struct flat batch = batch_of(message);
    struct flat nodes = flat_vector(batch, BATCH_NODES, PAIR);
    struct flat counts = flat_vector(batch, BATCH_VARIADIC_COUNTS, sizeof(int64_t));
    size_t buffers = flat_vector(batch, BATCH_BUFFERS, PAIR).count;
    if (preceding.node >= nodes.count || preceding.views + is_view > counts.count)
        return stream_fail(stream, message, "it has fewer arrays than the schema");
    *array = (struct array){message,
                            batch,
                            (size_t)flat_word_at(nodes, 2 * preceding.node),
                            (size_t)flat_word_at(nodes, 2 * preceding.node + 1),
                            preceding.buffer,
                            0};
    for (size_t i = preceding.views_counted; i < preceding.views + is_view; i++) {
        size_t count = (size_t)flat_word_at(counts, i);
        if (count > buffers)
            return stream_fail(stream, message, "a view array counts more buffers than there are");
        *(i < preceding.views ? &array->first_buffer : &array->variadic_count) += count;
    }
    return (array->length <= INT64_MAX && array->null_count <= array->length) ||
           stream_fail(stream, message, "its length or its count of nulls is impossible");
}

static bool unpack_lz4(struct stream *stream, struct text packed, char *to, size_t size)
{
    if (!stream->lz4 && LZ4F_isError(LZ4F_createDecompressionContext(&stream->lz4, LZ4F_VERSION)))
        return error_out_of_memory(stream->error);
    size_t written = size;
    LZ4F_decompressOptions_t options = {.stableDst = true};
    size_t left =
        LZ4F_decompress(stream->lz4, to, &written, packed.bytes, &packed.length, &options);
    // The error's number is not part of the shared library's interface.
    if (strcmp(LZ4F_getErrorName(left), "ERROR_allocation_failed") == 0)
        return error_out_of_memory(stream->error);
    return left == 0 && written == size;
}

static bool unpack_zstd(struct stream *stream, struct text packed, char *to, size_t size)
{
    if (!stream->zstd && !(stream->zstd = ZSTD_createDCtx()))
        return error_out_of_memory(stream->error);
    return ZSTD_decompressDCtx(stream->zstd, to, size, packed.bytes, packed.length) == size;
}

// A compressed buffer opens with its full size.
static bool unpack(struct stream *stream, const struct array *array, int64_t codec,
                   struct text *buffer)
{
    struct exchange *exchange = stream->exchange;
    struct text prefix;
    int64_t claimed;
    if (!take(buffer, sizeof claimed, &prefix) || (codec != CODEC_LZ4 && codec != CODEC_ZSTD))
        return stream_fail(stream, array->message, "a buffer is compressed in no known way");
    memcpy(&claimed, prefix.bytes, sizeof claimed);
    if (claimed == NOT_COMPRESSED)
        return true;

    size_t size = (size_t)claimed, most = exchange->service->max_body;
    if (size > most - stream->unpacked)
        return error_set(&exchange->job.error, ERROR_TOO_LARGE,
                         "the columns decompress to more than the %zu bytes that --max-body allows",
                         most);
    char *to = stream_alloc(stream, size);
    if (!to)
        return false;
    if (size && !(codec == CODEC_LZ4 ? unpack_lz4 : unpack_zstd)(stream, *buffer, to, size))
        return !stream->error->code &&
               stream_fail(stream, array->message,
                           "a buffer does not decompress to its stated size");
    stream->unpacked += size;
    *buffer = (struct text){to, size};
    return true;
}

static bool find_buffer(const struct array *array, size_t index, struct text *buffer)
{
    struct flat buffers = flat_vector(array->batch, BATCH_BUFFERS, PAIR);
    struct text rest = array->message->body;
    index += array->first_buffer;
    return index < buffers.count && take(&rest, (size_t)flat_word_at(buffers, 2 * index), buffer) &&
           take(&rest, (size_t)flat_word_at(buffers, 2 * index + 1), buffer);
}

size_t stream_unpacked_size(const struct array *array, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count && flat_table(array->batch, BATCH_COMPRESSION).at; i++) {
        struct text buffer;
        int64_t claimed = 0;
        if (find_buffer(array, i, &buffer) && buffer.length >= sizeof claimed)
            memcpy(&claimed, buffer.bytes, sizeof claimed);
        total += claimed > 0 ? min_size((size_t)claimed, UINT32_MAX) : 0;
    }
    return total;
}

size_t stream_plain_size(const struct message *message)
{
    struct array all = {message, .batch = batch_of(message)};
    size_t count = flat_vector(all.batch, BATCH_BUFFERS, PAIR).count, stored = 0;
    struct text buffer;
    for (size_t i = 0; i < count; i++)
        stored += find_buffer(&all, i, &buffer) ? buffer.length : 0;
    return max_size(stored, stream_unpacked_size(&all, count));
}

bool stream_buffer(struct stream *stream, const struct array *array, size_t index, size_t least,
                   struct text *buffer)
{
    struct flat compression = flat_table(array->batch, BATCH_COMPRESSION);
    if (!find_buffer(array, index, buffer))
        return stream_fail(stream, array->message, "a buffer is missing or lies outside the body");
    if (compression.at && buffer->length &&
        !unpack(stream, array, flat_integer(compression, 0, 1, CODEC_LZ4), buffer))
        return false;
    return (buffer->length >= least && !stream->broken) ||
           stream_fail(stream, array->message, "a buffer is too short for its array");
}
