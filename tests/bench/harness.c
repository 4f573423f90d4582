// The engines as a library for kernels.py: the daemon's planner, batcher and kernels, with no HTTP.
#include "core/clock.h"
#include "core/cpu/cpu.h"
#include "core/machine.h"
#include "core/numbers.h"
#include "core/vulkan/context.h"

#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

enum mode { ON_DEVICE, HOST_TO_HOST, ON_CPU };

// contenders.py declares the same fields.
struct trial {
    const char *dtype;
    const void *keys;
    const uint32_t *offsets;
    size_t rows, limit, threads, repeats;
    int mode, wants_keys;
    void *results;
    double *seconds;
    size_t device_bytes; // of scratch
};

static struct pool *pool;
static struct context *context;
static struct vulkan_counters counters;
static struct error error;

EXPORTED const char *harness_error(void)
{
    return error.detail;
}

EXPORTED size_t harness_cores(void)
{
    return machine_cores("");
}

EXPORTED const char *harness_instructions(void)
{
    return instruction_names[cpu_best_instructions()];
}

static void retire_slab(void *unused, struct slab *slab)
{
    (void)unused;
    if (context)
        heap_forget(&context->heap, slab);
    pool_unmap(pool, slab);
}

// Returns the device's name, or NULL if there is only the CPU engine.
EXPORTED const char *harness_open(const char *wanted, const char *cache_path)
{
    pool = pool_create(machine_memory("") / 2, NULL);
    pool_set_borrower(pool, retire_slab, NULL);
    struct device_info devices[VULKAN_MOST_DEVICES];
    const struct device_info *device = vulkan_choose(devices, vulkan_list(devices), wanted, &error);
    if (device && device->type == DEVICE_SOFTWARE && !wanted)
        error_set(&error, ERROR_UNSUPPORTED, "%s is a software device", device->name);
    else if (device)
        context =
            context_create(&(struct vulkan_options){*device, pool, cache_path, 60 * SECOND, NULL},
                           &counters, &error);
    return context ? context->device.info.name : NULL;
}

// `piece`, if given, stands in for the sort's own plan.
static bool run_on_device(const struct sort *sort, struct piece *piece)
{
    struct vulkan_job job = {.sort = sort};
    context_add(context, &job);
    job.piece = piece;
    if (piece)
        piece->job = &job;
    while (!job_queue_pop(&context->ended))
        if (!context_advance(context, &error))
            return false;
    return job.outcome == VULKAN_SORTED || error_set(&error, ERROR_BUSY, "out of device memory");
}

// A host buffer whose slab the planner takes to be in device memory.
struct resident {
    struct buffer *buffer;
    struct place imported;
    void *attachment;
};

static bool make_resident(struct resident *resident, const struct sort *sort, const void *data)
{
    struct buffer *buffer = account_find(sort->account, data);
    resident->imported = heap_locate(&context->heap, buffer, 0);
    struct memory *memory = memory_allocate(&context->heap, MEMORY_DEVICE, buffer->slab->size);
    if (!memory) {
        error_set(&error, ERROR_BUSY, "out of device memory");
        return false;
    }
    resident->buffer = buffer;
    resident->attachment = buffer->slab->attachment;
    buffer->slab->attachment = memory;
    return true;
}

static bool transfer(const struct resident *resident, const struct sort *sort, unsigned phase)
{
    struct piece *piece = calloc(1, sizeof *piece);
    struct buffer *buffer = resident->buffer;
    piece->end_row = sort->rows.count;
    piece->steps[piece->step_count++] = (struct step){phase, 0,
                                                      .copy = {buffer_data(buffer),
                                                               resident->imported,
                                                               {buffer->slab->attachment, 0},
                                                               buffer->capacity}};
    return run_on_device(sort, piece);
}

static void evict(const struct resident *resident)
{
    if (!resident->buffer)
        return;
    memory_free(&context->heap, resident->buffer->slab->attachment);
    resident->buffer->slab->attachment = resident->attachment;
}

static bool time_runs(struct trial *trial, const struct sort *sort, const struct cpu_engine *cpu)
{
    for (size_t i = 0; i < trial->repeats; i++) {
        int64_t start = clock_now();
        size_t busy = counters.busy_ns;
        if (!(cpu ? cpu_sort(cpu, sort) : run_on_device(sort, NULL)))
            return false;
        int64_t elapsed =
            trial->mode == ON_DEVICE ? (int64_t)(counters.busy_ns - busy) : clock_now() - start;
        trial->seconds[i] = (double)elapsed / SECOND;
    }
    trial->device_bytes = counters.device_bytes;
    return true;
}

static bool time_trial(struct trial *trial, const struct sort *sort)
{
    if (trial->mode == ON_CPU) {
        struct cpu_engine cpu = {workers_create(trial->threads), cpu_best_instructions()};
        bool timed = time_runs(trial, sort, &cpu);
        workers_destroy(cpu.workers);
        return timed;
    }
    pool_trim(context->heap.scratch, 0);
    if (trial->mode == HOST_TO_HOST)
        return time_runs(trial, sort, NULL);
    struct resident in = {0}, out = {0};
    bool timed = make_resident(&in, sort, sort->keys) && make_resident(&out, sort, sort->results) &&
                 transfer(&in, sort, PHASE_UPLOAD) && transfer(&out, sort, PHASE_UPLOAD) &&
                 time_runs(trial, sort, NULL) && transfer(&out, sort, PHASE_DOWNLOAD);
    evict(&in);
    evict(&out);
    return timed;
}

EXPORTED bool harness_run(struct trial *trial)
{
    enum dtype dtype = 0;
    while (strcmp(dtypes[dtype].name, trial->dtype) != 0)
        dtype++;
    struct account account = {pool, &error, NULL, 0};
    struct sort sort = {.account = &account,
                        .code = key_code_of(dtype, (struct order){0}),
                        .rows = rows_from_offsets(trial->offsets, trial->rows),
                        .wants_keys = trial->wants_keys};
    // A mebibyte is enough for a slab of one's own.
    void *keys = account_alloc(&account, max_size(sort_input_bytes(&sort), MIB));
    bool ran =
        keys && rows_cut(&sort.rows, trial->limit, &account, &sort.kept) &&
        (sort.results = account_alloc_zeroed(&account, max_size(sort_output_bytes(&sort), MIB)));
    if (ran) {
        sort.keys = memcpy(keys, trial->keys, sort_input_bytes(&sort));
        ran = time_trial(trial, &sort);
        memcpy(trial->results, sort.results, sort_output_bytes(&sort));
    }
    account_close(&account);
    return ran;
}
