// A caller's table, checked, and as nodes whose rows can be taken.
#ifndef API_LIBRARY_TABLE_H
#define API_LIBRARY_TABLE_H

#include "api/library/import.h"
#include "api/library/parts.h"

struct given_table {
    struct import import;
    struct argsortd_chunked *parts;
    size_t part_count;
    size_t length;
    bool has_list_key;
    const char *key_format; // of the values of the first key after the groups
};

// Whether it stands for its fields, as record batches do.
bool part_has_fields(const struct argsortd_chunked *part);

const char *part_name(const struct argsortd_chunked *part);

// With its `import` set.
bool given_table_open(struct given_table *table, const struct given_parts *parts);

// A prepared node for each part, or NULL.
struct node *given_table_nodes(struct given_table *table);

#endif
