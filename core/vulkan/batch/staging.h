// A batch's window on the host: keys are copied in before it is submitted, and results are copied
// out once it has proved that it ran.
#ifndef CORE_VULKAN_BATCH_STAGING_H
#define CORE_VULKAN_BATCH_STAGING_H

#include "core/vulkan/device/memory.h"

enum direction { TO_DEVICE, FROM_DEVICE };

enum { STAGING_MAX_TRANSFERS = 2048 };

struct transfers {
    size_t count;
    uint32_t ends[STAGING_MAX_TRANSFERS + 1]; // the sum of the sizes before each, and of all
    struct transfer {
        char *to;
        const char *from;
    } items[STAGING_MAX_TRANSFERS];
};

struct staging {
    struct memory *memory;
    size_t used;
    size_t limit; // on `used`, which the filler of the batch may lower for a while
    struct transfers transfers[FROM_DEVICE + 1];
};

// What has been reserved up to some moment.
struct staging_mark {
    size_t used, counts[FROM_DEVICE + 1];
};

struct staging_mark staging_mark(const struct staging *staging);
void staging_rewind(struct staging *staging, struct staging_mark mark);

// The most that one transfer in each direction could hold between them.
size_t staging_room(const struct staging *staging);

// `size` must be within the room.
struct location staging_reserve(struct staging *staging, enum direction direction, char *host,
                                size_t size);

void staging_copy(const struct staging *staging, enum direction direction,
                  struct thread_pool *threads);

#endif
