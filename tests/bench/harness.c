// The engines as a library for kernels.py: the daemon's planner, batcher and kernels, with no HTTP.
#include "core/base/clock.h"
#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/context.h"
#include "core/vulkan/device/pipelines.h"
#include "core/vulkan/known_answers.h"
#include "tests/compilers/statistics.h"

#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

enum mode { ON_DEVICE, HOST_TO_HOST, STAGED, ON_CPU };

// contenders.py declares the same fields.
struct timing {
    const char *dtype;
    const void *keys;
    const uint32_t *offsets;
    size_t rows, limit, threads, repeats;
    int mode, wants_keys;
    void *results;
    double *seconds;
    size_t device_bytes; // of scratch
};

static struct context context;
static struct heap heap;
static struct batcher *batcher;
static struct vulkan_counters counters;
static enum instructions instructions;
static struct error error;

EXPORTED const char *harness_error(void)
{
    return error.detail;
}

EXPORTED size_t harness_cores(void)
{
    return machine_cores("");
}

// Chooses the CPU engine's instructions, and returns their name.
EXPORTED const char *harness_instructions(bool allows_avx512)
{
    instructions = cpu_best_instructions();
    if (!allows_avx512 && !strcmp(instruction_names[instructions], "avx512"))
        instructions--;
    return instruction_names[instructions];
}

// Returns the device's name, or NULL if there is only the CPU engine.
EXPORTED const char *harness_open(const char *wanted, const char *cache_path)
{
    if (!context_open(&context, harness_cores(), machine_memory("") / 2, &error))
        return NULL;
    struct device_info devices[VULKAN_MAX_DEVICES];
    const struct device_info *device = vulkan_choose(devices, vulkan_list(devices), wanted, &error);
    if (device && device->type == DEVICE_SOFTWARE && !wanted) {
        error_set(&error, ERROR_UNSUPPORTED, "%s is a software device", device->name);
    } else if (device) {
        struct vulkan_options options = {*device, context.pool, context.threads, cache_path,
                                         .timeout = 60 * SECOND};
        if (statistics_ask(&error) && heap_create(&heap, &options, &counters))
            batcher = known_answers_open_batcher(&options, &heap, &error);
    }
    return batcher ? batcher->device.info.name : NULL;
}

// A kernel's shape and its driver's statistics, in JSON. NULL past the last.
EXPORTED const char *harness_kernel(size_t number)
{
    static char text[sizeof(struct statistic) * 2 * MAX_STATISTICS];
    if (!batcher || number >= batcher->kernels.count)
        return NULL;
    const struct kernel *kernel = &batcher->kernels.all[number];
    int length = snprintf(text, sizeof text, "{\"name\": \"%s\", \"threads\": %u, \"items\": %u",
                          pipeline_describe(kernel).name, kernel->threads, kernel->items);
    struct statistic all[MAX_STATISTICS];
    for (size_t i = 0, count = statistics_get(&batcher->device, kernel, all); i < count; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, ", \"%s\": %zu",
                           all[i].name, (size_t)all[i].value);
    snprintf(text + length, sizeof text - (size_t)length, "}");
    return text;
}

static void do_nothing(struct attempt *attempt)
{
    (void)attempt;
}

static bool time_sorts(struct timing *timing, const struct sort *sort, struct engine *cpu)
{
    for (size_t i = 0; i < timing->repeats; i++) {
        struct attempt attempt = {sort, .done = do_nothing};
        int64_t start = clock_now();
        size_t busy = counters.busy_ns;
        if (cpu)
            cpu->methods->start(cpu, &attempt);
        if (cpu ? attempt.outcome != OUTCOME_DONE : !batcher_perform(batcher, &attempt, &error))
            return false;
        int64_t elapsed =
            timing->mode == ON_DEVICE ? (int64_t)(counters.busy_ns - busy) : clock_now() - start;
        timing->seconds[i] = (double)elapsed / SECOND;
    }
    timing->device_bytes = counters.device_bytes;
    return true;
}

