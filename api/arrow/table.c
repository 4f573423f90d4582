#include "api/arrow/table.h"

#include "api/codec/codec.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/take/merge.h"

#include <stdlib.h>

static bool open_field(struct table *table, struct node *node, struct flat field, unsigned depth);

static bool open_values(struct table *table, struct node *node, const struct field *field,
                        unsigned depth)
{
    struct stream *stream = table->stream;
    struct type type = schema_storage(field);
    struct flat children = flat_vector(field->table, FIELD_CHILDREN, sizeof(uint32_t));
    bool is_list = type.layout == LAYOUT_LIST || type.layout == LAYOUT_FIXED_LIST;
    if (type.layout == LAYOUT_UNKNOWN && !stream->broken)
        return error_invalid(stream->error,
                             "column %s %s type %s, which /v1/sort cannot return; leave it out, or "
                             "call /v1/argsort and take the rows",
                             quote(stream->subject).text, depth ? "contains" : "has", type.name);
    if (stream->broken || (type.layout != LAYOUT_STRUCT && children.count != is_list))
        return stream_fail(stream, &stream->schema, "its type has the wrong number of children");

    *node = (struct node){table->name, .child_count = children.count};
    if (!chunks_open(&node->chunks, &stream->arena, type) ||
        !(node->children = stream_alloc(stream, children.count * sizeof *node)))
        return false;
    for (size_t i = 0; i < children.count; i++)
        if (!open_field(table, &node->children[i], flat_table_at(children, i), depth + 1))
            return false;
    return true;
}

static bool open_codes(struct table *table, struct node *node, const struct field *field,
                       unsigned depth)
{
    struct stream *stream = table->stream;
    if (field->codes.layout != LAYOUT_NUMBERS)
        return stream_fail(stream, &stream->schema, "its dictionary's codes are not integers");
    struct dictionaries *own = stream_alloc(stream, sizeof *own);
    if (!own)
        return false;
    *own = (struct dictionaries){
        .column = stream->subject, field->dictionary, field->ordered, .used = own};
    if (!open_values(table, &own->codebook.entries, field, depth))
        return false;
    own->place = table->dictionary_count++;
    *table->dictionaries_end = own;
    table->dictionaries_end = &own->next;
    *node = (struct node){table->name, .codebook = &own->codebook};
    return chunks_open(&node->chunks, &stream->arena, field->codes);
}

static bool open_field(struct table *table, struct node *node, struct flat field, unsigned depth)
{
    struct error *error = table->stream->error;
    if (depth == LIMIT_DEPTH)
        return error_set(error, ERROR_TOO_LARGE, "the schema nests more than %d deep", LIMIT_DEPTH);
    if (table->node_count++ == LIMIT_COLUMNS)
        return error_set(error, ERROR_TOO_LARGE, "there are over %d columns, with the nested ones",
                         LIMIT_COLUMNS);
    struct field read = schema_field(field);
    return (read.encoded ? open_codes : open_values)(table, node, &read, depth);
}

static int compare_ids(const void *a, const void *b)
{
    int64_t x = (*(struct dictionaries *const *)a)->id, y = (*(struct dictionaries *const *)b)->id;
    return (x > y) - (x < y);
}

static int compare_ids_then_places(const void *a, const void *b)
{
    size_t x = (*(struct dictionaries *const *)a)->place,
           y = (*(struct dictionaries *const *)b)->place;
    int sign = compare_ids(a, b);
    return sign ? sign : (x > y) - (x < y);
}

static bool index_dictionaries(struct table *table)
{
    size_t count = table->dictionary_count;
    struct dictionaries **by_id = table->by_id =
        stream_alloc(table->stream, count * sizeof(void *));
    if (!by_id)
        return false;
    for (struct dictionaries *each = table->dictionaries; each; each = each->next)
        by_id[each->place] = each;
    qsort(by_id, count, sizeof(void *), compare_ids_then_places);
    for (size_t i = 1; i < count; i++)
        if (by_id[i]->id == by_id[i - 1]->id)
            by_id[i]->used = by_id[i - 1]->used;
    return true;
}

bool table_open(struct table *table, struct stream *stream, const struct schema *schema)
{
    *table = (struct table){stream, .schema = *schema};
    table->dictionaries_end = &table->dictionaries;
    if (!(table->columns = stream_alloc(stream, schema->count * sizeof *table->columns)))
        return false;
    for (size_t i = 0; i < schema->count; i++) {
        stream->subject = schema->names[i];
        if (!(table->name = stream_quote_subject(stream)) ||
            !open_field(table, &table->columns[i], schema->fields[i].table, 0))
            return false;
    }
    return index_dictionaries(table);
}

