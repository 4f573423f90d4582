// Memory that shaders can address: the pool's own slabs, imported once, and pooled device memory.
#ifndef CORE_VULKAN_MEMORY_H
#define CORE_VULKAN_MEMORY_H

#include "core/vulkan/device.h"

enum memory_use {
    MEMORY_DEVICE,   // for the device alone
    MEMORY_TABLE,    // the host writes it and the device reads it often
    MEMORY_STAGING,  // the host writes it and reads it
    MEMORY_IMPORTED, // a host slab
};

// One allocation, with a buffer over all of it.
struct memory {
    enum memory_use use;
    VkDeviceMemory allocation;
    VkBuffer buffer; // null if this records an import that failed
    VkDeviceAddress address;
    char *mapped;
    struct slab *slab;
    struct memory *next_import;
};

struct place {
    const struct memory *memory; // NULL if the device cannot reach it
    size_t offset;
};

struct heap {
    const struct device *device;
    struct vulkan_counters *counters;
    struct pool *host;
    struct pool *scratch; // the host's pool, if the device's memory is the host's
    struct memory *imports;
};

// `heap` starts zeroed, and is closed whether or not it opened. It may not move.
bool heap_open(struct heap *heap, const struct device *device, struct pool *host,
               struct vulkan_counters *counters);
void heap_close(struct heap *heap);

// Where the device sees a byte of a buffer from either pool. Imports its slab if need be.
struct place heap_locate(struct heap *heap, const struct buffer *buffer, size_t offset);

// Frees the import of a host slab, which the device must be done with.
void heap_forget(struct heap *heap, struct slab *slab);

struct memory *memory_allocate(struct heap *heap, enum memory_use use, size_t size);
void memory_free(struct heap *heap, struct memory *memory);

static inline VkDeviceAddress place_address(struct place place)
{
    return place.memory ? place.memory->address + place.offset : 0;
}

#endif
