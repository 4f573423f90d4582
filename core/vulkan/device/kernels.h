// The compute pipelines, in shapes derived from the device's limits.
#ifndef CORE_VULKAN_DEVICE_KERNELS_H
#define CORE_VULKAN_DEVICE_KERNELS_H

#include "core/base/numbers.h"
#include "core/vulkan/device/device.h"

enum shader {
    SHADER_NETWORK,
    SHADER_RADIX,
    SHADER_SAMPLE,
    SHADER_COUNT,
    SHADER_DIVIDE,
    SHADER_SCATTER,
    SHADER_BUCKET,
    SHADER_TIES,
    SHADER_REMAINDER,
    SHADER_CENSUS,
    SHADER_PASS_COUNT,
    SHADER_PASS_SCAN,
    SHADER_PASS_SCATTER,
    SHADER_VALUE_CLEAR,
    SHADER_VALUE_COUNT,
    SHADER_VALUE_SCAN,
    SHADER_VALUE_FILL,
    SHADER_SELECT,
    SHADER_MEASURE,
    SHADER_PACK,
    SHADER_MARK,
    SHADER_WALK,
    SHADER_TAKE,
};

enum { MAX_SEGMENT_KERNELS = 11, MAX_KERNELS = 2 * (MAX_SEGMENT_KERNELS + 13) + 16 };

struct kernel {
    enum shader shader;
    unsigned key_words;
    uint32_t threads, items;
    uint32_t segment; // the longest that it sorts, if it sorts whole segments
    bool watches;     // for segments in order, if it is a step of a pass
    bool bare;        // if it is a step of a split whose keys move without their origins
    VkPipeline pipeline;
};

struct split_kernels {
    const struct kernel *count, *scatter, *bucket;
    uint32_t bucket_size; // that the last split aims for
};

// The kernels for keys of one width.
struct kernel_set {
    const struct kernel *segments; // from the shortest segments to the longest
    size_t segment_classes;
    const struct kernel *small_sample, *sample, *ties, *remainder, *census;
    struct split_kernels splits[2]; // for sorted keys, and for indices
    uint32_t fan_out;               // the most that a split aims for
    const struct kernel *select_small, *select_large;
};

// These two are for keys of 8 and 16 bits.
struct pass_kernels {
    const struct kernel *count, *scan, *scatter;
};

struct value_kernels {
    const struct kernel *clear, *count, *scan, *fill;
};

struct kernels {
    VkPipelineLayout layout;
    struct kernel_set sets[2]; // for keys of up to 32 bits, and of 64
    const struct kernel *divide;
    struct pass_kernels pass, watching_pass; // alike in shape
    struct value_kernels values;
    const struct kernel *measure, *pack, *mark, *walk, *take; // for tables
    struct kernel all[MAX_KERNELS];
    size_t count;
};

// `kernels` starts zeroed, and may not move.
void kernels_shape(struct kernels *kernels, const struct device *device);

// The keys that one workgroup holds.
static inline uint32_t kernel_tile(const struct kernel *kernel)
{
    return kernel->threads * kernel->items;
}

static inline uint32_t kernel_tiles(const struct kernel *kernel, size_t length)
{
    return (uint32_t)divide_up(length, kernel_tile(kernel));
}

// The index of the segment kernel for `length`, or their number if the segment is long.
static inline size_t kernel_class(const struct kernel_set *set, size_t length)
{
    size_t kind = 0;
    while (kind < set->segment_classes && set->segments[kind].segment < length)
        kind++;
    return kind;
}

#endif
