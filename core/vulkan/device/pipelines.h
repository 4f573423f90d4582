// Compiles the kernels, in parallel.
#ifndef CORE_VULKAN_DEVICE_PIPELINES_H
#define CORE_VULKAN_DEVICE_PIPELINES_H

#include "core/vulkan/device/kernels.h"

// They are destroyed whether or not they were created.
bool pipelines_create(struct kernels *kernels, const struct device *device,
                      const struct vulkan_options *options, struct error *error);
void pipelines_destroy(struct kernels *kernels, const struct device *device);

// Its name is its shader's, the words of its keys, and its length if it has one: radix_2/512.
struct kernel_info pipeline_describe(const struct kernel *kernel);

#endif
