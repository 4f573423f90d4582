// Turns options into a job's query, for the daemon's codecs and for the library alike.
#ifndef API_OPTIONS_PLAN_H
#define API_OPTIONS_PLAN_H

#include "api/options/options.h"
#include "core/data/chunks.h"
#include "core/job.h"

#define NO_DTYPE DTYPE_COUNT

struct planning {
    const struct options *options;
    struct job *job;
    struct column *columns; // room for QUERY_MAX_COLUMNS
    enum engine_id engine;  // unless the options name one
    bool takes_shape;       // from cols or ragged
};

// Once every option is known, each gives the job its options and its columns, with their orders
// and with the dtypes asked for. The first is for data that has no column names.
bool plan_array(const struct planning *planning);

// `names` are the table's columns; they are needed only if `by` is absent.
// `keys` receives the name of each of the job's columns.
bool plan_table(const struct planning *planning, const struct text *names, size_t count,
                struct text keys[QUERY_MAX_COLUMNS]);

bool plan_find_column(struct error *error, const struct text *names, size_t count, struct text name,
                      size_t *index);

// For data that carries its types: a dtype that was asked for must be the one that came.
bool plan_match_dtype(struct error *error, struct column *column, enum dtype actual);

// An Arrow key, of the stream format or the C interface.
struct key_type {
    struct type type; // of its values
    bool sortable, is_list, in_list, encoded;
    bool opaque; // its order is known only to its writer
};

// `name` is quoted.
bool plan_check_key(struct error *error, const char *name, struct key_type key,
                    struct column *column);

// Once the query's columns are described, gives each its collation.
bool plan_collations(const struct options *options, struct query *query, struct error *error);

#endif
