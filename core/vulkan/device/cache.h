// The pipeline cache's file. It is disposable, so no failure here is an error.
#ifndef CORE_VULKAN_DEVICE_CACHE_H
#define CORE_VULKAN_DEVICE_CACHE_H

#include "core/vulkan/device/device.h"

struct cache {
    VkPipelineCache handle; // may be null
    const char *path;       // may be NULL
    unsigned long checksum; // of what was loaded
};

struct cache cache_open(const struct device *device, const char *path);

// Saves the cache if it has changed.
void cache_close(const struct cache *cache, const struct device *device);

#endif
