// How a flat array of keys divides into segments.
#ifndef CORE_DATA_SEGMENTS_H
#define CORE_DATA_SEGMENTS_H

#include "core/memory/account.h"

#include <stdint.h>

// Positions are 32 bits wide, with room to round them up.
#define SEGMENTS_MAX_KEYS ((size_t)INT32_MAX)
#define NO_LIMIT UINT32_MAX

struct segments {
    size_t count;
    size_t length;           // of every segment; of the longest, if they are ragged
    const uint32_t *offsets; // where ragged segments begin, and the last ends; else NULL
};

static inline size_t segments_start(const struct segments *segments, size_t segment)
{
    return segments->offsets ? segments->offsets[segment] : segment * segments->length;
}

static inline size_t segments_length(const struct segments *segments, size_t segment)
{
    return segments->offsets ? segments->offsets[segment + 1] - segments->offsets[segment]
                             : segments->length;
}

static inline size_t segments_total(const struct segments *segments)
{
    return segments_start(segments, segments->count);
}

// Segments over `count + 1` rising offsets, the first 0. If they prove equal the offsets are
// dropped.
struct segments segments_from_offsets(const uint32_t *offsets, size_t count);

// The first segment that begins at or after `position`; the count if there is none.
size_t segments_from(const struct segments *segments, size_t position);

// The segment that holds `position`, which is below the total.
static inline size_t segments_holding(const struct segments *segments, size_t position)
{
    return segments_from(segments, position + 1) - 1;
}

// The part of one segment that lies within a range of positions.
struct slice {
    size_t segment;
    size_t start; // of the segment
    size_t begin, end;
};

static inline struct slice segments_slice(const struct segments *segments, size_t segment,
                                          size_t begin, size_t end)
{
    size_t segment_end = begin < end ? segments_start(segments, segment + 1) : end;
    return (struct slice){segment, segments_start(segments, segment), begin,
                          segment_end < end ? segment_end : end};
}

// Walks the slices that make up the positions from `from` to `to`, which are not equal.
#define EACH_SLICE(slice_, segments, from, to)                                                     \
    for (struct slice slice_ =                                                                     \
             segments_slice(segments, segments_holding(segments, from), from, to);                 \
         (slice_).begin < (to);                                                                    \
         (slice_) = segments_slice(segments, (slice_).segment + 1, (slice_).end, to))

// The same segments, each less its first `offset` and then cut to `limit`.
bool segments_page(const struct segments *segments, size_t offset, size_t limit,
                   struct account *account, struct segments *page);

// The same segments, each cut to `limit`.
static inline bool segments_cut(const struct segments *segments, size_t limit,
                                struct account *account, struct segments *cut)
{
    return segments_page(segments, 0, limit, account, cut);
}

static inline size_t page_length(size_t length, size_t offset, size_t limit)
{
    return length <= offset ? 0 : length - offset < limit ? length - offset : limit;
}

#endif