size_t table_survey(const struct table *table)
{
    struct stream *stream = table->stream;
    size_t bytes = 0, most = stream->exchange->service->max_body;
    for (struct message message = stream->schema; stream_next(stream, &message);)
        bytes += min_size(stream_plain_size(&message), most - bytes);
    size_t unpacked = bytes > stream->bytes.length ? bytes : 0;
    return unpacked + bytes;
}

// Steps through a message's arrays, which come in the schema's order.
struct cursor {
    struct stream *stream;
    const struct message *message;
    struct preceding preceding;
};

// The items of a list are as many as their array says.
#define OWN_LENGTH SIZE_MAX

static bool read_array(struct cursor *cursor, struct node *node, size_t length)
{
    struct chunks *chunks = &node->chunks;
    struct preceding *preceding = &cursor->preceding;
    enum layout layout = chunks->type.layout;
    struct array array;
    if (!stream_array(cursor->stream, cursor->message, *preceding, layout == LAYOUT_VIEWS, &array))
        return false;
    preceding->node++;
    preceding->buffer += layout_buffer_count(layout) + array.variadic_count;
    preceding->views_counted = preceding->views += layout == LAYOUT_VIEWS;
    length = length == OWN_LENGTH ? array.length : length;
    if (!stream_add_chunk(cursor->stream, chunks, &array, 0, length))
        return false;

    const struct chunks *reached = node->child_count ? &node->children->chunks : chunks;
    size_t start = chunks_length(reached);
    size_t inner = layout == LAYOUT_FIXED_LIST ? length * chunks->type.width : length;
    for (size_t i = 0; i < node->child_count; i++)
        if (!read_array(cursor, &node->children[i], layout == LAYOUT_LIST ? OWN_LENGTH : inner))
            return false;
    if (node->codebook) {
        struct dictionaries *used = ((struct dictionaries *)node->codebook)->used;
        node->codebook = &used->codebook;
        reached = &used->codebook.entries.chunks;
        start = used->edition.start;
    }
    if (length) {
        struct chunk *chunk = &chunks->items[chunks->count - 1];
        chunk->child_start = start;
        chunk->child_size = chunks_length(reached) - start;
    }
    return true;
}

static size_t length_of(struct flat batch)
{
    return min_size((size_t)flat_integer(batch, BATCH_LENGTH, 8, 0), INT64_MAX);
}

static bool read_batch(struct table *table, const struct message *message)
{
    struct cursor cursor = {table->stream, message, {0}};
    size_t length = length_of(message->header);
    for (size_t i = 0; i < table->schema.count; i++) {
        table->stream->subject = table->schema.names[i];
        if (!read_array(&cursor, &table->columns[i], length))
            return false;
    }
    table->length += length;
    return true;
}

static bool read_dictionary(struct table *table, const struct message *message)
{
    struct dictionaries *wanted =
        &(struct dictionaries){.id = flat_integer(message->header, DICTIONARY_ID, 8, 0)};
    struct dictionaries **found =
        bsearch(&wanted, table->by_id, table->dictionary_count, sizeof(void *), compare_ids);
    if (!found)
        return true;
    struct dictionaries *own = (*found)->used;
    bool repeated;
    table->stream->subject = own->column;
    return edition_follow(&own->edition, table->stream, &own->codebook.entries.chunks, message,
                          &repeated) &&
           (repeated ||
            read_array(&(struct cursor){table->stream, message, {0}}, &own->codebook.entries,
                       length_of(flat_table(message->header, DICTIONARY_BATCH))));
}

// Taking may be far more work than the body's size suggests.
static bool prepare_node(struct stream *stream, struct node *node)
{
    stream->exchange->view_bytes += node_bytes(node, codec_threads(stream->exchange));
    return node_prepare(node);
}

static bool merge_ordered_within(struct stream *stream, struct node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        if (!merge_ordered_within(stream, &node->children[i]))
            return false;
    return !node->codebook || !((struct dictionaries *)node->codebook)->ordered ||
           merge_ordered(node, codec_threads(stream->exchange));
}

bool table_read(struct table *table, size_t length)
{
    struct stream *stream = table->stream;
    for (struct message message = stream->schema; stream_next(stream, &message);) {
        if (!(message.kind == HEADER_BATCH ? read_batch : read_dictionary)(table, &message))
            return false;
        if (stream->broken)
            return stream_fail(stream, &message, "");
    }
    if (stream->error->code || table->length != length)
        return stream_fail(stream, &stream->schema, "it changed while it was being read");
    for (struct dictionaries *each = table->dictionaries; each; each = each->next) {
        each->codebook.has_several = each->edition.start;
        if (!prepare_node(stream, &each->codebook.entries) ||
            !merge_ordered_within(stream, &each->codebook.entries))
            return false;
    }
    for (size_t i = 0; i < table->schema.count; i++)
        if (!prepare_node(stream, &table->columns[i]) ||
            !merge_ordered_within(stream, &table->columns[i]))
            return false;
    return true;
}
