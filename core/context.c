#include "core/context.h"

#include "core/vulkan/device/diagnosis.h"
#include "core/vulkan/device/loader.h"

bool context_open(struct context *context, size_t threads, size_t memory, struct error *error)
{
    *context = (struct context){pool_create(memory), .threads = thread_pool_create(threads)};
    context->scheduler.threads = context->threads;
    context->scheduler.cpu = cpu_open(&context->cpu, context->threads);
    return (context->pool && context->threads) ||
           error_set(error, ERROR_BUSY, "there is too little memory to start");
}

bool context_open_device(struct context *context, const struct device_options *options,
                         struct error *error)
{
    if (!loader_open(error))
        return false;
    struct device_info devices[VULKAN_MAX_DEVICES];
    size_t count = vulkan_list(devices);
    const struct device_info *device = vulkan_choose(devices, count, options->name, error);
    if (!count || (device && device->type == DEVICE_SOFTWARE && !options->allows_software))
        return error_set(error, ERROR_ENGINE, "no hardware GPU was found; %s",
                         diagnose_missing_gpu("").text);
    if (!device)
        return false;
    if (is_cancelled(options->token))
        return error_set(error, ERROR_CANCELLED, "its start was cancelled");
    struct vulkan_options chosen = {
        *device,          context->pool,   context->threads, options->cache_path,
        options->timeout, options->report, options->token};
    if (options->family)
        chosen.device.family = options->family;
    context->scheduler.device = vulkan_create(&chosen, error);
    return context_device(context) != NULL;
}

void context_stop(struct context *context)
{
    vulkan_destroy(atomic_exchange(&context->scheduler.device, NULL));
    thread_pool_destroy(context->threads);
    context->threads = NULL;
}

void context_close(struct context *context)
{
    context_stop(context);
    pool_destroy(context->pool);
}
