// The Vulkan engine: one thread that owns the device, batches jobs onto it, and rebuilds it after a
// fault. Any thread may call these functions.
#ifndef CORE_VULKAN_VULKAN_H
#define CORE_VULKAN_VULKAN_H

#include "core/engine/engine.h"
#include "core/vulkan/device/info.h"

// Returns once every kernel has given known answers. No job may be outstanding at destruction, and
// no other thread may then use the pool.
struct engine *vulkan_create(const struct vulkan_options *options, struct error *error);
void vulkan_destroy(struct engine *engine);

// Whether a driver call has held the engine's thread past all hope.
bool vulkan_stuck(struct engine *engine);

const struct device_info *vulkan_device(struct engine *engine);
const struct vulkan_counters *vulkan_counters(struct engine *engine);
const struct kernel_list *vulkan_kernels(struct engine *engine);

// A bit for each of that list that jobs have used since the last call.
uint64_t vulkan_take_kernels_used(struct engine *engine);

#endif
