// The one primitive that both engines implement: a stable sort of each segment of numeric keys.
#ifndef CORE_ENGINE_SORT_H
#define CORE_ENGINE_SORT_H

#include "core/base/cancel.h"
#include "core/data/keys.h"
#include "core/data/segments.h"

struct sort {
    struct account *account; // holds `keys` and `results`, provides scratch and takes any error
    struct key_code code;
    const void *keys; // aligned to their size, and never written
    struct segments segments;
    struct segments kept;             // the segments, cut to the number of results wanted
    bool wants_keys;                  // rather than uint32 indices
    void *results;                    // back to back, in the shape of `kept`
    const struct cancel_token *token; // may be NULL
};

// Engines ask between their steps.
static inline bool sort_is_cancelled(const struct sort *sort)
{
    return is_cancelled(sort->token);
}

static inline unsigned sort_result_size(const struct sort *sort)
{
    return sort->wants_keys ? sort->code.size : sizeof(uint32_t);
}

static inline size_t sort_input_bytes(const struct sort *sort)
{
    return segments_total(&sort->segments) * sort->code.size;
}

static inline size_t sort_output_bytes(const struct sort *sort)
{
    return segments_total(&sort->kept) * sort_result_size(sort);
}

#endif
