#include "core/vulkan/device/pipelines.h"

#include "core/vulkan/device/cache.h"
#include "shaders/common/interface.h"

#include <stdio.h>

// The build generates this: an array of SPIR-V for each shader and key width.
#include "spirv.h"

struct code {
    const uint32_t *words;
    size_t size;
    const char *array_name; // spirv_SHADER_WORDS
};

#define CODE(array) .words = (array), .size = sizeof(array), .array_name = #array

static const struct code codes[][2] = {
    [SHADER_NETWORK] = {{CODE(spirv_network_1)}, {CODE(spirv_network_2)}},
    [SHADER_RADIX] = {{CODE(spirv_radix_1)}, {CODE(spirv_radix_2)}},
    [SHADER_SAMPLE] = {{CODE(spirv_sample_1)}, {CODE(spirv_sample_2)}},
    [SHADER_COUNT] = {{CODE(spirv_count_1)}, {CODE(spirv_count_2)}},
    [SHADER_DIVIDE] = {{CODE(spirv_divide_1)}},
    [SHADER_SCATTER] = {{CODE(spirv_scatter_1)}, {CODE(spirv_scatter_2)}},
    [SHADER_BUCKET] = {{CODE(spirv_bucket_1)}, {CODE(spirv_bucket_2)}},
    [SHADER_TIES] = {{CODE(spirv_ties_1)}, {CODE(spirv_ties_2)}},
    [SHADER_REMAINDER] = {{CODE(spirv_remainder_1)}, {CODE(spirv_remainder_2)}},
    [SHADER_CENSUS] = {{CODE(spirv_census_1)}, {CODE(spirv_census_2)}},
    [SHADER_PASS_COUNT] = {{CODE(spirv_pass_count_1)}},
    [SHADER_PASS_SCAN] = {{CODE(spirv_pass_scan_1)}},
    [SHADER_PASS_SCATTER] = {{CODE(spirv_pass_scatter_1)}},
    [SHADER_VALUE_CLEAR] = {{CODE(spirv_value_clear_1)}},
    [SHADER_VALUE_COUNT] = {{CODE(spirv_value_count_1)}},
    [SHADER_VALUE_SCAN] = {{CODE(spirv_value_scan_1)}},
    [SHADER_VALUE_FILL] = {{CODE(spirv_value_fill_1)}},
    [SHADER_SELECT] = {{CODE(spirv_select_1)}, {CODE(spirv_select_2)}},
    [SHADER_MEASURE] = {{CODE(spirv_measure_1)}},
    [SHADER_PACK] = {{CODE(spirv_pack_1)}},
    [SHADER_MARK] = {{CODE(spirv_mark_1)}},
    [SHADER_WALK] = {{CODE(spirv_walk_1)}},
    [SHADER_TAKE] = {{CODE(spirv_take_1)}},
};

static const struct code *code_of(const struct kernel *kernel)
{
    return &codes[kernel->shader][kernel->key_words - 1];
}

struct kernel_info pipeline_describe(const struct kernel *kernel)
{
    bool selects = kernel->shader == SHADER_SELECT;
    struct kernel_info info = {.key_size = kernel->key_words * (unsigned)sizeof(uint32_t),
                               .length = selects ? kernel_tile(kernel) : kernel->segment,
                               .selects = selects};
    const char *shader = code_of(kernel)->array_name + strlen("spirv_");
    const char *variant = kernel->watches ? "/watching" : kernel->bare ? "/keys" : "";
    size_t size = kernel->shader == SHADER_SAMPLE ? kernel_tile(kernel) : info.length;
    if (size)
        snprintf(info.name, sizeof info.name, "%s/%zu", shader, size);
    else
        snprintf(info.name, sizeof info.name, "%s%s", shader, variant);
    return info;
}

static bool compile(struct kernel *kernel, const struct device *device, VkPipelineLayout layout,
                    VkPipelineCache cache, struct error *error)
{
    const struct code *code = code_of(kernel);
    VkShaderModuleCreateInfo source = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = code->size,
                                       .pCode = code->words};
    VkShaderModule module;
    if (!VK_TRY(error, vkCreateShaderModule, device->handle, &source, NULL, &module))
        return false;

    const uint32_t values[] = {
        [GPU_CONSTANT_THREADS] = kernel->threads, [GPU_CONSTANT_LANES] = device->info.lanes,
        [GPU_CONSTANT_ITEMS] = kernel->items,     [GPU_CONSTANT_SEGMENT] = kernel->segment,
        [GPU_CONSTANT_WATCHES] = kernel->watches, [GPU_CONSTANT_INDEXED] = !kernel->bare,
    };
    VkSpecializationMapEntry entries[COUNT_OF(values)];
    for (uint32_t i = 0; i < COUNT_OF(values); i++)
        entries[i] = (VkSpecializationMapEntry){i, i * (uint32_t)sizeof *values, sizeof *values};
    VkSpecializationInfo constants = {COUNT_OF(values), entries, sizeof values, values};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT lanes = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT, NULL,
        device->info.lanes};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = layout};
    if (device->pins_subgroups) {
        info.stage.pNext = &lanes;
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
    }
    bool compiled = VK_TRY(error, vkCreateComputePipelines, device->handle, cache, 1, &info, NULL,
                           &kernel->pipeline);
    vkDestroyShaderModule(device->handle, module, NULL);
    return compiled;
}

struct compilation {
    struct kernels *kernels;
    const struct device *device;
    VkPipelineCache cache; // Vulkan synchronizes its use
    const struct cancel_token *token;
    atomic_bool failed;
    struct error *error; // the first
};

static void compile_grain(void *context, struct grain grain)
{
    struct compilation *work = context;
    struct kernels *kernels = work->kernels;
    struct error error = {0};
    if (!work->failed && !is_cancelled(work->token) &&
        !compile(&kernels->all[grain.index], work->device, kernels->layout, work->cache, &error) &&
        !atomic_exchange(&work->failed, true))
        *work->error = error;
}

bool pipelines_create(struct kernels *kernels, const struct device *device,
                      const struct vulkan_options *options, struct error *error)
{
    VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(struct gpu_dispatch)};
    VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &push};
    VkPipelineLayout layout;
    if (!VK_TRY(error, vkCreatePipelineLayout, device->handle, &info, NULL, &layout))
        return false;
    kernels->layout = layout;

    // These grains are long, so they have threads of their own, and leave jobs the context's.
    struct thread_pool *threads = thread_pool_create(thread_pool_size(options->threads));
    if (!threads)
        return error_out_of_memory(error);
    struct cache cache = cache_open(device, options->cache_path);
    struct compilation work = {kernels, device, cache.handle, options->token, .error = error};
    parallel_for(threads, kernels->count, 1, compile_grain, &work);
    thread_pool_destroy(threads);
    cache_close(&cache, device);
    if (is_cancelled(options->token))
        return error_set(error, ERROR_CANCELLED, "its start was cancelled");
    return !work.failed;
}

void pipelines_destroy(struct kernels *kernels, const struct device *device)
{
    for (size_t i = 0; i < kernels->count; i++)
        vkDestroyPipeline(device->handle, kernels->all[i].pipeline, NULL);
    vkDestroyPipelineLayout(device->handle, kernels->layout, NULL);
}
