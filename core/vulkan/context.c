#include "core/vulkan/context.h"

#include "core/clock.h"
#include "core/numbers.h"
#include "core/vulkan/cost.h"
#include "core/vulkan/pipelines.h"
#include "core/vulkan/plan.h"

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

static bool open_context(struct context *context, const struct vulkan_options *options,
                         struct error *error)
{
    if (!device_open(&context->device, &options->device, error))
        return false;
    kernels_shape(&context->kernels, &context->device);
    if (!pipelines_create(&context->kernels, &context->device, options, error))
        return false;
    heap_open(context->heap, &context->device, &context->kernels);
    for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++) {
        struct batch *batch = &context->batches[i];
        batch->device = &context->device;
        batch->kernels = &context->kernels;
        batch->workers = options->workers;
        if (!batch_create(batch, error))
            return false;
    }

    VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0};
    VkSemaphore timeline;
    if (!VK_TRY(error, vkCreateSemaphore, context->device.handle, &info, NULL, &timeline))
        return false;
    context->timeline = timeline;
    return true;
}

struct context *context_create(const struct vulkan_options *options, struct heap *heap,
                               struct error *error)
{
    struct context *context = calloc(1, sizeof *context);
    if (!context) {
        error_out_of_memory(error);
        return NULL;
    }
    context->heap = heap;
    context->counters = heap->counters;
    context->timeout = options->timeout;
    context->slowness = options->device.type == DEVICE_SOFTWARE ? TUNE_SOFTWARE_SLOWNESS : 1;
    if (open_context(context, options, error))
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
            piece_free(piece);
        }
        for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++)
            batch_destroy(&context->batches[i]);
        vkDestroySemaphore(context->device.handle, context->timeline, NULL);
        pipelines_destroy(&context->kernels, &context->device);
        heap_close(context->heap);
    }
    spares_free(&context->spares);
    device_close(&context->device);
    free(context);
}

static int64_t batch_budget(const struct context *context)
{
    return (int64_t)max_size((size_t)(TUNE_BATCH_NS / context->slowness), LEAST_BUDGET);
}

static void end_attempt(struct context *context, struct attempt *attempt, enum outcome outcome)
{
    attempt->outcome = outcome;
    attempts_push(&context->ended, attempt);
}

void context_add(struct context *context, struct attempt *attempt)
{
    if (!attempt->sort && !attempt->piece) {
        attempt->last_batch = context->submitted;
        attempts_push(context->completed < context->submitted ? &context->settling
                                                              : &context->ended,
                      attempt);
        return;
    }
    int64_t estimate = attempt->sort ? cost_of_sort(attempt->sort) : piece_cost(attempt->piece);
    attempt->due =
        clock_now() + (int64_t)((double)(TUNE_OVERTAKING * estimate) * context->slowness);
    if (estimate <= batch_budget(context) / 4) {
        attempts_push(&context->small, attempt);
        return;
    }
    struct attempt **link = &context->large.first;
    while (*link && (*link)->due <= attempt->due)
        link = &(*link)->next;
    attempt->next = *link;
    *link = attempt;
    if (!attempt->next)
        context->large.last = attempt;
}

// A batch that never ran would leave a kernel to follow addresses that were never uploaded.
static bool awaits_uploads(const struct context *context, const struct piece *piece)
{
    return piece->follows_uploads && piece->uploaded_in > context->completed &&
           !step_is_copy(&piece->steps[piece->steps_taken]);
}

static void take_steps(const struct context *context, struct batch *batch, struct piece *piece,
                       int64_t budget)
{
    bool uploads = piece->steps_taken < piece->step_count &&
                   piece->steps[piece->steps_taken].phase == PHASE_UPLOAD;
    while (piece->steps_taken < piece->step_count && (piece->whole || batch->cost < budget) &&
           !awaits_uploads(context, piece) &&
           batch_take(batch, &piece->steps[piece->steps_taken], budget - batch->cost))
        piece->steps_taken++;
    if (uploads)
        piece->uploaded_in = batch->number;
}

// Puts the attempt's next steps in the batch until its cost reaches `budget`. True if there were
// any.
static bool serve(struct context *context, struct batch *batch, struct attempt *attempt,
                  int64_t budget)
{
    if (!attempt->piece)
        attempt->piece =
            plan_piece(attempt, batch, context->heap, &context->spares, batch_budget(context));
    struct piece *piece = attempt->piece;
    if (!piece)
        return false;
    if (!attempt->started)
        attempt->started = clock_now();

    size_t before = batch->dispatch_step_count + batch->copy_count;
    take_steps(context, batch, piece, budget);
    if (piece->steps_taken == piece->step_count) {
        piece->next = batch->finished;
        batch->finished = piece;
        attempt->piece = NULL;
        attempt->next_row = piece->end_row;
        attempt->all_taken = piece->last;
    } else if (batch->dispatch_step_count + batch->copy_count == before) {
        return false;
    }
    attempt->last_batch = batch->number;
    return true;
}

static void drop_attempt(struct context *context, struct attempt *attempt, enum outcome outcome)
{
    piece_free(attempt->piece);
    end_attempt(context, attempt, outcome);
}

