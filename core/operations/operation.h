// What can be asked of sorted keys. Each operation is an entry of one table, in which the routes,
// the metrics, the status page, the library and the codecs look it up.
#ifndef CORE_OPERATIONS_OPERATION_H
#define CORE_OPERATIONS_OPERATION_H

#include "core/data/answer.h"
#include "core/engine/scheduler.h"

// The parts of a query that only some operations take.
enum {
    TAKES_ORDER = 1 << 0,
    TAKES_LIMIT = 1 << 1,
    TAKES_TIES = 1 << 2,
    TAKES_QUANTILES = 1 << 3,
    TAKES_KEEP = 1 << 4,
    TAKES_CLUSTER = 1 << 5,
    TAKES_WINDOW = 1 << 6,
    TAKES_SEARCH = 1 << 7,
};

// Fails unless the query suits it, beyond what all operations need.
typedef bool operation_checker(const struct query *query, struct error *error);
// Sets what is known of the answer before the work, if it is not just uint32 values.
typedef void operation_describer(const struct query *query, struct answer *answer);
typedef bool operation_performer(const struct query *query, struct schedule *schedule,
                                 struct account *account, struct answer *answer);

operation_checker page_check, window_check, unique_check, quantile_check, search_check;
operation_describer page_describe_keys, rank_describe, unique_describe, quantile_describe,
    search_describe;
operation_performer page_indices, page_keys, rank_keys, unique_keys, quantile_keys, search_keys;
operation_performer window_keys; // for rank or quantile, if the query has a window

struct operation {
    const char *name;
    const char *answer_name;
    unsigned takes;
    bool primitive; // for one plain column and no offset, it is an engine's sort and nothing more
    bool returns_keys;             // then the query must be of one plain column
    operation_checker *check;      // may be NULL
    operation_describer *describe; // may be NULL
    operation_performer *perform;
};

enum {
    OPERATION_ARGSORT,
    OPERATION_SORT,
    OPERATION_RANK,
    OPERATION_UNIQUE,
    OPERATION_QUANTILE,
    OPERATION_SEARCH,
    OPERATIONS
};

extern const struct operation operations[OPERATIONS];

// NULL if none has the name.
const struct operation *operation_find(const char *name);

// Their names, each after the prefix, for an error.
struct operation_list {
    char text[OPERATIONS * 24];
} operation_list(const char *prefix);

void operation_describe(const struct operation *operation, const struct query *query,
                        struct answer *answer);

// The bytes a row that the work needs, beside those of the engine's sort and of the answer.
size_t operation_bytes_a_row(const struct query *query);

// Fails unless the operation can be performed on the query. Nothing beneath this checks it again.
bool operation_check(const struct operation *operation, const struct query *query,
                     struct error *error);

#endif
