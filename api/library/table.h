// A caller's table, as a job's keys, and as nodes whose rows can be taken.
#ifndef API_LIBRARY_TABLE_H
#define API_LIBRARY_TABLE_H

#include "api/library/import.h"
#include "api/options/plan.h"

struct given_table {
    struct import import;
    struct argsortd_chunked *parts; // the library's own copies
    size_t part_count;
    size_t length;
    bool has_list_key;
};

// With its `import` set.
bool given_table_open(struct given_table *table, const struct argsortd_chunked *parts,
                      size_t count);

// Plans the job, and gives it its columns.
bool given_table_plan(struct given_table *table, const struct planning *planning);

// A prepared node for each part, or NULL.
struct node *given_table_nodes(struct given_table *table);

// Copies one of the caller's structs, which may be of an older or a newer version.
bool read_sized(void *to, size_t size, const void *from, const char *name, struct error *error);

#endif
