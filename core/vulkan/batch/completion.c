#include "core/vulkan/batch/completion.h"

#include "shaders/common/interface.h"

enum { SIZE = GPU_TALLY_COUNTERS * GPU_TALLY_STRIDE, STEP = GPU_TALLY_STRIDE / sizeof(uint32_t) };

bool completion_create(struct completion *completion, const struct device *device)
{
    return (completion->tally = memory_allocate(device, MEMORY_DEVICE, SIZE)) &&
           (completion->copy = memory_allocate(device, MEMORY_STAGING, SIZE));
}

void completion_destroy(struct completion *completion, const struct device *device)
{
    memory_free(device, completion->tally);
    memory_free(device, completion->copy);
}

bool completion_record_start(struct completion *completion, VkCommandBuffer commands)
{
    if (completion->zeroed)
        return false;
    vkCmdFillBuffer(commands, completion->tally->buffer, 0, SIZE, 0);
    return completion->zeroed = true;
}

void completion_record_end(const struct completion *completion, VkCommandBuffer commands)
{
    // A batch of copies alone adds nothing, so the last completion count must not pass for this
    // one.
    uint32_t *counters = memset(completion->copy->mapped, 0, SIZE);
    counters[0] = ~completion->due;
    vkCmdCopyBuffer(commands, completion->tally->buffer, completion->copy->buffer, 1,
                    &(VkBufferCopy){0, 0, SIZE});
}

bool completion_check(const struct completion *completion, struct error *error)
{
    const uint32_t *counters = (const uint32_t *)completion->copy->mapped;
    uint32_t sum = 0;
    for (size_t i = 0; i < GPU_TALLY_COUNTERS; i++)
        sum += counters[i * STEP];
    return sum == completion->due ||
           error_set(error, ERROR_BUSY, "the device reported a batch done that it did not finish");
}
