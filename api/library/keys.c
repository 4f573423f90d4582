#include "api/library/keys.h"

#include "api/library/format.h"
#include "core/take/key.h"

// One of the table's columns: a part, or a field of one.
struct given_column {
    const struct argsortd_chunked *part;
    const struct ArrowSchema *schema;
    size_t field; // or WHOLE_PART
};

#define WHOLE_PART SIZE_MAX

static struct error *error_of(const struct given_table *table)
{
    return table->import.arena->account->error;
}

// With no `columns` it only counts them.
static size_t list_columns(const struct given_table *table, struct given_column *columns,
                           struct text *names)
{
    size_t count = 0;
    for (const struct argsortd_chunked *part = table->parts;
         part < table->parts + table->part_count; part++) {
        bool has_fields = part_has_fields(part);
        for (size_t i = 0; i < (has_fields ? (size_t)part->schema->n_children : 1); i++, count++) {
            if (!columns)
                continue;
            const struct ArrowSchema *schema =
                has_fields ? part->schema->children[i] : part->schema;
            columns[count] = (struct given_column){part, schema, has_fields ? i : WHOLE_PART};
            names[count] = text_of(!has_fields    ? part_name(part)
                                   : schema->name ? schema->name
                                                  : "");
        }
    }
    return count;
}

// The column's elements in one of its part's chunks.
struct span {
    const struct ArrowArray *array;
    size_t first, length;
};

// A count of -1 means that nobody has counted them.
static bool has_nulls(const struct ArrowArray *array)
{
    for (size_t i = 0; array->null_count < 0 && array->buffers[0] && i < (size_t)array->length; i++)
        if (import_is_null(array, i))
            return true;
    return array->null_count > 0;
}

static bool find_span(const struct given_table *table, struct given_column column, size_t index,
                      struct span *span)
{
    const struct ArrowArray *chunk = &column.part->chunks[index];
    *span = (struct span){chunk, 0, (size_t)chunk->length};
    if (column.field == WHOLE_PART)
        return true;
    if (!chunk->release || chunk->n_children != column.part->schema->n_children ||
        has_nulls(chunk) || chunk->children[column.field]->length < chunk->offset + chunk->length)
        return error_invalid(error_of(table),
                             "batch %zu is released, has null rows, or does not match its schema",
                             index);
    *span = (struct span){chunk->children[column.field], (size_t)chunk->offset, span->length};
    return true;
}

// Each list is a row. A null one is empty, whatever items it covers.
static bool add_lists(const struct given_table *table, struct type type, struct span span,
                      struct node *items, uint32_t *offsets)
{
    if (!span.length)
        return true;
    if (!span.array->release || span.array->n_children != 1 ||
        (type.layout == LAYOUT_LIST && (span.array->n_buffers < 2 || !span.array->buffers[1])))
        return error_invalid(error_of(table), "column %s does not match its schema", items->name);
    size_t pending = import_list_start(type, span.array, span.first), begin = pending;
    for (size_t i = 0; i < span.length; i++) {
        size_t end = import_list_start(type, span.array, span.first + i + 1);
        bool is_null = import_is_null(span.array, span.first + i);
        if (end < begin)
            return error_invalid(error_of(table), "in column %s, a list ends before it begins",
                                 items->name);
        offsets[i + 1] = offsets[i] + (is_null ? 0 : (uint32_t)(end - begin));
        if (is_null && end > begin) {
            if (!import_add(&table->import, items, span.array->children[0], pending,
                            begin - pending))
                return false;
            pending = end;
        }
        begin = end;
    }
    return import_add(&table->import, items, span.array->children[0], pending, begin - pending);
}

static bool is_opaque(const struct ArrowSchema *schema)
{
    const char *at = schema->metadata;
    struct text pair[2];
    for (size_t i = 0, count = at ? offset_at(at, sizeof(int32_t), 0) : 0, used = sizeof(int32_t);
         i < 2 * count; i++) {
        pair[i % 2] =
            (struct text){at + used + sizeof(int32_t), offset_at(at + used, sizeof(int32_t), 0)};
        used += sizeof(int32_t) + pair[i % 2].length;
        if (i % 2 && text_equal(pair[0], text_of("ARROW:extension:name")))
            return text_equal(pair[1], text_of("arrow.opaque"));
    }
    return false;
}

static bool is_list(const struct ArrowSchema *schema)
{
    struct type type = format_type(schema->format);
    return (type.layout == LAYOUT_LIST || type.layout == LAYOUT_FIXED_LIST) &&
           schema->n_children == 1 && strcmp(type.name, "map") != 0;
}

static bool check_key(const struct given_table *table, const struct ArrowSchema *whole,
                      const struct ArrowSchema *key, struct column *column)
{
    const struct ArrowSchema *values = key->dictionary ? key->dictionary : key;
    struct type type = format_type(values->format);
    bool sortable = type.dtype != NO_DTYPE && !values->dictionary && !import_obstacle(key);
    struct key_type described = {type,
                                 .sortable = sortable,
                                 .is_list = is_list(values),
                                 .in_list = whole != key,
                                 .encoded = key->dictionary,
                                 .opaque = is_opaque(whole) || is_opaque(key)};
    return plan_check_key(error_of(table), table->import.name, described, column);
}

static bool read_key(struct given_table *table, struct given_column given, struct query *query,
                     struct column *column)
{
    const struct import *import = &table->import;
    bool of_lists = table->has_list_key = query->column_count == 1 && is_list(given.schema);
    const struct ArrowSchema *schema = of_lists ? given.schema->children[0] : given.schema;
    uint32_t *offsets =
        arena_alloc(import->arena, ((of_lists ? table->length : 0) + 1) * sizeof *offsets);
    struct node node;
    if (!offsets || !check_key(table, given.schema, schema, column) ||
        !import_open(import, &node, schema))
        return false;
    offsets[0] = 0;
    if (column == &query->columns[query->group_count])
        table->key_format = schema->format;
    for (size_t i = 0, row = 0; i < given.part->chunk_count;
         row += (size_t)given.part->chunks[i++].length) {
        struct span span;
        if (!find_span(table, given, i, &span) ||
            !(of_lists
                  ? add_lists(table, format_type(given.schema->format), span, &node, offsets + row)
                  : import_add(import, &node, span.array, span.first, span.length)))
            return false;
    }
    query->segments = of_lists ? segments_from_offsets(offsets, table->length)
                               : (struct segments){1, table->length, NULL};
    struct key_meaning meaning = {format_unit(schema->format),
                                  schema->flags & ARROW_FLAG_DICTIONARY_ORDERED};
    return node_make_key(&node, meaning, import->threads, column, &(size_t){0});
}

bool keys_plan_table(struct given_table *table, const struct planning *planning)
{
    struct query *query = &planning->job->query;
    size_t count = list_columns(table, NULL, NULL);
    struct given_column *columns = arena_alloc(table->import.arena, count * sizeof *columns);
    struct text *names = arena_alloc(table->import.arena, count * sizeof *names),
                keys[QUERY_MAX_COLUMNS];
    if (!columns || !names ||
        !plan_table(planning, names, list_columns(table, columns, names), keys))
        return false;
    for (size_t key = 0, index; key < query->column_count; key++)
        if (!plan_find_column(error_of(table), names, count, keys[key], &index) ||
            !import_name(&table->import, names[index].bytes) ||
            !read_key(table, columns[index], query, &query->columns[key]))
            return false;
    return plan_collations(planning->options, query, error_of(table));
}
