#include "core/vulkan/device/memory.h"

#include "core/base/numbers.h"

#include <stdlib.h>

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

static bool allocate(const struct device *device, struct memory *memory, VkDeviceSize size,
                     uint32_t types)
{
    VkImportMemoryHostPointerInfoEXT import = {
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = DEVICE_HOST_HANDLE,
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

static bool bind(const struct device *device, struct memory *memory, size_t size, uint32_t types)
{
    bool imported = memory->use == MEMORY_IMPORTED;
    VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, DEVICE_HOST_HANDLE};
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .pNext = imported ? &external : NULL,
                               .size = size,
                               .usage = DEVICE_BUFFER_USAGE};
    VkBuffer buffer;
    if (size > device->largest_allocation ||
        vkCreateBuffer(device->handle, &info, NULL, &buffer) != VK_SUCCESS)
        return false;
    memory->buffer = buffer;

    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device->handle, buffer, &needs);
    bool maps = !imported && memory->use != MEMORY_DEVICE;
    return !(imported && needs.size > size) &&
           allocate(device, memory, imported ? size : needs.size, types & needs.memoryTypeBits) &&
           vkBindBufferMemory(device->handle, buffer, memory->allocation, 0) == VK_SUCCESS &&
           (!maps || vkMapMemory(device->handle, memory->allocation, 0, VK_WHOLE_SIZE, 0,
                                 (void **)&memory->mapped) == VK_SUCCESS);
}

// Imports can be done without, so they leave half of the allocations to those that cannot.
static bool is_past_count(const struct device *device, enum memory_use use, size_t count)
{
    return count > device->limits.maxMemoryAllocationCount / (use == MEMORY_IMPORTED ? 2 : 1);
}

// `types` are the memory types that will do.
static struct memory *create(const struct device *device, struct memory wanted, size_t size,
                             uint32_t types)
{
    struct memory *memory = malloc(sizeof *memory);
    if (!memory)
        return NULL;
    *memory = wanted;
    if (is_past_count(device, memory->use, ++*device->allocations) ||
        !bind(device, memory, size, types)) {
        memory_free(device, memory);
        return NULL;
    }
    VkBufferDeviceAddressInfo address = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL,
                                         memory->buffer};
    memory->address = vkGetBufferDeviceAddress(device->handle, &address);
    return memory;
}

struct memory *memory_allocate(const struct device *device, enum memory_use use, size_t size)
{
    return create(device, (struct memory){.use = use}, size, UINT32_MAX);
}

struct memory *memory_import(const struct device *device, char *host, size_t size)
{
    VkMemoryHostPointerPropertiesEXT properties = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    if (!device->host_pointer_properties || ((uintptr_t)host | size) % device->import_alignment ||
        device->host_pointer_properties(device->handle, DEVICE_HOST_HANDLE, host, &properties) !=
            VK_SUCCESS)
        return NULL;
    return create(device, (struct memory){.use = MEMORY_IMPORTED, .mapped = host}, size,
                  properties.memoryTypeBits);
}

void memory_free(const struct device *device, struct memory *memory)
{
    if (!memory)
        return;
    vkDestroyBuffer(device->handle, memory->buffer, NULL);
    vkFreeMemory(device->handle, memory->allocation, NULL);
    --*device->allocations;
    free(memory);
}
