// A named column of results, in segments, and for some operations a column of indices beside it.
#ifndef CORE_DATA_ANSWER_H
#define CORE_DATA_ANSWER_H

#include "core/data/keys.h"
#include "core/data/segments.h"

enum indexing { INDEXES_NOTHING, INDEXES_EACH_RESULT, INDEXES_EACH_SEGMENT };

struct answer {
    const char *name;
    enum dtype dtype;
    void *values;
    struct segments segments;
    enum indexing indexing;
    uint32_t *indices;
    bool summarizes;     // each segment's results are one entry, which stands for all its keys
    bool nullable;       // a NaN stands for null,
    bool *nulls;         // or unless the dtype is float64, these mark them
    bool whole;          // though of float64, the values are uint32 but for the nulls
    bool followed;       // its values will decide addresses, and so may not be exposed
    struct iovec output; // where the values go if they fit; it may be a caller's memory
};

// Once its dtype and segments are set: gives it values, in its output buffer or else in memory of
// this kind.
bool answer_allocate(struct answer *answer, struct account *account, enum slab_kind kind);

static inline bool answer_fits_output(const struct answer *answer, size_t size)
{
    return answer->output.iov_base && size <= answer->output.iov_len;
}

static inline size_t answer_bytes(const struct answer *answer)
{
    return segments_total(&answer->segments) * dtypes[answer->dtype].size;
}

#endif
