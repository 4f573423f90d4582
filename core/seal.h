// Bytes, with the checksum that they had while they could be trusted. Vulkan leaves imported memory
// undefined once the device is lost, so keys are checked before the CPU takes over.
#ifndef CORE_SEAL_H
#define CORE_SEAL_H

#include "core/keys.h"
#include "core/workers.h"

struct seal {
    struct text bytes;
    uint64_t checksum;
};

struct seal seal_make(struct workers *workers, struct text bytes);

// Copies to `to`, which is where the sealed bytes end, and seals that too. The copy goes past the
// cache, which saves reading the lines that it overwrites and hides the checksum's cost.
void seal_append(struct seal *seal, char *to, struct text from);

static inline bool seal_holds(struct workers *workers, const struct seal *seal)
{
    return seal_make(workers, seal->bytes).checksum == seal->checksum;
}

static inline bool seal_covers(const struct seal *seal, const void *byte)
{
    return (uintptr_t)byte - (uintptr_t)seal->bytes.bytes < seal->bytes.length;
}

#endif
