#include "core/vulkan/batch/batch.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"

#include <stdlib.h>

// The table holds the works, and then the lists.
#define WORKS_SIZE ((size_t)BATCH_MAX_DISPATCH_STEPS * GPU_WORK_STRIDE)
#define TABLE_SIZE (WORKS_SIZE + sizeof(struct gpu_segment) * 4 * PIECE_MAX_LISTED)
#define MIN_SLICE (256 * KIB)

_Static_assert(TABLE_SIZE <= UINT32_MAX, "a list is found by a 32-bit offset");
_Static_assert(WORKS_SIZE % sizeof(struct gpu_segment) == 0, "lists are read in aligned vectors");
_Static_assert((int)PIECE_MAX_STEPS < BATCH_MAX_DISPATCH_STEPS, "a batch holds a whole piece");

bool batch_create(struct batch *batch, struct error *error)
{
    const struct device *device = batch->device;
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_TRANSIENT_BIT, device->queue_family};
    VkCommandPool command_pool;
    if (!VK_TRY(error, vkCreateCommandPool, device->handle, &pool, NULL, &command_pool))
        return false;
    batch->command_pool = command_pool;

    VkQueryPoolCreateInfo queries = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = 2};
    VkQueryPool timestamps = VK_NULL_HANDLE;
    if (device->timestamp_bits &&
        !VK_TRY(error, vkCreateQueryPool, device->handle, &queries, NULL, &timestamps))
        return false;
    batch->timestamps = timestamps;

    if (!(batch->table = memory_allocate(device, MEMORY_TABLE, TABLE_SIZE)) ||
        !(batch->staging.memory = memory_allocate(device, MEMORY_STAGING, TUNE_STAGING_BYTES)) ||
        !completion_create(&batch->completion, device))
        return error_set(error, ERROR_BUSY, "there is no device memory for a batch");
    VkCommandBufferAllocateInfo buffer = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                          command_pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    return VK_TRY(error, vkAllocateCommandBuffers, device->handle, &buffer, &batch->commands);
}

void batch_destroy(struct batch *batch)
{
    if (!batch->device)
        return;
    memory_free(batch->device, batch->table);
    memory_free(batch->device, batch->staging.memory);
    completion_destroy(&batch->completion, batch->device);
    vkDestroyQueryPool(batch->device->handle, batch->timestamps, NULL);
    vkDestroyCommandPool(batch->device->handle, batch->command_pool, NULL);
}

void batch_begin(struct batch *batch, uint64_t number)
{
    batch->number = number;
    batch->cost = 0;
    batch->table_used = WORKS_SIZE;
    batch->dispatch_step_count = batch->copy_count = batch->dispatches = 0;
    staging_rewind(&batch->staging, (struct staging_mark){0});
}

bool batch_is_open(const struct batch *batch)
{
    return batch->dispatch_step_count + PIECE_MAX_STEPS <= BATCH_MAX_DISPATCH_STEPS &&
           batch->copy_count < BATCH_MAX_COPIES && staging_room(&batch->staging) >= MIN_SLICE;
}

bool batch_has_room(const struct batch *batch, const struct piece *piece)
{
    return batch_is_open(batch) &&
           batch->table_used + piece->entry_count * sizeof *piece->entries <= TABLE_SIZE;
}

static bool take_dispatch(struct batch *batch, const struct step *step)
{
    struct list *list = step->dispatch.list;
    if (batch->dispatch_step_count == BATCH_MAX_DISPATCH_STEPS)
        return false;
    if (list && list->batch != batch->number) {
        size_t size = (size_t)list->count * list->entry_size;
        if (batch->table_used + size > TABLE_SIZE)
            return false;
        memcpy(batch->table->mapped + batch->table_used, list->entries, size);
        list->offset = (uint32_t)batch->table_used;
        list->batch = batch->number;
        batch->table_used += round_up(size, sizeof(struct gpu_segment));
    }
    batch->dispatch_steps[batch->dispatch_step_count++] = step;
    batch->cost += step->cost;
    return true;
}

