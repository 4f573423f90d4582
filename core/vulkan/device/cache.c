// The file is the driver's data and then its CRC: drivers reject another device's data, but need
// not survive a damaged copy of their own.
#include "core/vulkan/device/cache.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

// Returns the driver's data, or NULL.
static void *load(struct cache *cache, size_t *size)
{
    FILE *file = cache->path ? fopen(cache->path, "rb") : NULL;
    if (!file)
        return NULL;
    struct stat status;
    unsigned long stored = 0;
    bool sized = fstat(fileno(file), &status) == 0 && (size_t)status.st_size > sizeof stored;
    *size = sized ? (size_t)status.st_size - sizeof stored : 0;
    void *data = sized ? malloc(*size) : NULL;
    bool whole = data && fread(data, *size, 1, file) && fread(&stored, sizeof stored, 1, file) &&
                 stored == crc32_z(0, data, *size);
    fclose(file);
    if (whole) {
        cache->checksum = stored;
        return data;
    }
    free(data);
    return NULL;
}

// Renames a whole file over the old one, since several daemons may share the path.
static void save(const char *path, const void *data, size_t size, unsigned long checksum)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    for (char *slash = draft; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(draft, 0700);
        *slash = '/';
    }
    int file = mkstemp(draft);
    if (file < 0)
        return;
    bool written = write(file, data, size) == (ssize_t)size &&
                   write(file, &checksum, sizeof checksum) == sizeof checksum;
    if (close(file) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}

struct cache cache_open(const struct device *device, const char *path)
{
    struct cache cache = {.path = path};
    size_t size = 0;
    void *data = load(&cache, &size);
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                      .initialDataSize = data ? size : 0,
                                      .pInitialData = data};
    if (vkCreatePipelineCache(device->handle, &info, NULL, &cache.handle) != VK_SUCCESS)
        cache.handle = VK_NULL_HANDLE;
    free(data);
    return cache;
}

void cache_close(const struct cache *cache, const struct device *device)
{
    size_t size = 0;
    if (cache->handle && cache->path)
        vkGetPipelineCacheData(device->handle, cache->handle, &size, NULL);
    void *data = size ? malloc(size) : NULL;
    if (data && vkGetPipelineCacheData(device->handle, cache->handle, &size, data) == VK_SUCCESS) {
        unsigned long checksum = crc32_z(0, data, size);
        if (checksum != cache->checksum)
            save(cache->path, data, size, checksum);
    }
    free(data);
    vkDestroyPipelineCache(device->handle, cache->handle, NULL);
}
