// What is known of the machine's Vulkan devices, with no Vulkan type in it.
#ifndef CORE_VULKAN_DEVICE_INFO_H
#define CORE_VULKAN_DEVICE_INFO_H

#include "core/base/cancel.h"
#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/memory/pool.h"
#include "core/vulkan/device/family.h"

enum device_type {
    DEVICE_OTHER,
    DEVICE_INTEGRATED,
    DEVICE_DISCRETE,
    DEVICE_VIRTUAL,
    DEVICE_SOFTWARE,
    DEVICE_TYPES,
};

enum { VULKAN_MAX_DEVICES = 32, VULKAN_MAX_KERNELS = 64, VULKAN_BATCH_SIZES = 10 };

extern const char *const device_type_names[DEVICE_TYPES];

struct device_info {
    char name[256];
    char driver[512];
    unsigned char uuid[16];
    enum device_type type;
    const struct family *family;
    unsigned lanes;    // in a subgroup
    size_t memory;     // in its largest local heap
    const char *lacks; // what the kernels need and it does not have, or NULL
};

struct kernel_info {
    char name[32];
    unsigned key_size; // the widest that it takes
    size_t length;     // of the longest segment that it sorts, or selects from, alone; or else 0
    bool selects;
};

struct kernel_list {
    size_t count;
    struct kernel_info all[VULKAN_MAX_KERNELS];
};

struct vulkan_options {
    struct device_info device;
    struct pool *pool; // the jobs', which also pays for scratch if the device has no memory
    struct thread_pool *threads; // that help to copy; as many others compile
    const char *cache_path;      // of the pipeline cache; may be NULL
    int64_t timeout;             // how late a batch may be before the device counts as hung
    void (*report)(bool fault, const char *message); // called on the engine's thread
    const struct cancel_token *token; // which ends a start after the step at hand; may be NULL
};

// The batches of a new device's known-answer test are not counted.
struct vulkan_counters {
    atomic_size_t batches, dispatches, batched_jobs;
    atomic_size_t batch_sizes[VULKAN_BATCH_SIZES]; // of up to 1, 2, 4 ... jobs, then the rest
    atomic_size_t busy_ns;                         // by the device's own clock
    atomic_size_t allocations, device_bytes, imported_bytes;
    atomic_size_t faults, rebuilds;
};

// Returns how many devices there are.
size_t vulkan_list(struct device_info devices[VULKAN_MAX_DEVICES]);

// `wanted` is an index or part of a name; NULL picks the best. Returns NULL with the error set.
const struct device_info *vulkan_choose(const struct device_info *devices, size_t count,
                                        const char *wanted, struct error *error);

#endif