// Cuts the slice to the room in the staging, and puts it there.
static bool stage(struct batch *batch, struct step *slice)
{
    struct copy_step *copy = &slice->copy;
    enum direction direction = slice->phase == PHASE_UPLOAD ? TO_DEVICE : FROM_DEVICE;
    copy->size = min_size(copy->size, staging_room(&batch->staging));
    if (copy->size)
        copy->outer = staging_reserve(&batch->staging, direction, copy->host, copy->size);
    return copy->size > 0;
}

static bool take_copy(struct batch *batch, struct step *step, int64_t budget)
{
    struct step slice = *step;
    size_t affordable = budget > 0 ? (size_t)budget * 1000 / TUNE_BUS_BYTE_PS : 1;
    slice.copy.size = min_size(slice.copy.size, round_up(affordable, MIN_SLICE));
    if (batch->copy_count == BATCH_MAX_COPIES ||
        (!slice.copy.outer.memory && !stage(batch, &slice)))
        return false;
    batch->copies[batch->copy_count++] = slice;

    size_t size = slice.copy.size;
    batch->cost += (int64_t)(size * TUNE_BUS_BYTE_PS / 1000);
    step->copy.host += size;
    step->copy.outer.offset += size;
    step->copy.device.offset += size;
    step->copy.size -= size;
    return step->copy.size == 0;
}

bool batch_take(struct batch *batch, struct step *step, int64_t budget)
{
    return step_is_copy(step) ? take_copy(batch, step, budget) : take_dispatch(batch, step);
}

// The last barrier of a batch also orders it before the next, which may go on with its pieces.
static void record_barrier(const struct batch *batch, bool last)
{
    VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT |
                          (last ? VK_ACCESS_HOST_READ_BIT : 0);
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, reads | writes};
    vkCmdPipelineBarrier(batch->commands, stages, stages | (last ? VK_PIPELINE_STAGE_HOST_BIT : 0),
                         0, 1, &barrier, 0, NULL, 0, NULL);
}

static void record_copies(const struct batch *batch, unsigned phase)
{
    bool uploading = phase == PHASE_UPLOAD;
    size_t recorded = 0;
    for (size_t i = 0; i < batch->copy_count; i++) {
        const struct copy_step *copy = &batch->copies[i].copy;
        if (batch->copies[i].phase != phase)
            continue;
        if (recorded++ == 0 && !uploading)
            record_barrier(batch, false);
        struct location from = uploading ? copy->outer : copy->device;
        struct location to = uploading ? copy->device : copy->outer;
        vkCmdCopyBuffer(batch->commands, from.memory->buffer, to.memory->buffer, 1,
                        &(VkBufferCopy){from.offset, to.offset, copy->size});
    }
    if (recorded && uploading)
        record_barrier(batch, false);
}

static int compare_steps(const void *first, const void *second)
{
    const struct step *a = *(const struct step *const *)first;
    const struct step *b = *(const struct step *const *)second;
    if (a->phase != b->phase)
        return a->phase < b->phase ? -1 : 1;
    // Kernels for longer segments go first, so that short workgroups fill the gaps at the end.
    return (a->dispatch.kernel < b->dispatch.kernel) - (a->dispatch.kernel > b->dispatch.kernel);
}

