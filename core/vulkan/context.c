#include "core/vulkan/context.h"

#include "core/clock.h"
#include "core/numbers.h"

#include <sched.h>
#include <stdlib.h>

enum {
    LEAST_BUDGET = 10000, // keeps a slow device's batches worth their submission
    PATIENCE = 20,        // a batch may take this many times its estimate, and then the timeout
};

static struct batch *batch_numbered(struct context *context, uint64_t number)
{
    return &context->batches[number % TUNE_BATCHES_IN_FLIGHT];
}

static VkResult wait_for(struct context *context, uint64_t number, int64_t timeout)
{
    VkSemaphoreWaitInfo wait = {
        VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &context->timeline, &number};
    return vkWaitSemaphores(context->device.handle, &wait, (uint64_t)timeout);
}

// Some drivers compile a pipeline at its first dispatch. These have no work, and return at once.
static bool warm_up(struct context *context, struct error *error)
{
    struct step steps[MOST_KERNELS];
    struct batch *batch = batch_numbered(context, 1);
    batch_begin(batch, 1);
    for (size_t i = 0; i < context->kernels.count; i++) {
        steps[i] = (struct step){PHASE_ROWS, 0, .dispatch.kernel = &context->kernels.all[i]};
        batch_take(batch, &steps[i], 0);
    }
    context->submitted = context->completed = 1;
    return batch_submit(batch, &context->kernels, context->timeline, &(size_t){0}, error) &&
           device_check(wait_for(context, 1, 600 * SECOND), "warming up", error);
}

static bool open_context(struct context *context, const struct vulkan_options *options,
                         struct vulkan_counters *counters, struct error *error)
{
    if (!device_open(&context->device, &options->device, error) ||
        !kernels_create(&context->kernels, &context->device, options->cache_path, error))
        return false;
    if (!heap_open(&context->heap, &context->device, options->pool, counters))
        return error_set(error, ERROR_BUSY, "out of memory");
    for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++)
        if (!batch_create(&context->batches[i], &context->heap, error))
            return false;

    VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0};
    VkSemaphore timeline;
    if (!VK_TRY(error, vkCreateSemaphore, context->device.handle, &info, NULL, &timeline))
        return false;
    context->timeline = timeline;
    return warm_up(context, error);
}

struct context *context_create(const struct vulkan_options *options,
                               struct vulkan_counters *counters, struct error *error)
{
    struct context *context = calloc(1, sizeof *context);
    if (!context) {
        error_set(error, ERROR_BUSY, "out of memory");
        return NULL;
    }
    context->timeout = options->timeout;
    context->slowness = options->device.type == DEVICE_SOFTWARE ? TUNE_SOFTWARE_SLOWNESS : 1;
    if (open_context(context, options, counters, error))
        return context;
    context_destroy(context);
    return NULL;
}

void context_destroy(struct context *context)
{
    if (!context)
        return;
    if (context->device.handle) {
        vkDeviceWaitIdle(context->device.handle);
        for (struct piece *piece = context->abandoned, *next; piece; piece = next) {
            next = piece->next;
            piece_free(piece, &context->heap);
        }
        for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++)
            batch_destroy(&context->batches[i]);
        vkDestroySemaphore(context->device.handle, context->timeline, NULL);
        kernels_destroy(&context->kernels, &context->device);
        heap_close(&context->heap);
    }
    device_close(&context->device);
    free(context);
}

static int64_t batch_budget(const struct context *context)
{
    return (int64_t)max_size((size_t)(TUNE_BATCH_NS / context->slowness), LEAST_BUDGET);
}

void context_add(struct context *context, struct vulkan_job *job)
{
    job->piece = NULL;
    job->next_row = 0;
    job->started = 0;
    int64_t estimate = plan_estimate(job->sort);
    job->due = clock_now() + (int64_t)((double)(TUNE_OVERTAKING * estimate) * context->slowness);
    if (estimate <= batch_budget(context) / 4) {
        job_queue_push(&context->small, job);
        return;
    }
    struct vulkan_job **link = &context->large.first;
    while (*link && (*link)->due <= job->due)
        link = &(*link)->next;
    job->next = *link;
    *link = job;
    if (!job->next)
        context->large.last = job;
}

static void end_job(struct context *context, struct vulkan_job *job, enum vulkan_outcome outcome)
{
    job->outcome = outcome;
    job_queue_push(&context->ended, job);
}

static bool is_last(const struct piece *piece)
{
    return piece->end_row == piece->job->sort->rows.count;
}

// Puts the job's next steps in the batch until its cost reaches `budget`. True if there were any.
static bool serve(struct context *context, struct batch *batch, struct vulkan_job *job,
                  int64_t budget)
{
    if (!job->piece)
        job->piece = piece_plan(job, &context->kernels, &context->heap, batch_budget(context));
    struct piece *piece = job->piece;
    if (!piece)
        return false;
    if (!job->started)
        job->started = clock_now();

    size_t before = batch->dispatch_step_count + batch->copy_count;
    while (piece->steps_taken < piece->step_count && batch->cost < budget &&
           batch_take(batch, &piece->steps[piece->steps_taken], budget - batch->cost))
        piece->steps_taken++;
    if (piece->steps_taken < piece->step_count)
        return batch->dispatch_step_count + batch->copy_count > before;

    piece->next = batch->finished;
    batch->finished = piece;
    job->piece = NULL;
    job->next_row = piece->end_row;
    return true;
}

