#include "tests/unit/rig.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/vulkan/vulkan.h"
#include "tests/support/reference.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>

struct rig rig;
static uint64_t random_state;

static void report(bool fault, const char *message)
{
    fprintf(stderr, "%s: %s\n", fault ? "fault" : "note", message);
}

void rig_open(void)
{
    struct error error;
    rig.engine = ENGINE_CPU;
    ck_assert_msg(context_open(&rig.context, 3, 8 * GIB, &error), "%s", error.detail);
}

void rig_open_vulkan(void)
{
    rig_open_vulkan_as(NULL);
}

void rig_open_vulkan_as(void (*change)(struct family *family))
{
    struct device_info devices[VULKAN_MAX_DEVICES];
    struct error error;
    const struct device_info *device =
        vulkan_choose(devices, vulkan_list(devices), getenv("TEST_DEVICE"), &error);
    ck_assert_msg(device, "%s", error.detail);
    printf("Vulkan on %s, family %s, with subgroups of %u\n", device->name, device->family->name,
           device->lanes);
    static struct family family;
    family = *device->family;
    if (change)
        change(&family);
    struct device_options options = {getenv("TEST_DEVICE"), true,   NULL,
                                     120 * SECOND,          report, .family = &family};
    ck_assert_msg(context_open_device(&rig.context, &options, &error), "%s", error.detail);
    rig.engine = ENGINE_VULKAN;
}

void rig_close(void)
{
    context_close(&rig.context);
}

void random_seed(uint64_t seed)
{
    const char *chosen = getenv("TEST_SEED");
    random_state = seed * 1000003 + (chosen ? strtoull(chosen, NULL, 10) << 32 : 0);
}

// SplitMix64.
uint64_t random_next(void)
{
    uint64_t z = random_state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

void rig_job(struct job *job, size_t column_count)
{
    job_open(job, &operations[OPERATION_ARGSORT], &rig.context);
    job->schedule.engine = rig.engine;
    job->query.column_count = column_count;
    job_name_answer(job);
    job->query.columns = job_alloc(job, column_count * sizeof *job->query.columns);
}

void *job_alloc(struct job *job, size_t size)
{
    void *data = account_alloc_zeroed(&job->account, size);
    ck_assert_ptr_nonnull(data);
    return data;
}

// Zeros, subnormals, infinities and NaNs of both signs, and the integers at either end.
static uint64_t extreme(enum dtype dtype)
{
    uint64_t sign = UINT64_C(1) << (8 * dtypes[dtype].size - 1);
    uint64_t infinity = sign - (UINT64_C(1) << dtypes[dtype].fraction_bits);
    const uint64_t magnitudes[] = {0, 1, infinity - 1, infinity, infinity + 1, sign - 1};
    return magnitudes[random_below(COUNT_OF(magnitudes))] | (random_next() & sign);
}

const void *make_keys(struct job *job, enum dtype dtype, enum pattern pattern, size_t count)
{
    unsigned size = dtypes[dtype].size;
    void *keys = job_alloc(job, count * size);
    uint64_t few[] = {random_next(), random_next(), random_next(), extreme(dtype), extreme(dtype)};
    uint64_t varying = (uint64_t)0x1ff << random_below(8 * size - 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = random_next();
        const uint64_t choices[PATTERNS] = {
            [RANDOM] = bits,
            [EXTREMES] = bits % 3 ? extreme(dtype) : random_next(),
            [FEW] = few[bits % COUNT_OF(few)],
            [NARROW] = few[0] ^ (bits & varying),
            [RISING] = i / 3,
            [FALLING] = count - i,
            [EQUAL] = few[4],
            [SKEWED] = bits % 100 ? (few[0] & ~UINT64_C(0xfffff)) | bits >> 44 : random_next(),
        };
        key_store(keys, size, i, choices[pattern]);
    }
    return keys;
}

struct segments make_ragged(struct job *job, const uint32_t *lengths, size_t count)
{
    uint32_t *offsets = job_alloc(job, (count + 1) * sizeof *offsets);
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + lengths[i];
    return segments_from_offsets(offsets, count);
}

struct order random_order(void)
{
    uint64_t bits = random_next();
    return (struct order){bits & 1, bits & 2, bits & 4};
}

void job_check(struct job *job)
{
    const struct query *query = &job->query;
    job_name_answer(job);
    struct expectation expectation = reference_expect(job);
    size_t fallbacks = rig.context.scheduler.fallbacks;
    ck_assert_msg(job_run(job), "%s", job->error.detail);
    ck_assert_uint_eq(rig.context.scheduler.fallbacks, fallbacks);
    ck_assert_int_eq(schedule_engine_used(&job->schedule), rig.engine);
    size_t wrong = reference_check(expectation, &job->answer);
    ck_assert_msg(wrong == SIZE_MAX,
                  "result %zu is wrong: %s, %s, %zu rows of up to %zu, limit %zu", wrong,
                  job->operation->name, dtypes[query->columns[0].dtype].name, query->segments.count,
                  query->segments.length, query->limit);
}