// Merges the steps from `first` that are alike into one dispatch, and returns where they end.
static size_t record_dispatch(struct batch *batch, size_t first)
{
    const struct step *const *steps = batch->dispatch_steps;
    VkDeviceAddress table = batch->table->address;
    struct gpu_dispatch push = {table, table + first * GPU_WORK_STRIDE,
                                batch->completion.tally->address, 0, 0};
    size_t end = first;
    for (; end < batch->dispatch_step_count && !compare_steps(&steps[first], &steps[end]); end++) {
        struct dispatch_step step = steps[end]->dispatch;
        step.work.first_group = push.group_count;
        step.work.list = step.list ? step.list->offset : 0;
        memcpy(batch->table->mapped + end * GPU_WORK_STRIDE, step.slot, GPU_WORK_STRIDE);
        push.work_count++;
        push.group_count += step.groups;
    }

    const struct kernel *kernel = steps[first]->dispatch.kernel;
    size_t groups = push.group_count;
    size_t height = divide_up(groups, batch->device->limits.maxComputeWorkGroupCount[0]);
    vkCmdBindPipeline(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->pipeline);
    vkCmdPushConstants(batch->commands, batch->kernels->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                       sizeof push, &push);
    vkCmdDispatch(batch->commands, (uint32_t)divide_up(groups, height), (uint32_t)height, 1);
    batch->completion.due += push.group_count * (kernel->threads / batch->device->info.lanes);
    batch->kernels_used |= UINT64_C(1) << (kernel - batch->kernels->all);
    batch->dispatches++;
    return end;
}

static void record_timestamp(const struct batch *batch, uint32_t query)
{
    if (!batch->timestamps)
        return;
    if (query == 0)
        vkCmdResetQueryPool(batch->commands, batch->timestamps, 0, 2);
    vkCmdWriteTimestamp(batch->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, batch->timestamps,
                        query);
}

bool batch_submit(struct batch *batch, VkSemaphore timeline, struct error *error)
{
    const struct device *device = batch->device;
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    if (!VK_TRY(error, vkResetCommandPool, device->handle, batch->command_pool, 0) ||
        !VK_TRY(error, vkBeginCommandBuffer, batch->commands, &begin))
        return false;

    const struct step **steps = batch->dispatch_steps;
    qsort(steps, batch->dispatch_step_count, sizeof(const struct step *), compare_steps);
    record_timestamp(batch, 0);
    if (completion_record_start(&batch->completion, batch->commands))
        record_barrier(batch, false);
    record_copies(batch, PHASE_UPLOAD);
    for (size_t at = 0; at < batch->dispatch_step_count;) {
        if (at > 0 && steps[at]->phase != steps[at - 1]->phase)
            record_barrier(batch, false);
        at = record_dispatch(batch, at);
    }
    record_copies(batch, PHASE_DOWNLOAD);
    record_barrier(batch, false);
    record_timestamp(batch, 1);
    completion_record_end(&batch->completion, batch->commands);
    record_barrier(batch, true);
    staging_copy(&batch->staging, TO_DEVICE, batch->threads);

    VkTimelineSemaphoreSubmitInfo value = {.sType =
                                               VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                           .signalSemaphoreValueCount = 1,
                                           .pSignalSemaphoreValues = &batch->number};
    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .pNext = &value,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &batch->commands,
                           .signalSemaphoreCount = 1,
                           .pSignalSemaphores = &timeline};
    return VK_TRY(error, vkEndCommandBuffer, batch->commands) &&
           VK_TRY(error, vkQueueSubmit, device->queue, 1, &submit, VK_NULL_HANDLE);
}

bool batch_finish(struct batch *batch, int64_t *busy, struct error *error)
{
    const struct device *device = batch->device;
    if (!completion_check(&batch->completion, error))
        return false;
    staging_copy(&batch->staging, FROM_DEVICE, batch->threads);

    // Asked after the copy, this also tells that the staging was intact while it was read.
    uint64_t ticks[2];
    *busy = 0;
    if (!batch->timestamps)
        return true;
    if (!VK_TRY(error, vkGetQueryPoolResults, device->handle, batch->timestamps, 0, 2, sizeof ticks,
                ticks, sizeof *ticks, VK_QUERY_RESULT_64_BIT))
        return false;
    uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - device->timestamp_bits));
    *busy = (int64_t)((double)elapsed * device->limits.timestampPeriod);
    return true;
}
