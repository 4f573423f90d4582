#include "core/vulkan/memory.h"

#include "core/numbers.h"

#include <stdlib.h>

#define HOST_ALLOCATION VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    SHARED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

// For each use, the properties to try for and then to settle for.
static const VkMemoryPropertyFlags choices[][2] = {
    [MEMORY_DEVICE] = {LOCAL, LOCAL},
    [MEMORY_TABLE] = {SHARED | LOCAL, SHARED},
    [MEMORY_STAGING] = {SHARED | CACHED, SHARED},
    [MEMORY_IMPORTED] = {SHARED | CACHED, SHARED},
};

static void release(const struct device *device, struct memory *memory)
{
    vkDestroyBuffer(device->handle, memory->buffer, NULL);
    vkFreeMemory(device->handle, memory->allocation, NULL);
    memory->buffer = VK_NULL_HANDLE;
    memory->allocation = VK_NULL_HANDLE;
}

static bool allocate(const struct device *device, struct memory *memory, VkDeviceSize size,
                     uint32_t types)
{
    VkImportMemoryHostPointerInfoEXT import = {
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = HOST_ALLOCATION,
        .pHostPointer = memory->mapped};
    VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .pNext = memory->use == MEMORY_IMPORTED ? &import : NULL,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    for (size_t choice = 0; choice < 2; choice++) {
        VkMemoryPropertyFlags wanted = choices[memory->use][choice];
        for (uint32_t type = 0; type < device->memory.memoryTypeCount; type++) {
            const VkMemoryType *offered = &device->memory.memoryTypes[type];
            if (!(types >> type & 1) || (offered->propertyFlags & wanted) != wanted ||
                size > device->memory.memoryHeaps[offered->heapIndex].size)
                continue;
            VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, size,
                                         type};
            if (vkAllocateMemory(device->handle, &info, NULL, &memory->allocation) == VK_SUCCESS)
                return true;
            memory->allocation = VK_NULL_HANDLE;
            types &= ~(1U << type);
            break;
        }
    }
    return false;
}

// `types` are the memory types that will do.
static bool create(struct heap *heap, struct memory *memory, size_t size, uint32_t types)
{
    const struct device *device = heap->device;
    bool imported = memory->use == MEMORY_IMPORTED;
    VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, HOST_ALLOCATION};
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .pNext = imported ? &external : NULL,
        .size = size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    if (size > device->largest_allocation ||
        vkCreateBuffer(device->handle, &info, NULL, &buffer) != VK_SUCCESS)
        return false;
    memory->buffer = buffer;

    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device->handle, buffer, &needs);
    bool maps = !imported && memory->use != MEMORY_DEVICE;
    if ((imported && needs.size > size) ||
        !allocate(device, memory, imported ? size : needs.size, types & needs.memoryTypeBits) ||
        vkBindBufferMemory(device->handle, buffer, memory->allocation, 0) != VK_SUCCESS ||
        (maps && vkMapMemory(device->handle, memory->allocation, 0, VK_WHOLE_SIZE, 0,
                             (void **)&memory->mapped) != VK_SUCCESS)) {
        release(device, memory);
        return false;
    }
    VkBufferDeviceAddressInfo address = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL,
                                         buffer};
    memory->address = vkGetBufferDeviceAddress(device->handle, &address);
    heap->counters->allocations++;
    return true;
}

struct memory *memory_allocate(struct heap *heap, enum memory_use use, size_t size)
{
    struct memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return NULL;
    memory->use = use;
    if (create(heap, memory, size, UINT32_MAX))
        return memory;
    free(memory);
    return NULL;
}

void memory_free(struct heap *heap, struct memory *memory)
{
    if (memory)
        release(heap->device, memory);
    free(memory);
}

// A failure is remembered too, so that the slab's jobs go through staging without another try.
static void import(struct heap *heap, struct slab *slab)
{
    const struct device *device = heap->device;
    struct memory *memory = malloc(sizeof *memory);
    if (!memory)
        return;
    *memory = (struct memory){
        .use = MEMORY_IMPORTED, .mapped = slab->base, .slab = slab, .next_import = heap->imports};
    heap->imports = memory;
    slab->attachment = memory;
    slab->lent = true;

    VkMemoryHostPointerPropertiesEXT host = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    if (((uintptr_t)slab->base | slab->size) % device->import_alignment == 0 &&
        device->host_pointer_properties(device->handle, HOST_ALLOCATION, slab->base, &host) ==
            VK_SUCCESS)
        create(heap, memory, slab->size, host.memoryTypeBits);
}

struct place heap_locate(struct heap *heap, const struct buffer *buffer, size_t offset)
{
    if (!buffer->slab->attachment && heap->device->host_pointer_properties)
        import(heap, buffer->slab);
    const struct memory *memory = buffer->slab->attachment;
    return (struct place){memory && memory->buffer ? memory : NULL, buffer->offset + offset};
}

void heap_forget(struct heap *heap, struct slab *slab)
{
    for (struct memory **link = &heap->imports; *link; link = &(*link)->next_import) {
        if ((*link)->slab == slab) {
            *link = (*link)->next_import;
            memory_free(heap, slab->attachment);
            slab->attachment = NULL;
            return;
        }
    }
}

static bool map_scratch(void *context, struct slab *slab)
{
    struct heap *heap = context;
    slab->attachment = memory_allocate(heap, MEMORY_DEVICE, slab->size);
    if (slab->attachment)
        heap->counters->device_bytes += slab->size;
    return slab->attachment != NULL;
}

static void unmap_scratch(void *context, struct slab *slab)
{
    struct heap *heap = context;
    memory_free(heap, slab->attachment);
    heap->counters->device_bytes -= slab->size;
}

bool heap_open(struct heap *heap, const struct device *device, struct pool *host,
               struct vulkan_counters *counters)
{
    *heap = (struct heap){device, counters, host, host, NULL};
    bool shares = device->info.type == DEVICE_INTEGRATED || device->info.type == DEVICE_SOFTWARE;
    if (!shares || !device->host_pointer_properties)
        heap->scratch = pool_create(device->info.memory / 8 * 7,
                                    &(struct pool_backing){map_scratch, unmap_scratch, heap});
    return heap->scratch != NULL;
}

void heap_close(struct heap *heap)
{
    if (heap->scratch != heap->host)
        pool_destroy(heap->scratch);
    while (heap->imports)
        heap_forget(heap, heap->imports->slab);
}
