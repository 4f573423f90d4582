// Preloaded into the daemon, this stands between it and the Vulkan loader. Each fault is in force
// while a file of its name is in the directory $FAULTS, after a call spared for each of its bytes:
//   discrete     the device claims to be a discrete GPU
//   integrated   or an integrated one
//   amd          it claims to be AMD's
//   intel        or Intel's, with as much shared memory as theirs, so that it gets their shapes
//   markup       its name is HTML
//   no-import    it cannot import host memory
//   bad-import   it says that it can, and then fails to
//   no-buffers   it has the extension for that, but not for buffers of our kind
//   few-slots    it allows 32 allocations, and the process aborts if there are more
//   unbacked     a shared memfd seems twice its size, so that its second half raises SIGBUS
//   no-memory    allocations of device memory fail
//   no-device    creating the device fails
//   lose-submit  the next submission reports the device lost (the file is then removed)
//   lose-wait    so does the next wait
//   damage       and a loss overwrites all the host memory that the device can reach
//   skip-submit  the next submission signals its semaphore, and does nothing else
//   inert        so does every one
//   skip-shader  the next dispatch is left out of its batch
//   lose-query   the next query of the device's clock fails
//   miscompile   one kernel is built for the wrong length of row
//   stray        each batch ends by overwriting the first byte of all imported memory
//   slow         each submission takes a third of a second
//   hang         submissions are held back, and run only when the device is torn down
//   stuck        and the teardown waits
#include <stdint.h>

#include "shaders/common/interface.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define REAL(function) ((PFN_##function)dlsym(RTLD_NEXT, #function))

enum { MAX_HELD = 8, MAX_ALLOCATIONS = 256, FEW_ALLOCATIONS = 32 };

static struct held {
    VkQueue queue;
    VkCommandBuffer commands;
} held[MAX_HELD];
static size_t held_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation {
    VkDeviceMemory memory;
    void *host; // if it is imported or mapped
    size_t size;
    bool imported;
} allocations[MAX_ALLOCATIONS];
static VkQueue last_queue;

