// The Vulkan engine: one thread that owns the device, batches jobs onto it, and rebuilds it after a
// fault. Any thread may call these functions.
#ifndef CORE_VULKAN_VULKAN_H
#define CORE_VULKAN_VULKAN_H

#include "core/sort.h"

#include <stdatomic.h>

enum device_type {
    DEVICE_OTHER,
    DEVICE_INTEGRATED,
    DEVICE_DISCRETE,
    DEVICE_VIRTUAL,
    DEVICE_SOFTWARE,
    DEVICE_TYPES,
};

enum { VULKAN_MOST_DEVICES = 32, VULKAN_BATCH_SIZES = 10 };

extern const char *const device_type_names[DEVICE_TYPES];

struct device_info {
    char name[256];
    char driver[512];
    unsigned char uuid[16];
    enum device_type type;
    unsigned lanes;    // in a subgroup
    size_t memory;     // in its largest local heap
    const char *lacks; // what the kernels need and it does not have, or NULL
};

struct vulkan_options {
    struct device_info device;
    struct pool *pool;      // where every job's keys and results are
    const char *cache_path; // of the pipeline cache; may be NULL
    int64_t timeout;        // how late a batch may be before the device counts as hung
    void (*report)(bool fault, const char *message); // called on the engine's thread
};

// Warm-up counts in none of these.
struct vulkan_counters {
    atomic_size_t batches, dispatches, batched_jobs;
    atomic_size_t batch_sizes[VULKAN_BATCH_SIZES]; // of up to 1, 2, 4 ... jobs, then the rest
    atomic_size_t busy_ns;                         // by the device's own clock
    atomic_size_t allocations, device_bytes;
    atomic_size_t faults, rebuilds;
    atomic_size_t jobs_waiting;
};

enum vulkan_outcome {
    VULKAN_SORTED,
    VULKAN_UNAVAILABLE, // the job never reached the device
    VULKAN_NO_MEMORY,
    VULKAN_LOST, // the results may yet be written to; the engine has pinned them
};

// The engine has the job, its sort and the sort's account from submission until it calls `done`.
struct vulkan_job {
    const struct sort *sort;              // with at least one result
    void (*done)(struct vulkan_job *job); // called on the engine's thread, so it must be brief
    void *context;

    enum vulkan_outcome outcome;
    int64_t started;       // when its first step was put in a batch
    size_t memory_lacking; // of the pool's, if scratch comes from there and did not suffice

    // The rest is the engine's own.
    struct vulkan_job *next;
    struct piece *piece;
    size_t next_row;
    int64_t estimate, due;
};

// Returns how many devices there are.
size_t vulkan_list(struct device_info devices[VULKAN_MOST_DEVICES]);

// `wanted` is an index or part of a name; NULL picks the best. Returns NULL with the error set.
const struct device_info *vulkan_choose(const struct device_info *devices, size_t count,
                                        const char *wanted, struct error *error);

// Returns once every kernel has run. No other thread may use the pool during either call, and no
// job may be outstanding at destruction.
struct vulkan_engine *vulkan_create(const struct vulkan_options *options, struct error *error);
void vulkan_destroy(struct vulkan_engine *engine);

// False if the engine is not taking jobs, and then `done` is not called.
bool vulkan_submit(struct vulkan_engine *engine, struct vulkan_job *job);

// In how many nanoseconds the sort would end if it were submitted now.
int64_t vulkan_estimate(struct vulkan_engine *engine, const struct sort *sort);

// Whether it takes jobs; and whether a driver call has held its thread past all hope.
bool vulkan_available(struct vulkan_engine *engine);
bool vulkan_stuck(struct vulkan_engine *engine);

const struct device_info *vulkan_device(const struct vulkan_engine *engine);
const struct vulkan_counters *vulkan_counters(const struct vulkan_engine *engine);

#endif