// Host memory as if a caller had shared it, or it were importable. For ON_DEVICE, the planner finds
// device memory there.
struct region {
    struct slab slab;
    struct buffer buffer;
};

static bool share(struct region *region, const void *data, size_t size, enum mode mode)
{
    region->slab =
        (struct slab){SLAB_SHARED, (char *)data, .size = pool_capacity(max_size(size, MIB))};
    region->buffer = (struct buffer){&region->slab, 0, region->slab.size, .references = 1};
    region->slab.attachment =
        mode == ON_DEVICE ? memory_allocate(&batcher->device, MEMORY_DEVICE, region->slab.size)
                          : memory_import(&batcher->device, (char *)data, region->slab.size);
    return region->slab.attachment || error_set(&error, ERROR_BUSY, "cannot allocate or import");
}

// Between the host's bytes and the device memory that stands for them.
static bool transfer(const struct region *region, const struct sort *sort, unsigned phase)
{
    struct attempt attempt = {.sort = sort};
    struct piece *piece = attempt.piece = piece_create(0);
    if (!piece)
        return error_out_of_memory(&error);
    piece->attempt = &attempt;
    piece->last = true;
    piece_add_copy(
        piece, phase,
        (struct copy_step){
            region->slab.base, {0}, buffer_location(&region->buffer), region->slab.size});
    return batcher_perform(batcher, &attempt, &error);
}

static bool time_with_regions(struct timing *timing, const struct sort *sort)
{
    struct account *account = sort->account;
    struct region in = {0}, out = {0};
    bool moves = timing->mode == ON_DEVICE;
    bool timed = share(&in, sort->keys, sort_input_bytes(sort), timing->mode) &&
                 share(&out, sort->results, sort_output_bytes(sort), timing->mode);
    account->shared[0] = &in.buffer;
    account->shared[1] = &out.buffer;
    timed = timed &&
            (!moves || (transfer(&in, sort, PHASE_UPLOAD) && transfer(&out, sort, PHASE_UPLOAD))) &&
            time_sorts(timing, sort, NULL) && (!moves || transfer(&out, sort, PHASE_DOWNLOAD));
    account->shared[0] = account->shared[1] = NULL;
    memory_free(&batcher->device, in.slab.attachment);
    memory_free(&batcher->device, out.slab.attachment);
    return timed;
}

static bool take_timing(struct timing *timing, const struct sort *sort)
{
    if (timing->mode == ON_CPU) {
        struct context own;
        bool timed = context_open(&own, timing->threads, 0, &error);
        own.cpu.instructions = instructions;
        timed = timed && time_sorts(timing, sort, own.scheduler.cpu);
        context_close(&own);
        return timed;
    }
    pool_trim(heap.scratch, 0);
    return timing->mode == STAGED ? time_sorts(timing, sort, NULL)
                                  : time_with_regions(timing, sort);
}

EXPORTED bool harness_time(struct timing *timing)
{
    enum dtype dtype = 0;
    while (strcmp(dtypes[dtype].name, timing->dtype) != 0)
        dtype++;
    struct account account = {context.pool, .error = &error};
    struct sort sort = {.account = &account,
                        .code = key_code_of(dtype, (struct order){0}),
                        .segments = segments_from_offsets(timing->offsets, timing->rows),
                        .wants_keys = timing->wants_keys};
    // A mebibyte is enough for a slab of one's own.
    void *keys = account_alloc(&account, max_size(sort_input_bytes(&sort), MIB));
    bool ran =
        keys && segments_cut(&sort.segments, timing->limit, &account, &sort.kept) &&
        (sort.results = account_alloc_zeroed(&account, max_size(sort_output_bytes(&sort), MIB)));
    if (ran) {
        sort.keys = memcpy(keys, timing->keys, sort_input_bytes(&sort));
        ran = take_timing(timing, &sort);
        memcpy(timing->results, sort.results, sort_output_bytes(&sort));
    }
    account_close(&account);
    return ran;
}
