#include "api/arrow/file.h"

#include "api/arrow/flat.h"
#include "api/arrow/format.h"
#include "api/codec/codec.h"
#include "core/base/numbers.h"

enum {
    PREFIX = 2 * sizeof(uint32_t),
    BLOCK_SIZE = BLOCK_WORDS * sizeof(int64_t),
    TABLE_ROOM = 192, // for the footer's table and its vectors' lengths
};

// A message of the reply. The stream's end is one of kind 0.
struct written {
    int64_t kind;
    struct flat header;
    size_t offset, head_size, body_size;
};

static struct written written_at(const struct exchange *exchange, size_t offset, bool *broken)
{
    const struct iovec *part = exchange->reply;
    size_t within = offset;
    while (within >= part->iov_len)
        within -= part++->iov_len;
    const char *prefix = (const char *)part->iov_base + within;
    uint32_t length;
    memcpy(&length, prefix + sizeof length, sizeof length);
    if (!length)
        return (struct written){0};
    struct flat root = flat_root((struct text){prefix + PREFIX, length}, broken);
    return (struct written){flat_integer(root, MESSAGE_HEADER_TYPE, 1, 0),
                            flat_table(root, MESSAGE_HEADER), offset, PREFIX + length,
                            (size_t)flat_integer(root, MESSAGE_BODY_LENGTH, 8, 0)};
}

// Returns how many messages are of this kind, and writes their blocks unless `to` is NULL.
static size_t list_blocks(const struct exchange *exchange, int64_t kind, char *to)
{
    bool broken = false;
    size_t count = 0;
    for (struct written each = written_at(exchange, 0, &broken); each.kind;
         each = written_at(exchange, each.offset + each.head_size + each.body_size, &broken)) {
        size_t block[BLOCK_WORDS] = {FILE_HEAD + each.offset, each.head_size, each.body_size};
        if (to && each.kind == kind)
            memcpy(to + count * BLOCK_SIZE, block, BLOCK_SIZE);
        count += each.kind == kind;
    }
    return count;
}

static void add_blocks(struct flat_builder *builder, size_t link, const struct exchange *exchange,
                       int64_t kind)
{
    size_t count = list_blocks(exchange, kind, NULL);
    list_blocks(exchange, kind,
                builder->bytes + flat_add_vector(builder, link, count, NULL, BLOCK_SIZE));
}

bool file_wrap_reply(struct exchange *exchange, struct flat metadata)
{
    static const char head[FILE_HEAD] = ARROW_MAGIC;
    bool broken = false;
    struct flat schema = written_at(exchange, 0, &broken).header;
    size_t blocks =
        list_blocks(exchange, HEADER_DICTIONARY, NULL) + list_blocks(exchange, HEADER_BATCH, NULL);
    size_t room = TABLE_ROOM + blocks * BLOCK_SIZE + schema.buffer.length + FILE_TAIL +
                  (metadata.count ? metadata.buffer.length : 0);
    struct flat_builder builder = {account_alloc_zeroed(&exchange->job.account, room), 0};
    if (!builder.bytes)
        return false;
    size_t footer = FLAT_ADD_TABLE(&builder, 0, ARROW_V5, FLAT_LINK, FLAT_LINK, FLAT_LINK,
                                   metadata.count ? FLAT_LINK : FLAT_ABSENT);
    add_blocks(&builder, flat_slot(footer, FOOTER_DICTIONARIES), exchange, HEADER_DICTIONARY);
    add_blocks(&builder, flat_slot(footer, FOOTER_BATCHES), exchange, HEADER_BATCH);
    flat_add_copy(&builder, flat_slot(footer, FOOTER_SCHEMA), schema);
    if (metadata.count)
        flat_set_link(&builder, flat_slot(footer, FOOTER_METADATA),
                      flat_add_buffer(&builder, metadata.buffer) + metadata.at - FLAT_LINK_SIZE);
    uint32_t length = (uint32_t)builder.size;
    memcpy(builder.bytes + length, &length, sizeof length);
    memcpy(builder.bytes + length + sizeof length, head, MAGIC_SIZE);

    memmove(exchange->reply + 1, exchange->reply, exchange->reply_parts++ * sizeof(struct iovec));
    exchange->reply[0] = (struct iovec){(void *)head, sizeof head};
    exchange->reply_size += sizeof head;
    codec_reply(exchange, builder.bytes, length + FILE_TAIL);
    return true;
}
