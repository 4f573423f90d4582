#include "api/library/import.h"

#include "api/library/format.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/take/merge.h"

enum { MAX_DEPTH = 256 };

struct dictionaries {
    struct codebook codebook; // first, so that a node's leads here
    const struct ArrowArray *latest;
    size_t latest_start; // among the entries
};

static struct error *error_of(const struct import *import)
{
    return import->arena->account->error;
}

bool import_name(struct import *import, const char *name)
{
    struct quoted *quoted = arena_alloc(import->arena, sizeof *quoted);
    if (quoted) {
        *quoted = quote(text_of(name ? name : ""));
        import->name = quoted->text;
    }
    return quoted != NULL;
}

static const char *find_obstacle(const struct ArrowSchema *schema, unsigned depth)
{
    struct type type = format_type(schema->format);
    bool is_list = type.layout == LAYOUT_LIST || type.layout == LAYOUT_FIXED_LIST;
    if (depth == MAX_DEPTH)
        return "nested over 256 deep";
    if (type.layout == LAYOUT_UNKNOWN ||
        (type.layout != LAYOUT_STRUCT && schema->n_children != is_list))
        return type.name;
    if (schema->dictionary)
        return dtype_is_integer(type.dtype) ? find_obstacle(schema->dictionary, depth + 1)
                                            : "dictionary";
    const char *obstacle = NULL;
    for (int64_t i = 0; !obstacle && i < schema->n_children; i++)
        obstacle = find_obstacle(schema->children[i], depth + 1);
    return obstacle;
}

const char *import_obstacle(const struct ArrowSchema *schema)
{
    return find_obstacle(schema, 0);
}

bool import_open(const struct import *import, struct node *node, const struct ArrowSchema *schema)
{
    *node = (struct node){import->name, .child_count = (size_t)schema->n_children};
    if (!chunks_open(&node->chunks, import->arena, format_type(schema->format)) ||
        !(node->children = arena_alloc(import->arena, node->child_count * sizeof *node)))
        return false;
    for (size_t i = 0; i < node->child_count; i++) {
        struct import field = *import;
        if (import->names_fields && !import_name(&field, schema->children[i]->name))
            return false;
        field.names_fields = false;
        if (!import_open(&field, &node->children[i], schema->children[i]))
            return false;
    }
    if (!schema->dictionary)
        return true;
    struct dictionaries *dictionaries = arena_alloc(import->arena, sizeof *dictionaries);
    if (!dictionaries)
        return false;
    *dictionaries = (struct dictionaries){0};
    node->codebook = &dictionaries->codebook;
    return import_open(import, &node->codebook->entries, schema->dictionary);
}

size_t import_list_start(struct type type, const struct ArrowArray *array, size_t index)
{
    index += (size_t)array->offset;
    return type.layout == LAYOUT_FIXED_LIST ? index * type.width
                                            : offset_at(array->buffers[1], type.width, index);
}

static bool is_same_array(const struct ArrowArray *a, const struct ArrowArray *b)
{
    bool same = a->length == b->length && a->offset == b->offset && a->n_buffers == b->n_buffers &&
                a->n_children == b->n_children && !a->dictionary == !b->dictionary;
    // Each export of views has its own list of their buffers' sizes, which comes last.
    for (int64_t i = 0; same && i < a->n_buffers - (a->n_buffers > 3); i++)
        same = a->buffers[i] == b->buffers[i];
    for (int64_t i = 0; same && i < a->n_children; i++)
        same = is_same_array(a->children[i], b->children[i]);
    return same && (!a->dictionary || is_same_array(a->dictionary, b->dictionary));
}

static bool add_dictionary(const struct import *import, struct codebook *codebook,
                           const struct ArrowArray *array, struct chunk *chunk)
{
    struct dictionaries *known = (struct dictionaries *)codebook;
    bool is_new = !known->latest || !is_same_array(known->latest, array);
    if (is_new) {
        known->latest = array;
        known->latest_start = chunks_length(&codebook->entries.chunks);
        codebook->has_several = known->latest_start;
    }
    chunk->child_start = known->latest_start;
    chunk->child_size = (size_t)array->length;
    return !is_new || import_add(import, &codebook->entries, array, 0, chunk->child_size);
}

// Slices of one array have the same list, which a device is then given only once.
static bool add_view_buffers(const struct import *import, const struct chunks *chunks,
                             const struct ArrowArray *array, struct chunk *chunk)
{
    size_t count = chunk->data_count = (size_t)array->n_buffers - 3;
    const char *sizes = array->buffers[array->n_buffers - 1];
    bool same = chunks->count > 1 && chunk[-1].data_count == count;
    for (size_t i = 0; same && i < count; i++)
        same = chunk[-1].data[i].bytes == array->buffers[2 + i] &&
               chunk[-1].data[i].length == offset_at(sizes, sizeof(int64_t), i);
    struct text *data = same ? NULL : arena_alloc(import->arena, count * sizeof *data);
    for (size_t i = 0; data && i < count; i++)
        data[i] = (struct text){array->buffers[2 + i], offset_at(sizes, sizeof(int64_t), i)};
    chunk->data = same ? chunk[-1].data : data;
    return chunk->data != NULL;
}

static bool refuse_array(const struct import *import, const char *problem)
{
    return error_invalid(error_of(import), "column %s is not valid Arrow: %s", import->name,
                         problem);
}

