#include "daemon/service/gpu.h"

#include "core/base/numbers.h"
#include "core/vulkan/device/diagnosis.h"
#include "core/vulkan/vulkan.h"
#include "daemon/log/log.h"

#include <malloc.h>

void gpu_print_devices(FILE *out)
{
    struct device_info devices[VULKAN_MAX_DEVICES];
    size_t count = vulkan_list(devices);
    bool hardware = false;
    for (size_t i = 0; i < count; i++) {
        const struct device_info *device = &devices[i];
        fprintf(out, "%zu: %s (%s, %zu MiB, subgroups of %u, %s)%s%s\n", i, device->name,
                device_type_names[device->type], device->memory / MIB, device->lanes,
                device->driver, device->lacks ? "; unusable, as it lacks " : "",
                device->lacks ? device->lacks : "");
        hardware |= device->type != DEVICE_SOFTWARE;
    }
    if (!hardware)
        fprintf(out, "No hardware GPU; %s.\n", diagnose_missing_gpu("").text);
}

// After each try at opening a device, as what its compiler freed would stay in every thread's
// arena.
static void report(bool fault, const char *message)
{
    malloc_trim(0);
    log_say(fault ? LEVEL_ERROR : LEVEL_INFO, "%s", message);
}

bool gpu_open(const struct config *config, struct context *context, struct error *error)
{
    struct device_options options = {
        config->device, !config->require_gpu && (config->engine == ENGINE_VULKAN || config->device),
        config->pipeline_cache, config->gpu_timeout, .report = report};
    bool opened = context_open_device(context, &options, error);
    malloc_trim(0);
    if (!opened) {
        if (error->code == ERROR_INVALID || error->code == ERROR_UNSUPPORTED) // of the choice
            error_append(error, "; see --list-devices");
        return false;
    }
    const struct device_info *device = vulkan_device(context_device(context));
    bool software = device->type == DEVICE_SOFTWARE;
    log_say(software ? LEVEL_WARN : LEVEL_INFO, "the Vulkan device is %s (%s)%s", device->name,
            device->driver, software ? ", which is software, and slower than the CPU engine" : "");
    return true;
}