// Serves attempts in order while the budget lasts. One that has more to do keeps its turn.
static size_t serve_queue(struct context *context, struct batch *batch, struct attempts *queue,
                          int64_t budget)
{
    size_t served = 0;
    struct attempts unfinished = {0};
    while (queue->first && batch->cost < budget && batch_is_open(batch)) {
        struct attempt *attempt = attempts_pop(queue);
        if (!patience_cancelled(attempt->patience)) {
            served += serve(context, batch, attempt, budget);
        } else if (attempt->last_batch <= context->completed) {
            drop_attempt(context, attempt, OUTCOME_CANCELLED);
            continue;
        }
        if (!attempt->all_taken)
            attempts_push(&unfinished, attempt);
    }
    if (unfinished.first) {
        unfinished.last->next = queue->first;
        *queue = (struct attempts){unfinished.first, queue->first ? queue->last : unfinished.last};
    }
    return served;
}

// Small jobs go first, but leave large ones a quarter. Returns the number of jobs in the batch.
static size_t fill(struct context *context, struct batch *batch)
{
    int64_t budget = batch_budget(context);
    batch->staging.limit = (size_t)TUNE_STAGING_BYTES / 4 * 3;
    size_t jobs = serve_queue(context, batch, &context->small, budget);
    batch->staging.limit = TUNE_STAGING_BYTES;
    int64_t least = batch->cost + budget / 4;
    return jobs + serve_queue(context, batch, &context->large, least > budget ? least : budget);
}

// With the device idle and nothing to give it, no memory will come free by waiting.
static void refuse_starved_attempt(struct context *context)
{
    struct attempt *attempt =
        attempts_pop(context->large.first ? &context->large : &context->small);
    if (attempt)
        drop_attempt(context, attempt, OUTCOME_NO_MEMORY);
}

static bool submit_next(struct context *context, struct error *error)
{
    struct batch *batch = batch_numbered(context, context->submitted + 1);
    batch_begin(batch, context->submitted + 1);
    size_t jobs = fill(context, batch);
    if (context->completed == context->submitted) {
        if (!jobs && (context->small.first || context->large.first)) {
            pool_trim(context->heap->scratch, 0);
            jobs = fill(context, batch);
        }
        if (!jobs)
            refuse_starved_attempt(context);
        context->progress_time = clock_now();
    }
    if (!jobs)
        return true;

    context->submitted++;
    int64_t began = clock_now();
    if (!batch_submit(batch, context->timeline, error))
        return false;
    // A batch with much to stage spends its time on that, which is estimated apart.
    if (context->device.info.family->most_imported && batch->staging.used <= TUNE_COPY_GRAIN)
        context->submit_time += (clock_now() - began - context->submit_time) / 8;
    struct vulkan_counters *counters = context->counters;
    counters->batches++;
    counters->dispatches += batch->dispatches;
    counters->batched_jobs += jobs;
    counters->batch_sizes[min_size(bit_width(jobs - 1), VULKAN_BATCH_SIZES - 1)]++;
    return true;
}

static bool complete_next(struct context *context, struct error *error)
{
    struct batch *batch = batch_numbered(context, context->completed + 1);
    int64_t now = clock_now(), busy;
    if (!batch_finish(batch, &busy, error))
        return false;
    context->completed++;
    context->counters->busy_ns += (size_t)busy;
    // Only a large batch tells how fast the device is: a small one's time is mostly overhead.
    if (batch->cost >= batch_budget(context) / 4) {
        double measured =
            (double)(busy ? busy : now - context->progress_time) / (double)batch->cost;
        context->slowness += (measured - context->slowness) / 8;
    }
    context->progress_time = now;

    while (batch->finished) {
        struct piece *piece = batch->finished;
        batch->finished = piece->next;
        if (piece->last)
            end_attempt(context, piece->attempt, OUTCOME_DONE);
        spares_return(&context->spares, piece);
    }
    while (context->settling.first && context->settling.first->last_batch <= context->completed)
        end_attempt(context, attempts_pop(&context->settling), OUTCOME_DONE);
    return true;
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
        return complete_next(context, error);
    if (result != VK_TIMEOUT)
        return device_check(result, "vkWaitSemaphores", error);
    if (waited > context->timeout + (int64_t)(PATIENCE * expected))
        return error_set(error, ERROR_BUSY, "a batch has hung for %.1f s", (double)waited / SECOND);
    if (polls)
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
            if (piece->last)
                end_attempt(context, piece->attempt, OUTCOME_LOST);
            abandon_piece(context, piece);
        }
    }
    struct attempt *attempt;
    while ((attempt = attempts_pop(&context->small)) || (attempt = attempts_pop(&context->large)) ||
           (attempt = attempts_pop(&context->settling))) {
        if (attempt->piece)
            abandon_piece(context, attempt->piece);
        end_attempt(context, attempt, attempt->started ? OUTCOME_LOST : OUTCOME_UNAVAILABLE);
    }
}

bool context_perform(struct context *context, struct attempt *attempt, struct error *error)
{
    context_add(context, attempt);
    bool sound = true;
    while (sound && !context->ended.first)
        sound = context_advance(context, error);
    if (!sound)
        context_abandon(context);
    attempts_pop(&context->ended);
    return sound && (attempt->outcome == OUTCOME_DONE ||
                     error_set(error, ERROR_BUSY, "the device is out of memory"));
}