static bool add_string_buffer(const struct import *import, size_t width,
                              const struct ArrowArray *array, size_t length, struct chunk *chunk)
{
    struct text *data = arena_alloc(import->arena, sizeof *data);
    if (!data)
        return false;
    *data = (struct text){array->buffers[2] ? array->buffers[2] : "",
                          offset_at(chunk->values, width, chunk->skip + length)};
    chunk->data = data;
    chunk->data_count = 1;
    chunk->data_start = offset_at(chunk->values, width, chunk->skip);
    return (chunk->data_start <= data->length && data->length <= INT64_MAX) ||
           refuse_array(import, "its offsets fall");
}

// A chunk begins as near to its first value as whole bytes of bits allow, so that a device is given
// no more than the slice.
static bool locate_values(const struct import *import, struct type type,
                          const struct ArrowArray *array, size_t start, size_t length,
                          struct chunk *chunk)
{
    const char *validity = array->null_count ? array->buffers[0] : NULL;
    chunk->skip = validity || type.layout == LAYOUT_BITS ? start % 8 : 0;
    chunk->validity = validity ? validity + start / 8 : NULL;
    if (type.layout == LAYOUT_STRUCT || type.layout == LAYOUT_FIXED_LIST)
        return true;
    const char *values = array->buffers[1];
    if (!values)
        return (!type.width && type.layout == LAYOUT_FIXED_BYTES) ||
               refuse_array(import, "it has no values");
    chunk->values =
        values + (type.layout == LAYOUT_BITS ? start / 8 : (start - chunk->skip) * type.width);
    if (type.layout == LAYOUT_BITS || type.layout == LAYOUT_FIXED_BYTES ||
        (uintptr_t)chunk->values % min_size(type.width, sizeof(uint64_t)) == 0)
        return true;
    bool has_offsets = type.layout == LAYOUT_OFFSET_BYTES || type.layout == LAYOUT_LIST;
    size_t size = (chunk->skip + length + has_offsets) * type.width;
    char *aligned = arena_alloc(import->arena, size);
    chunk->values = aligned ? memcpy(aligned, chunk->values, size) : NULL;
    return aligned != NULL;
}

// Only the items that the slice reaches.
static bool add_items(const struct import *import, struct node *node,
                      const struct ArrowArray *array, size_t first, size_t length,
                      struct chunk *chunk)
{
    struct type type = node->chunks.type;
    size_t begin = import_list_start(type, array, first),
           end = import_list_start(type, array, first + length);
    chunk->child_start = chunks_length(&node->children->chunks) -
                         (type.layout == LAYOUT_LIST ? begin : chunk->skip * type.width);
    chunk->child_size = end;
    for (size_t i = 0; type.layout == LAYOUT_LIST && i < length; i++)
        if (import_list_start(type, array, first + i) < begin)
            return refuse_array(import, "its offsets fall");
    return import_add(import, node->children, array->children[0], begin, end - begin);
}

static bool check_array(const struct import *import, const struct node *node,
                        const struct ArrowArray *array, size_t first, size_t length)
{
    enum layout layout = node->chunks.type.layout;
    size_t buffers = layout_buffer_count(layout) + (layout == LAYOUT_VIEWS);
    if (!array->release || array->length < 0 || array->offset < 0 ||
        array->n_buffers < (int64_t)buffers || (size_t)array->n_children != node->child_count ||
        !array->dictionary != !node->codebook)
        return refuse_array(import, "an array is released, or does not match its schema");
    if (first > (size_t)array->length || length > (size_t)array->length - first)
        return refuse_array(import, "an array is shorter than its parent");
    return chunks_length(&node->chunks) + length <= SEGMENTS_MAX_KEYS ||
           error_set(error_of(import), ERROR_TOO_LARGE, "column %s has more than %zu values",
                     import->name, SEGMENTS_MAX_KEYS);
}

bool import_add(const struct import *import, struct node *node, const struct ArrowArray *array,
                size_t first, size_t length)
{
    struct type type = node->chunks.type;
    if (!check_array(import, node, array, first, length))
        return false;
    if (!length)
        return true;
    size_t start = (size_t)array->offset + first;
    struct chunk *chunk = chunks_push(&node->chunks, length);
    if (!chunk ||
        (type.layout != LAYOUT_NULL && !locate_values(import, type, array, start, length, chunk)))
        return false;
    switch (type.layout) {
    case LAYOUT_OFFSET_BYTES:
        return add_string_buffer(import, type.width, array, length, chunk);
    case LAYOUT_VIEWS:
        return add_view_buffers(import, &node->chunks, array, chunk);
    case LAYOUT_LIST:
    case LAYOUT_FIXED_LIST:
        return add_items(import, node, array, first, length, chunk);
    case LAYOUT_STRUCT:
        for (size_t i = 0; i < node->child_count; i++)
            if (!import_add(import, &node->children[i], array->children[i], start, length))
                return false;
        return true;
    default:
        return !node->codebook || add_dictionary(import, node->codebook, array->dictionary, chunk);
    }
}

static bool finish_dictionaries(const struct import *import, struct node *node,
                                const struct ArrowSchema *schema)
{
    for (size_t i = 0; i < node->child_count; i++)
        if (!finish_dictionaries(import, &node->children[i], schema->children[i]))
            return false;
    if (!node->codebook)
        return true;
    bool ordered = schema->flags & ARROW_FLAG_DICTIONARY_ORDERED;
    return import_finish(import, &node->codebook->entries, schema->dictionary) &&
           (!ordered || merge_ordered(node, import->threads));
}

bool import_finish(const struct import *import, struct node *node, const struct ArrowSchema *schema)
{
    return node_prepare(node) && finish_dictionaries(import, node, schema);
}