// Changes the record of `old`, which is null for a new one.
static void record(VkDeviceMemory old, VkDeviceMemory memory, void *host, size_t size)
{
    pthread_mutex_lock(&lock);
    for (struct allocation *each = allocations; each < allocations + MAX_ALLOCATIONS; each++) {
        if (each->memory == old) {
            *each = (struct allocation){memory, host, size ? size : each->size, host && !old};
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

static bool is_set(const char *fault, bool once)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAULTS"), fault);
    struct stat file;
    if (stat(path, &file) != 0 || (file.st_size && truncate(path, file.st_size - 1) == 0))
        return false;
    return !once || unlink(path) == 0;
}

// A device's writes are unseen by sanitizers, as memset's would not be. A software device must be
// done first, or it would follow the damaged addresses in this very process.
static VkResult lose(void)
{
    if (!is_set("damage", false))
        return VK_ERROR_DEVICE_LOST;
    REAL(vkQueueWaitIdle)(last_queue);
    pthread_mutex_lock(&lock);
    for (struct allocation *each = allocations; each < allocations + MAX_ALLOCATIONS; each++)
        for (size_t at = 0; each->host && at < each->size; at++)
            ((volatile char *)each->host)[at] = 0x5a;
    pthread_mutex_unlock(&lock);
    return VK_ERROR_DEVICE_LOST;
}

static void stray(void)
{
    pthread_mutex_lock(&lock);
    for (struct allocation *each = allocations; each < allocations + MAX_ALLOCATIONS; each++)
        if (each->imported)
            *(volatile char *)each->host = 0x5a;
    pthread_mutex_unlock(&lock);
}

static void disguise(VkPhysicalDeviceProperties *properties)
{
    if (is_set("discrete", false))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (is_set("integrated", false))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (is_set("markup", false))
        snprintf(properties->deviceName, sizeof properties->deviceName, "<img src=x> \"GPU\" 1");
    if (is_set("few-slots", false))
        properties->limits.maxMemoryAllocationCount = FEW_ALLOCATIONS;
    if (is_set("amd", false))
        properties->vendorID = 0x1002;
    if (is_set("intel", false)) {
        properties->vendorID = 0x8086;
        properties->limits.maxComputeSharedMemorySize = 64 << 10;
    }
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                    VkPhysicalDeviceProperties2 *properties)
{
    REAL(vkGetPhysicalDeviceProperties2)(device, properties);
    disguise(&properties->properties);
}

void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties)
{
    REAL(vkGetPhysicalDeviceProperties)(device, properties);
    disguise(properties);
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

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): likewise
void vkGetPhysicalDeviceExternalBufferProperties(VkPhysicalDevice device,
                                                 const VkPhysicalDeviceExternalBufferInfo *info,
                                                 VkExternalBufferProperties *support)
{
    REAL(vkGetPhysicalDeviceExternalBufferProperties)(device, info, support);
    if (is_set("no-buffers", false))
        support->externalMemoryProperties.externalMemoryFeatures = 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int fstat(int descriptor, struct stat *status)
{
    int result = fstatat(descriptor, "", status, AT_EMPTY_PATH);
    if (!result && fcntl(descriptor, F_GET_SEALS) == F_SEAL_SHRINK && is_set("unbacked", false))
        status->st_size *= 2;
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
    if (is_set(next ? "bad-import" : "no-memory", false))
        return next ? VK_ERROR_INVALID_EXTERNAL_HANDLE : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkResult result = REAL(vkAllocateMemory)(device, info, allocator, memory);
    void *host = next ? ((const VkImportMemoryHostPointerInfoEXT *)next)->pHostPointer : NULL;
    if (result == VK_SUCCESS)
        record(VK_NULL_HANDLE, *memory, host, info->allocationSize);
    pthread_mutex_lock(&lock);
    bool too_many = allocations[FEW_ALLOCATIONS].memory; // the first free record is always taken
    pthread_mutex_unlock(&lock);
    if (too_many && is_set("few-slots", false))
        abort();
    return result;
}

VkResult vkMapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                     VkMemoryMapFlags flags, void **data)
{
    VkResult result = REAL(vkMapMemory)(device, memory, offset, size, flags, data);
    if (result == VK_SUCCESS)
        record(memory, memory, *data, 0);
    return result;
}

void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator)
{
    record(memory, VK_NULL_HANDLE, NULL, 0);
    REAL(vkFreeMemory)(device, memory, allocator);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                  const VkComputePipelineCreateInfo *infos,
                                  const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    uint32_t *constants = (uint32_t *)infos->stage.pSpecializationInfo->pData;
    if (constants[GPU_CONSTANT_SEGMENT] == 64 && is_set("miscompile", false))
        constants[GPU_CONSTANT_SEGMENT] = 32;
    return REAL(vkCreateComputePipelines)(device, cache, count, infos, allocator, pipelines);
}

void vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z)
{
    if (!is_set("skip-shader", true))
        REAL(vkCmdDispatch)(commands, x, y, z);
}

VkResult vkGetQueryPoolResults(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                               size_t size, void *data, VkDeviceSize stride,
                               VkQueryResultFlags flags)
{
    return is_set("lose-query", true)
               ? VK_NOT_READY
               : REAL(vkGetQueryPoolResults)(device, pool, first, count, size, data, stride, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence)
{
    last_queue = queue;
    if (is_set("slow", false))
        usleep(333333);
    if (is_set("lose-submit", true))
        return lose();
    if (is_set("skip-submit", true) || is_set("inert", false)) {
        VkSubmitInfo empty = *submits;
        empty.commandBufferCount = 0;
        return REAL(vkQueueSubmit)(queue, 1, &empty, fence);
    }
    if (!held_count && !is_set("hang", false))
        return REAL(vkQueueSubmit)(queue, count, submits, fence);
    if (held_count == MAX_HELD)
        abort();
    held[held_count++] = (struct held){queue, submits->pCommandBuffers[0]};
    return VK_SUCCESS;
}

VkResult vkWaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    if (is_set("lose-wait", true))
        return lose();
    VkResult result = REAL(vkWaitSemaphores)(device, info, timeout);
    if (result == VK_SUCCESS && is_set("stray", false))
        stray();
    return result;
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