// Serves jobs in order while the budget lasts. One that has more to do keeps its place.
static size_t serve_queue(struct context *context, struct batch *batch, struct job_queue *queue,
                          int64_t budget)
{
    size_t served = 0;
    struct job_queue unfinished = {0};
    while (queue->first && batch->cost < budget &&
           batch->dispatch_step_count < BATCH_MOST_DISPATCH_STEPS) {
        struct vulkan_job *job = job_queue_pop(queue);
        served += serve(context, batch, job, budget);
        if (job->next_row < job->sort->rows.count)
            job_queue_push(&unfinished, job);
    }
    if (unfinished.first) {
        unfinished.last->next = queue->first;
        *queue = (struct job_queue){unfinished.first, queue->first ? queue->last : unfinished.last};
    }
    return served;
}

// Small jobs go first, but leave large ones a share. Returns the number of jobs in the batch.
static size_t fill(struct context *context, struct batch *batch)
{
    int64_t budget = batch_budget(context);
    size_t jobs = serve_queue(context, batch, &context->small, budget);
    int64_t share = batch->cost + budget / 4;
    return jobs + serve_queue(context, batch, &context->large, share > budget ? share : budget);
}

// With the device idle and nothing to give it, no memory will come free by waiting.
static void refuse_starved_job(struct context *context)
{
    struct vulkan_job *job =
        job_queue_pop(context->large.first ? &context->large : &context->small);
    if (job->piece)
        piece_free(job->piece, &context->heap);
    end_job(context, job, VULKAN_NO_MEMORY);
}

static bool submit_next(struct context *context, struct error *error)
{
    struct batch *batch = batch_numbered(context, context->submitted + 1);
    batch_begin(batch, context->submitted + 1);
    size_t jobs = fill(context, batch), dispatches = 0;
    if (context->completed == context->submitted) {
        if (!jobs && context->heap.scratch != context->heap.host) {
            pool_trim(context->heap.scratch, 0);
            jobs = fill(context, batch);
        }
        if (!jobs)
            refuse_starved_job(context);
        context->progress_time = clock_now();
    }
    if (!jobs)
        return true;

    context->submitted++;
    if (!batch_submit(batch, &context->kernels, context->timeline, &dispatches, error))
        return false;
    struct vulkan_counters *counters = context->heap.counters;
    counters->batches++;
    counters->dispatches += dispatches;
    counters->batched_jobs += jobs;
    counters->batch_sizes[min_size(bit_width(jobs - 1), VULKAN_BATCH_SIZES - 1)]++;
    return true;
}

static void complete_next(struct context *context)
{
    struct batch *batch = batch_numbered(context, ++context->completed);
    int64_t now = clock_now(), busy = batch_finish(batch);
    context->heap.counters->busy_ns += (size_t)busy;
    // Only a full batch tells how fast the device is: a small one's time is mostly overhead.
    if (batch->cost >= batch_budget(context) / 2) {
        double measured =
            (double)(busy ? busy : now - context->progress_time) / (double)batch->cost;
        context->slowness += (measured - context->slowness) / 8;
    }
    context->progress_time = now;

    while (batch->finished) {
        struct piece *piece = batch->finished;
        batch->finished = piece->next;
        if (is_last(piece))
            end_job(context, piece->job, VULKAN_SORTED);
        piece_free(piece, &context->heap);
    }
}

// Polling sees a batch end sooner than blocking does, but a software device needs the core.
static bool await_next(struct context *context, struct error *error)
{
    int64_t waited = clock_now() - context->progress_time;
    double expected =
        (double)batch_numbered(context, context->completed + 1)->cost * context->slowness;
    bool polls = waited < TUNE_SPIN_NS && context->device.info.type != DEVICE_SOFTWARE;
    VkResult result = wait_for(context, context->completed + 1, polls ? 0 : TUNE_NAP_NS);
    if (result == VK_SUCCESS)
        complete_next(context);
    else if (result != VK_TIMEOUT)
        return device_check(result, "vkWaitSemaphores", error);
    else if (waited > context->timeout + (int64_t)(PATIENCE * expected))
        return error_set(error, ERROR_BUSY, "a batch has hung for %.1f s", (double)waited / SECOND);
    else if (polls)
        sched_yield();
    return true;
}

bool context_advance(struct context *context, struct error *error)
{
    if ((context->small.first || context->large.first) &&
        context->submitted - context->completed < TUNE_BATCHES_IN_FLIGHT &&
        !submit_next(context, error))
        return false;
    return context->completed == context->submitted || await_next(context, error);
}

static void abandon_piece(struct context *context, struct piece *piece)
{
    piece->next = context->abandoned;
    context->abandoned = piece;
}

void context_abandon(struct context *context)
{
    for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++) {
        for (struct piece *piece; (piece = context->batches[i].finished);) {
            context->batches[i].finished = piece->next;
            if (is_last(piece))
                end_job(context, piece->job, VULKAN_LOST);
            abandon_piece(context, piece);
        }
    }
    struct vulkan_job *job;
    while ((job = job_queue_pop(&context->small)) || (job = job_queue_pop(&context->large))) {
        if (job->piece)
            abandon_piece(context, job->piece);
        end_job(context, job, job->started ? VULKAN_LOST : VULKAN_UNAVAILABLE);
    }
}
