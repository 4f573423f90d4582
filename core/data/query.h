// What a job asks for: its keys, and how they are to be ordered.
#ifndef CORE_DATA_QUERY_H
#define CORE_DATA_QUERY_H

#include "core/data/parts.h"

enum ties { TIES_ORDINAL, TIES_MIN, TIES_MAX, TIES_DENSE, TIES_AVERAGE };

enum method { METHOD_LINEAR, METHOD_LOWER, METHOD_HIGHER, METHOD_NEAREST, METHOD_MIDPOINT };

// Whether its quantile is one of the keys.
static inline bool method_picks(enum method method)
{
    return method != METHOD_LINEAR && method != METHOD_MIDPOINT;
}

// An operation may add one column of its own.
enum { QUERY_MAX_COLUMNS = 64, QUERY_MAX_QUANTILES = 1024 };

enum scale { SCALE_NONE, SCALE_PERCENT_RANK, SCALE_CUME_DIST };

struct query {
    struct segments segments;
    struct column *columns; // the most significant first
    size_t column_count;
    size_t group_count; // the first columns partition the table, which is then a single segment
    size_t limit;
    size_t offset; // results that are skipped before the limit counts
    enum ties ties;
    size_t block_rows;  // of a clustered order; 0 for a sorted one
    bool keeps_missing; // a row with a NaN or null key gets no rank
    enum scale scale;
    bool keeps_last; // of the rows that tie, rather than the first
    bool wants_inverse;
    const double *quantiles;
    size_t quantile_count;
    enum method method;
    bool picks_keys;    // quantiles have the key's dtype, and not float64, as times always do
    struct text source; // a block that most of the columns' buffers lie in, if there is one
};

// One key or one block is simply sorted.
static inline bool query_clusters(const struct query *query)
{
    return query->block_rows && query->column_count > query->group_count + 1 &&
           query->segments.length > query->block_rows;
}

// With columns of its own, and room for one more.
static inline bool query_copy(struct query *copy, const struct query *query,
                              struct account *account)
{
    size_t size = query->column_count * sizeof *query->columns;
    *copy = *query;
    copy->columns = account_alloc(account, size + sizeof *query->columns);
    return copy->columns && memcpy(copy->columns, query->columns, size);
}

#endif
