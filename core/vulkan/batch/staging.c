#include "core/vulkan/batch/staging.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/segments.h"
#include "core/memory/copy.h"

enum { ALIGNMENT = 256 };

_Static_assert(TUNE_STAGING_BYTES <= UINT32_MAX, "transfers are summed in 32 bits");

struct staging_mark staging_mark(const struct staging *staging)
{
    const struct transfers *transfers = staging->transfers;
    return (struct staging_mark){staging->used,
                                 {transfers[TO_DEVICE].count, transfers[FROM_DEVICE].count}};
}

void staging_rewind(struct staging *staging, struct staging_mark mark)
{
    staging->used = mark.used;
    staging->transfers[TO_DEVICE].count = mark.counts[TO_DEVICE];
    staging->transfers[FROM_DEVICE].count = mark.counts[FROM_DEVICE];
}

size_t staging_room(const struct staging *staging)
{
    size_t taken = staging->used + 2UL * ALIGNMENT;
    bool full = staging->transfers[TO_DEVICE].count == STAGING_MAX_TRANSFERS ||
                staging->transfers[FROM_DEVICE].count == STAGING_MAX_TRANSFERS;
    return full || taken > staging->limit ? 0 : staging->limit - taken;
}

struct location staging_reserve(struct staging *staging, enum direction direction, char *host,
                                size_t size)
{
    struct location location = {staging->memory, staging->used};
    struct transfers *transfers = &staging->transfers[direction];
    char *window = staging->memory->mapped + staging->used;
    size_t index = transfers->count++;
    transfers->items[index] =
        direction == TO_DEVICE ? (struct transfer){window, host} : (struct transfer){host, window};
    transfers->ends[index + 1] = transfers->ends[index] + (uint32_t)size;
    staging->used += round_up(size, ALIGNMENT);
    return location;
}

static void copy_grain(void *context, struct grain grain)
{
    const struct transfers *transfers = context;
    struct segments segments = {transfers->count, 0, transfers->ends};
    EACH_SLICE (slice, &segments, grain.begin, grain.end) {
        struct transfer transfer = transfers->items[slice.segment];
        size_t at = slice.begin - slice.start, size = slice.end - slice.begin;
        if (segments_length(&segments, slice.segment) > TUNE_INLINE_BYTES)
            copy_past_cache(transfer.to + at, transfer.from + at, size);
        else
            memcpy(transfer.to + at, transfer.from + at, size);
    }
}

void staging_copy(const struct staging *staging, enum direction direction,
                  struct thread_pool *threads)
{
    const struct transfers *transfers = &staging->transfers[direction];
    parallel_for(threads, transfers->ends[transfers->count], TUNE_COPY_GRAIN, copy_grain,
                 (void *)transfers);
}
