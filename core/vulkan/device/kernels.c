#include "core/vulkan/device/kernels.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "shaders/common/interface.h"

_Static_assert(MAX_KERNELS <= 64, "a set of kernels is a 64-bit mask");

struct shaping {
    struct kernels *kernels;
    const struct device *device;
    unsigned key_words;
    bool bare;
};

// In 32-bit words, and enough. A pass's count takes its scatter's shape.
static size_t shared_size(const struct shaping *shaping, enum shader shader,
                          struct workgroup_shape shape)
{
    size_t tile = (size_t)shape.subgroups * shaping->device->info.lanes * shape.items;
    size_t record = shaping->key_words + !shaping->bare;
    switch (shader) {
    case SHADER_RADIX:
        return max_size(tile, (size_t)shape.subgroups * GPU_RADIX) + GPU_RADIX;
    case SHADER_PASS_COUNT:
    case SHADER_PASS_SCATTER:
        return max_size(tile, (size_t)shape.subgroups * GPU_RADIX) + tile + GPU_RADIX + 1;
    case SHADER_SCATTER:
        return min_size(record, 2) * tile + tile / 16 + GPU_GUIDE_WORDS + 3UL * GPU_DIGITS + 16;
    case SHADER_BUCKET:
        return (shaping->bare ? shaping->key_words : 1) * (tile + shape.items) +
               8UL * shape.subgroups + 16;
    case SHADER_TIES:
        return tile + tile / shape.items * (GPU_OWN_SLOTS + GPU_OWN_ENTRIES * (record + 1)) +
               8UL * shape.subgroups + GPU_LEFT_BUCKETS + 16;
    case SHADER_SAMPLE:
    case SHADER_REMAINDER:
        return max_size(record * tile, GPU_GUIDE_WORDS + GPU_DIGITS) + tile / GPU_FEW +
               8UL * shape.subgroups + GPU_LEFT_BUCKETS + 16;
    case SHADER_VALUE_COUNT:
        return tile;
    default:
        return 0;
    }
}

// Halves the subgroups until the device can run them.
static struct workgroup_shape fit(const struct shaping *shaping, enum shader shader,
                                  struct workgroup_shape shape)
{
    const struct device *device = shaping->device;
    size_t most_threads = shader == SHADER_TIES ? GPU_LONGEST_TIED / shape.items : SIZE_MAX;
    most_threads = min_size(most_threads, device->max_threads);
    while ((size_t)shape.subgroups * device->info.lanes > most_threads ||
           (shared_size(shaping, shader, shape) + shape.subgroups) * sizeof(uint32_t) >
               device->limits.maxComputeSharedMemorySize)
        shape.subgroups /= 2;
    return shape;
}

static struct kernel *add(const struct shaping *shaping, enum shader shader,
                          struct workgroup_shape shape)
{
    struct kernel *kernel = &shaping->kernels->all[shaping->kernels->count++];
    shape = fit(shaping, shader, shape);
    *kernel =
        (struct kernel){shader, shaping->key_words, shape.subgroups * shaping->device->info.lanes,
                        .items = shape.items, .bare = shaping->bare};
    return kernel;
}

// For a shape whose threads matter more than its subgroups.
static struct workgroup_shape widened(const struct device *device, struct workgroup_shape shape,
                                      uint32_t lanes)
{
    shape.subgroups *= (uint32_t)divide_up(lanes, device->info.lanes);
    return shape;
}

static void shape_segments(const struct shaping *shaping, struct kernel_set *set)
{
    const struct device *device = shaping->device;
    const struct family *family = device->info.family;
    set->segments = &shaping->kernels->all[shaping->kernels->count];
    for (uint32_t segment = 8; segment <= TUNE_NETWORK_LONGEST; segment *= 2) {
        struct workgroup_shape shape = widened(device, family->network, 32);
        shape.items /= segment < TUNE_NETWORK_LONGEST ? 2 : 1;
        add(shaping, SHADER_NETWORK, shape)->segment = segment;
    }
    struct workgroup_shape shape = family->radix;
    uint32_t most = fit(shaping, SHADER_RADIX, shape).subgroups;
    for (shape.subgroups = 1; shape.subgroups <= most; shape.subgroups *= 2) {
        uint32_t segment = shape.subgroups * device->info.lanes * shape.items;
        if (segment > TUNE_NETWORK_LONGEST)
            add(shaping, SHADER_RADIX, shape)->segment = segment;
    }
    set->segment_classes =
        (size_t)(&shaping->kernels->all[shaping->kernels->count] - set->segments);
}

