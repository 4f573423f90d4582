// What a job asks for: its keys, and how they are to be ordered.
#ifndef CORE_DATA_QUERY_H
#define CORE_DATA_QUERY_H

#include "core/data/parts.h"

enum ties { TIES_ORDINAL, TIES_MIN, TIES_MAX, TIES_DENSE, TIES_AVERAGE };

// Of the rows that tie from `low` to `high`, after `dense` other ties: a uint32, or a float64's
// bits.
static inline uint64_t tied_rank(enum ties ties, size_t low, size_t high, size_t dense)
{
    uint64_t rank = ties == TIES_MIN ? low : ties == TIES_MAX ? high : dense;
    if (ties == TIES_AVERAGE)
        memcpy(&rank, &(double){(double)(low + high) / 2}, sizeof rank);
    return rank;
}

enum method {
    METHOD_LINEAR,
    METHOD_LOWER,
    METHOD_HIGHER,
    METHOD_NEAREST,
    METHOD_MIDPOINT,
    METHOD_INVERTED_CDF,
};

// Whether its quantile is one of the keys.
static inline bool method_picks(enum method method)
{
    return method != METHOD_LINEAR && method != METHOD_MIDPOINT;
}

// An operation may add one column of its own.
enum { QUERY_MAX_COLUMNS = 64, QUERY_MAX_QUANTILES = 1024 };

enum scale { SCALE_NONE, SCALE_PERCENT_RANK, SCALE_CUME_DIST };

// `greatest` is the rank that the last of its peers has.
static inline double rank_scaled(enum scale scale, double rank, size_t greatest)
{
    if (scale == SCALE_PERCENT_RANK)
        return greatest ? rank / (double)greatest : 0;
    return scale == SCALE_CUME_DIST ? (rank + 1) / (double)(greatest + 1) : rank;
}

enum find { FIND_LEFT, FIND_RIGHT, FIND_BACKWARD, FIND_FORWARD, FIND_NEAREST };

// Whether it finds a row, as of a key, rather than a count of rows.
static inline bool find_matches(enum find find)
{
    return find >= FIND_BACKWARD;
}

// The position of no match.
#define NO_ROW UINT32_MAX

// digits * 10^exponent, as it was written.
struct tolerance {
    bool is_set;
    bool is_cut; // it had more digits
    uint64_t digits;
    int64_t exponent;
    double nearest;
};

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
    bool picks_keys;  // quantiles have the key's dtype, and not float64, as times always do
    bool is_weighted; // by its last column, which is no key
    size_t window;    // rows; 0 for none
    size_t min_count; // of the keys in a window that has an answer; 0 for all its rows
    size_t among;     // the rows of each segment that are searched, which come first
    enum find find;
    bool refuses_ties; // as matches
    struct tolerance tolerance;
    bool has_many_classes; // as hashing all its columns has shown
    struct text source;    // a block that most of the columns' buffers lie in, if there is one
};

// One key or one block is simply sorted.
static inline bool query_clusters(const struct query *query)
{
    return query->block_rows && query->column_count > query->group_count + 1 &&
           query->segments.length > query->block_rows;
}

static inline size_t query_min_count(const struct query *query)
{
    return query->min_count ? query->min_count : query->window;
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
