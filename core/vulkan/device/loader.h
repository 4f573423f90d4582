// The system's Vulkan loader is opened when it is first needed, so that a machine with none can
// still sort. Its functions are pointers, under their own names.
#ifndef CORE_VULKAN_DEVICE_LOADER_H
#define CORE_VULKAN_DEVICE_LOADER_H

#include "core/base/error.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

// clang-format off
#define LOADER_FUNCTIONS(X) \
    X(vkAllocateCommandBuffers) X(vkAllocateMemory) \
    X(vkBeginCommandBuffer) X(vkBindBufferMemory) \
    X(vkCmdBindPipeline) X(vkCmdCopyBuffer) \
    X(vkCmdDispatch) X(vkCmdFillBuffer) \
    X(vkCmdPipelineBarrier) X(vkCmdPushConstants) \
    X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp) \
    X(vkCreateBuffer) X(vkCreateCommandPool) \
    X(vkCreateComputePipelines) X(vkCreateDevice) \
    X(vkCreateInstance) X(vkCreatePipelineCache) \
    X(vkCreatePipelineLayout) X(vkCreateQueryPool) \
    X(vkCreateSemaphore) X(vkCreateShaderModule) \
    X(vkDestroyBuffer) X(vkDestroyCommandPool) \
    X(vkDestroyDevice) X(vkDestroyInstance) \
    X(vkDestroyPipeline) X(vkDestroyPipelineCache) \
    X(vkDestroyPipelineLayout) X(vkDestroyQueryPool) \
    X(vkDestroySemaphore) X(vkDestroyShaderModule) \
    X(vkDeviceWaitIdle) X(vkEndCommandBuffer) \
    X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) \
    X(vkFreeMemory) X(vkGetBufferDeviceAddress) \
    X(vkGetBufferMemoryRequirements) X(vkGetDeviceProcAddr) \
    X(vkGetDeviceQueue) X(vkGetPhysicalDeviceExternalBufferProperties) \
    X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties) \
    X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) \
    X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPipelineCacheData) \
    X(vkGetQueryPoolResults) X(vkMapMemory) \
    X(vkQueueSubmit) X(vkResetCommandPool) \
    X(vkWaitSemaphores)
// clang-format on

#define LOADER_DECLARE(name) extern __attribute__((visibility("hidden"))) PFN_##name name;
LOADER_FUNCTIONS(LOADER_DECLARE)

// Any thread may call it, any number of times.
bool loader_open(struct error *error);

#endif