static struct split_kernels shape_split(struct shaping shaping, bool bare)
{
    const struct family *family = shaping.device->info.family;
    shaping.bare = bare;
    struct split_kernels split = {.count = add(&shaping, SHADER_COUNT, family->count)};
    split.scatter = add(&shaping, SHADER_SCATTER,
                        (bare ? family->bare_scatter : family->scatter)[shaping.key_words - 1]);
    split.bucket = add(&shaping, SHADER_BUCKET, family->bucket[shaping.key_words - 1]);
    split.bucket_size = kernel_tile(split.bucket) * family->bucket_fill / 100;
    return split;
}

static void shape_set(const struct shaping *shaping)
{
    const struct device *device = shaping->device;
    const struct family *family = device->info.family;
    struct kernel_set *set = &shaping->kernels->sets[shaping->key_words - 1];
    shape_segments(shaping, set);

    set->small_sample = add(shaping, SHADER_SAMPLE, widened(device, family->small_sample, 32));
    set->sample = add(shaping, SHADER_SAMPLE, family->sample);
    set->splits[0] = shape_split(*shaping, true);
    set->splits[1] = shape_split(*shaping, false);
    set->ties = add(shaping, SHADER_TIES, family->ties[shaping->key_words - 1]);
    set->remainder = add(shaping, SHADER_REMAINDER, family->remainder[shaping->key_words - 1]);
    set->census = add(shaping, SHADER_CENSUS, family->census);
    set->fan_out =
        (uint32_t)min_size(family->fan_out, kernel_tile(set->sample) / TUNE_MIN_OVERSAMPLING);

    // With narrow subgroups, a tile must still be longer than the segments that go to the network.
    set->select_small = add(shaping, SHADER_SELECT, widened(device, family->select_small, 16));
    set->select_large = add(shaping, SHADER_SELECT, widened(device, family->select_large, 16));
}

static struct pass_kernels shape_pass(const struct shaping *shaping, struct workgroup_shape digits,
                                      bool watches)
{
    struct workgroup_shape tile = shaping->device->info.family->pass;
    struct kernel *count = add(shaping, SHADER_PASS_COUNT, tile);
    struct kernel *scan = add(shaping, SHADER_PASS_SCAN, digits);
    struct kernel *scatter = add(shaping, SHADER_PASS_SCATTER, tile);
    count->watches = scan->watches = scatter->watches = watches;
    return (struct pass_kernels){count, scan, scatter};
}

void kernels_shape(struct kernels *kernels, const struct device *device)
{
    struct shaping shaping = {kernels, device, .key_words = 1};
    struct workgroup_shape digits = {GPU_RADIX / device->info.lanes, TUNE_SCAN_ITEMS};
    shape_set(&shaping);
    shape_set(&(struct shaping){kernels, device, .key_words = 2});
    kernels->divide = add(&shaping, SHADER_DIVIDE, digits);

    kernels->pass = shape_pass(&shaping, digits, false);
    kernels->watching_pass = shape_pass(&shaping, digits, true);
    kernels->values.clear = add(&shaping, SHADER_VALUE_CLEAR, digits);
    kernels->values.count = add(&shaping, SHADER_VALUE_COUNT, device->info.family->values);
    kernels->values.scan = add(&shaping, SHADER_VALUE_SCAN, digits);
    kernels->values.fill = add(&shaping, SHADER_VALUE_FILL, digits);

    struct workgroup_shape table = device->info.family->table, each = {table.subgroups, .items = 1};
    kernels->measure = add(&shaping, SHADER_MEASURE, table);
    kernels->pack = add(&shaping, SHADER_PACK, each);
    kernels->mark = add(&shaping, SHADER_MARK, each);
    kernels->walk = add(&shaping, SHADER_WALK, table);
    kernels->take = add(&shaping, SHADER_TAKE, each);
}
