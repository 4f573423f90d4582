// Preloaded into the daemon, this stands between it and the Vulkan loader. Each fault is in force
// while a file of its name is in the directory $FAULTS:
//   discrete     the device claims to be a discrete GPU
//   no-import    it cannot import host memory
//   no-memory    allocations of device memory fail
//   no-device    creating the device fails
//   lose-submit  the next submission reports the device lost (the file is then removed)
//   lose-wait    so does the next wait
//   damage       and a loss overwrites all imported memory
//   hang         submissions are held back, and run only when the device is torn down
//   stuck        and the teardown waits
#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define REAL(function) ((PFN_##function)dlsym(RTLD_NEXT, #function))

enum { MOST_HELD = 8, MOST_IMPORTS = 64 };

static struct held {
    VkQueue queue;
    VkCommandBuffer commands;
} held[MOST_HELD];
static size_t held_count;

static struct import {
    VkDeviceMemory memory;
    void *host;
    size_t size;
} imports[MOST_IMPORTS];

static bool is_set(const char *fault, bool once)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAULTS"), fault);
    return (once ? unlink(path) : access(path, F_OK)) == 0;
}

// A device's writes are unseen by sanitizers, as memset's would not be.
static VkResult lose(void)
{
    bool damages = is_set("damage", false);
    for (size_t i = 0; i < MOST_IMPORTS; i++)
        for (size_t at = 0; damages && imports[i].memory && at < imports[i].size; at++)
            ((volatile char *)imports[i].host)[at] = 0x5a;
    return VK_ERROR_DEVICE_LOST;
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                    VkPhysicalDeviceProperties2 *properties)
{
    REAL(vkGetPhysicalDeviceProperties2)(device, properties);
    if (is_set("discrete", false))
        properties->properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties)
{
    REAL(vkGetPhysicalDeviceProperties)(device, properties);
    if (is_set("discrete", false))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): Vulkan's are Hungarian
VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer,
                                              uint32_t *count, VkExtensionProperties *extensions)
{
    VkResult result = REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, extensions);
    for (uint32_t i = 0; extensions && i < *count; i++)
        if (strcmp(extensions[i].extensionName, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME) == 0 &&
            is_set("no-import", false))
            extensions[i].extensionName[0] = '\0';
    return result;
}

VkResult vkCreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                        const VkAllocationCallbacks *allocator, VkDevice *device)
{
    return is_set("no-device", false) ? VK_ERROR_INITIALIZATION_FAILED
                                      : REAL(vkCreateDevice)(physical, info, allocator, device);
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                          const VkAllocationCallbacks *allocator, VkDeviceMemory *memory)
{
    const VkBaseInStructure *next = info->pNext;
    while (next && next->sType != VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT)
        next = next->pNext;
    if (!next && is_set("no-memory", false))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkResult result = REAL(vkAllocateMemory)(device, info, allocator, memory);
    for (size_t i = 0; next && result == VK_SUCCESS && i < MOST_IMPORTS; i++) {
        if (!imports[i].memory) {
            void *host = ((const VkImportMemoryHostPointerInfoEXT *)next)->pHostPointer;
            imports[i] = (struct import){*memory, host, info->allocationSize};
            break;
        }
    }
    return result;
}

void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator)
{
    for (size_t i = 0; i < MOST_IMPORTS; i++)
        if (imports[i].memory == memory)
            imports[i].memory = VK_NULL_HANDLE;
    REAL(vkFreeMemory)(device, memory, allocator);
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence)
{
    if (is_set("lose-submit", true))
        return lose();
    if (!held_count && !is_set("hang", false))
        return REAL(vkQueueSubmit)(queue, count, submits, fence);
    if (held_count == MOST_HELD)
        abort();
    held[held_count++] = (struct held){queue, submits->pCommandBuffers[0]};
    return VK_SUCCESS;
}

VkResult vkWaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    return is_set("lose-wait", true) ? lose() : REAL(vkWaitSemaphores)(device, info, timeout);
}

VkResult vkDeviceWaitIdle(VkDevice device)
{
    while (is_set("stuck", false))
        usleep(10000);
    for (size_t i = 0; i < held_count; i++) {
        VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &held[i].commands};
        REAL(vkQueueSubmit)(held[i].queue, 1, &submit, VK_NULL_HANDLE);
    }
    held_count = 0;
    return REAL(vkDeviceWaitIdle)(device);
}
