// Every column of a stream, through all its batches, found and left where it lies.
#ifndef API_ARROW_TABLE_H
#define API_ARROW_TABLE_H

#include "api/arrow/chunks.h"
#include "core/take/node.h"

// All the dictionaries that have one id.
struct dictionaries {
    struct codebook codebook; // first, so that a node's leads here
    struct text column;
    int64_t id;
    bool ordered;
    struct edition edition;
    struct dictionaries *next; // which may use this one; never the reverse
    size_t place;              // in that list
    struct dictionaries *used; // itself, or the first with its id, as fields may share one
};

struct table {
    struct stream *stream;
    struct schema schema;
    const char *name; // of the column being opened
    size_t length;
    struct node *columns;
    size_t node_count;
    struct dictionaries *dictionaries, **dictionaries_end, **by_id;
    size_t dictionary_count;
};

// Reads the schema, and refuses a column that cannot be reordered.
bool table_open(struct table *table, struct stream *stream, const struct schema *schema);

// The memory that reading and reordering will probably need, by the metadata alone.
size_t table_survey(const struct table *table);

// `length` is the number of rows that the keys were found to have.
bool table_read(struct table *table, size_t length);

#endif
