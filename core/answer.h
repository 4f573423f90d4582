// A named column of results, in rows, and for some operations a column of indices beside it.
#ifndef CORE_ANSWER_H
#define CORE_ANSWER_H

#include "core/keys.h"
#include "core/rows.h"

enum indexing { INDEXES_NOTHING, INDEXES_EACH_RESULT, INDEXES_EACH_ROW };

struct answer {
    const char *name;
    enum dtype dtype;
    void *values;
    struct rows rows;
    enum indexing indexing;
    uint32_t *indices;
    bool summarizes;      // each row's results are one entry, which stands for all its keys
    bool nullable;        // a NaN stands for null,
    bool *nulls;          // or unless the dtype is float64, these mark them
    bool whole;           // though of float64, the values are uint32 but for the nulls
    bool followed;        // its values will decide addresses, and so may not be exposed
    struct iovec landing; // where the values go if they fit; it may be a caller's memory
};

// Once its dtype and rows are set: gives it values, in its landing or else in memory of this kind.
bool answer_allocate(struct answer *answer, struct account *account, enum slab_kind kind);

static inline bool answer_would_land(const struct answer *answer, size_t size)
{
    return answer->landing.iov_base && size <= answer->landing.iov_len;
}

static inline size_t answer_bytes(const struct answer *answer)
{
    return rows_total(&answer->rows) * dtypes[answer->dtype].size;
}

#endif
