// Memory that shaders can address.
#ifndef CORE_VULKAN_DEVICE_MEMORY_H
#define CORE_VULKAN_DEVICE_MEMORY_H

#include "core/vulkan/device/device.h"

enum memory_use {
    MEMORY_DEVICE,   // for the device alone
    MEMORY_TABLE,    // the host writes it and the device reads it often
    MEMORY_STAGING,  // the host writes it and reads it
    MEMORY_IMPORTED, // an exposed slab
};

// One allocation, with a buffer over all of it.
struct memory {
    enum memory_use use;
    VkDeviceMemory allocation;
    VkBuffer buffer;
    VkDeviceAddress address;
    char *mapped;

    // If it is attached to a slab.
    struct slab *slab;
    struct memory *next, **link;
};

struct location {
    const struct memory *memory; // NULL if the device cannot reach it
    size_t offset;
};

// Both return NULL on failure. Any thread may call these.
struct memory *memory_allocate(const struct device *device, enum memory_use use, size_t size);
struct memory *memory_import(const struct device *device, char *host, size_t size);
void memory_free(const struct device *device, struct memory *memory);

static inline VkDeviceAddress location_address(struct location location)
{
    return location.memory ? location.memory->address + location.offset : 0;
}

static inline struct location location_plus(struct location location, size_t offset)
{
    return (struct location){location.memory, location.offset + offset};
}

static inline bool location_is(struct location location, enum memory_use use)
{
    return location.memory && location.memory->use == use;
}

#endif
