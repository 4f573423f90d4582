// What the property tests share: both engines, seeded keys, and an independent order to check by.
#ifndef TESTS_UNIT_RIG_H
#define TESTS_UNIT_RIG_H

#include "core/cpu/cpu.h"
#include "core/job.h"
#include "core/vulkan/device/family.h"

struct rig {
    struct context context;
    enum engine_id engine;
};

extern struct rig rig;

// Fixtures. The engine is Vulkan if rig_open_vulkan follows rig_open.
void rig_open(void);
void rig_open_vulkan(void);
void rig_open_vulkan_as(void (*change)(struct family *family));
void rig_close(void);

void random_seed(uint64_t seed);
uint64_t random_next(void);

static inline size_t random_below(size_t bound)
{
    return (size_t)(random_next() % bound);
}

enum pattern { RANDOM, EXTREMES, FEW, NARROW, RISING, FALLING, EQUAL, SKEWED, PATTERNS };

// A job on the rig's engine, with room for its columns.
void rig_job(struct job *job, size_t column_count);
void *job_alloc(struct job *job, size_t size);

const void *make_keys(struct job *job, enum dtype dtype, enum pattern pattern, size_t count);
struct segments make_ragged(struct job *job, const uint32_t *lengths, size_t count);
struct order random_order(void);

// Runs the job, and fails the test unless every result is what the reference gives.
void job_check(struct job *job);

#endif
