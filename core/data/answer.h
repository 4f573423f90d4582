// A named column of results, in segments, and for some operations columns of uint32 beside it.
#ifndef CORE_DATA_ANSWER_H
#define CORE_DATA_ANSWER_H

#include "core/data/keys.h"
#include "core/data/segments.h"

enum indexing { INDEXES_NOTHING, INDEXES_EACH_RESULT, INDEXES_EACH_SEGMENT };

struct answer {
    const char *name;
    enum dtype dtype;
    void *values;
    size_t width; // of each value, if it is a wide integer, whose top 64 bits have the dtype
    struct segments segments;
    enum indexing indexing;
    uint32_t *indices;
    bool has_inverse;
    uint32_t *inverse;            // for each key, the place of its result within its segment
    struct segments key_segments; // of that
    bool summarizes;     // each segment's results are one entry, which stands for all its keys
    bool like_keys;      // the values are keys, or lie between them
    bool nullable;       // a NaN stands for null,
    bool *nulls;         // or unless the dtype is float64 or time, these mark them
    bool whole;          // though of float64, the values are uint32 but for the nulls
    bool scaled;         // the values are ranks as fractions
    bool has_unit;       // the values are the key's kind of times or decimals
    bool followed;       // its values will decide addresses, and so may not be exposed
    struct iovec output; // where the values go if they fit; it may be a caller's memory
};

// Once its dtype and segments are set: gives it values, in its output buffer or else in memory of
// this kind.
bool answer_allocate(struct answer *answer, struct account *account, enum slab_kind kind);

struct answer_column {
    const char *name;
    enum dtype dtype;
    void *values;
    struct segments segments;
    bool is_values; // the answer's own, which the rest of it describes
};

enum { ANSWER_MAX_COLUMNS = 3 };

// Lists its columns in the order that replies have them, and returns their count.
size_t answer_columns(const struct answer *answer,
                      struct answer_column columns[ANSWER_MAX_COLUMNS]);

static inline bool answer_fits_output(const struct answer *answer, size_t size)
{
    return answer->output.iov_base && size <= answer->output.iov_len;
}

static inline size_t answer_value_size(const struct answer *answer)
{
    return answer->width ? answer->width : dtypes[answer->dtype].size;
}

static inline size_t answer_bytes(const struct answer *answer)
{
    return segments_total(&answer->segments) * answer_value_size(answer);
}

#endif
