// Proof that a batch ran. A signalled semaphore is none: Vulkan lets a wait succeed on a lost
// device, and a driver may kill shaders and go on. So subgroups count themselves in a tally as they
// end, and the batch's last command sends that to the host.
#ifndef CORE_VULKAN_BATCH_COMPLETION_H
#define CORE_VULKAN_BATCH_COMPLETION_H

#include "core/vulkan/device/memory.h"

struct completion {
    struct memory *tally, *copy;
    bool zeroed;  // once; it counts on from batch to batch
    uint32_t due; // what it should add up to, modulo 2^32
};

// `completion` starts zeroed, and is destroyed whether or not it was created.
bool completion_create(struct completion *completion, const struct device *device);
void completion_destroy(struct completion *completion, const struct device *device);

// The batch's first commands, if any are needed; and its last, once `due` is up to date.
bool completion_record_start(struct completion *completion, VkCommandBuffer commands);
void completion_record_end(const struct completion *completion, VkCommandBuffer commands);

bool completion_check(const struct completion *completion, struct error *error);

#endif
