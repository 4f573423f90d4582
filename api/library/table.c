#include "api/library/table.h"

#include "api/library/format.h"

static struct error *error_of(const struct given_table *table)
{
    return table->import.arena->account->error;
}

bool part_has_fields(const struct argsortd_chunked *part)
{
    return !part->name && format_type(part->schema->format).layout == LAYOUT_STRUCT;
}

const char *part_name(const struct argsortd_chunked *part)
{
    return part->name ? part->name : part->schema->name ? part->schema->name : "";
}

static bool count_rows(const struct given_table *table, size_t number, size_t *rows)
{
    const struct argsortd_chunked *part = &table->parts[number];
    if (part->chunk_count && !part->chunks)
        return error_invalid(error_of(table), "part %zu has a count of chunks, but no chunks",
                             number);
    for (size_t i = 0; i < part->chunk_count; i++) {
        if (part->chunks[i].length < 0 || part->chunks[i].offset < 0)
            return error_invalid(error_of(table),
                                 "a chunk of part %zu has a negative length or offset", number);
        if ((*rows += (size_t)part->chunks[i].length) > SEGMENTS_MAX_KEYS)
            return error_set(error_of(table), ERROR_TOO_LARGE, "a table may have %zu rows at most",
                             SEGMENTS_MAX_KEYS);
    }
    return true;
}

bool given_table_open(struct given_table *table, const struct given_parts *parts)
{
    table->parts = parts->all;
    table->part_count = parts->count;
    for (size_t i = 0; i < parts->count; i++) {
        const struct argsortd_chunked *part = &table->parts[i];
        if (!part->schema || !part->schema->release)
            return error_invalid(error_of(table), "part %zu has no schema, or one that is released",
                                 i);
        size_t length = 0;
        if (!count_rows(table, i, &length))
            return false;
        if (i && length != table->length)
            return error_invalid(error_of(table), "part %zu has %zu rows, but the first has %zu", i,
                                 length, table->length);
        table->length = length;
    }
    return true;
}

static bool read_part(struct given_table *table, const struct argsortd_chunked *part,
                      struct node *node)
{
    struct import import = table->import;
    const char *obstacle = import_obstacle(part->schema);
    import.names_fields = part_has_fields(part);
    if (!import_name(&import, part_name(part)))
        return false;
    if (obstacle)
        return error_set(error_of(table), ERROR_UNSUPPORTED,
                         "%s%s has the type %s, whose rows cannot be taken",
                         import.names_fields ? "a column" : "column ",
                         import.names_fields ? "" : import.name, obstacle);
    if (!import_open(&import, node, part->schema))
        return false;
    for (size_t i = 0; i < part->chunk_count; i++)
        if (!import_add(&import, node, &part->chunks[i], 0, (size_t)part->chunks[i].length))
            return false;
    return import_finish(&import, node, part->schema);
}

struct node *given_table_nodes(struct given_table *table)
{
    struct node *nodes = arena_alloc(table->import.arena, table->part_count * sizeof *nodes);
    for (size_t i = 0; nodes && i < table->part_count; i++)
        if (!read_part(table, &table->parts[i], &nodes[i]))
            return NULL;
    return nodes;
}
