#include "core/vulkan/batcher.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/vulkan/batch/cost.h"
#include "core/vulkan/device/pipelines.h"
#include "core/vulkan/plan/plan.h"

#include <sched.h>
#include <stdlib.h>

enum {
    MIN_BUDGET = 10000,  // keeps a slow device's batches worth their submission
    TIMEOUT_FACTOR = 20, // a batch may take this many times its estimate, and then the timeout
};

static struct batch *batch_numbered(struct batcher *batcher, uint64_t number)
{
    return &batcher->batches[number % TUNE_BATCHES_IN_FLIGHT];
}

static VkResult wait_for(struct batcher *batcher, uint64_t number, int64_t timeout)
{
    VkSemaphoreWaitInfo wait = {
        VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &batcher->timeline, &number};
    return vkWaitSemaphores(batcher->device.handle, &wait, (uint64_t)timeout);
}

static bool open_batcher(struct batcher *batcher, const struct vulkan_options *options,
                         struct error *error)
{
    if (!device_open(&batcher->device, &options->device, error))
        return false;
    kernels_shape(&batcher->kernels, &batcher->device);
    if (!pipelines_create(&batcher->kernels, &batcher->device, options, error))
        return false;
    heap_open(batcher->heap, &batcher->device, &batcher->kernels);
    for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++) {
        struct batch *batch = &batcher->batches[i];
        batch->device = &batcher->device;
        batch->kernels = &batcher->kernels;
        batch->threads = options->threads;
        if (!batch_create(batch, error))
            return false;
    }

    VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0};
    VkSemaphore timeline;
    if (!VK_TRY(error, vkCreateSemaphore, batcher->device.handle, &info, NULL, &timeline))
        return false;
    batcher->timeline = timeline;
    return true;
}

struct batcher *batcher_create(const struct vulkan_options *options, struct heap *heap,
                               struct error *error)
{
    struct batcher *batcher = calloc(1, sizeof *batcher);
    if (!batcher) {
        error_out_of_memory(error);
        return NULL;
    }
    batcher->heap = heap;
    batcher->counters = heap->counters;
    batcher->timeout = options->timeout;
    batcher->token = options->token;
    batcher->slowness = options->device.type == DEVICE_SOFTWARE ? TUNE_SOFTWARE_SLOWNESS : 1;
    if (open_batcher(batcher, options, error))
        return batcher;
    batcher_destroy(batcher);
    return NULL;
}

void batcher_destroy(struct batcher *batcher)
{
    if (!batcher)
        return;
    if (batcher->device.handle) {
        vkDeviceWaitIdle(batcher->device.handle);
        for (struct piece *piece = batcher->abandoned, *next; piece; piece = next) {
            next = piece->next;
            piece_free(piece);
        }
        for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++)
            batch_destroy(&batcher->batches[i]);
        vkDestroySemaphore(batcher->device.handle, batcher->timeline, NULL);
        pipelines_destroy(&batcher->kernels, &batcher->device);
        heap_close(batcher->heap);
    }
    spares_free(&batcher->spares);
    device_close(&batcher->device);
    free(batcher);
}

static int64_t batch_budget(const struct batcher *batcher)
{
    return (int64_t)max_size((size_t)(TUNE_BATCH_NS / batcher->slowness), MIN_BUDGET);
}

static void end_attempt(struct batcher *batcher, struct attempt *attempt, enum outcome outcome)
{
    attempt->outcome = outcome;
    attempts_push(&batcher->ended, attempt);
}

void batcher_add(struct batcher *batcher, struct attempt *attempt)
{
    if (!attempt->sort && !attempt->piece) {
        attempt->last_batch = batcher->submitted;
        attempts_push(batcher->completed < batcher->submitted ? &batcher->settling
                                                              : &batcher->ended,
                      attempt);
        return;
    }
    int64_t estimate = attempt->sort ? cost_of_sort(attempt->sort) : piece_cost(attempt->piece);
    attempt->due =
        clock_now() + (int64_t)((double)(TUNE_OVERTAKING * estimate) * batcher->slowness);
    if (estimate <= batch_budget(batcher) / 4) {
        attempts_push(&batcher->small, attempt);
        return;
    }
    struct attempt **link = &batcher->large.first;
    while (*link && (*link)->due <= attempt->due)
        link = &(*link)->next;
    attempt->next = *link;
    *link = attempt;
    if (!attempt->next)
        batcher->large.last = attempt;
}

// A batch that never ran would leave a kernel to follow addresses that were never uploaded.
static bool awaits_uploads(const struct batcher *batcher, const struct piece *piece)
{
    return piece->follows_uploads && piece->uploaded_in > batcher->completed &&
           !step_is_copy(&piece->steps[piece->steps_taken]);
}

static void take_steps(const struct batcher *batcher, struct batch *batch, struct piece *piece,
                       int64_t budget)
{
    bool uploads = piece->steps_taken < piece->step_count &&
                   piece->steps[piece->steps_taken].phase == PHASE_UPLOAD;
    while (piece->steps_taken < piece->step_count && (piece->whole || batch->cost < budget) &&
           !awaits_uploads(batcher, piece) &&
           batch_take(batch, &piece->steps[piece->steps_taken], budget - batch->cost))
        piece->steps_taken++;
    if (uploads)
        piece->uploaded_in = batch->number;
}

// Puts the attempt's next steps in the batch until its cost reaches `budget`. True if there were
// any.
static bool serve(struct batcher *batcher, struct batch *batch, struct attempt *attempt,
                  int64_t budget)
{
    if (!attempt->piece)
        attempt->piece =
            plan_piece(attempt, batch, batcher->heap, &batcher->spares, batch_budget(batcher));
    struct piece *piece = attempt->piece;
    if (!piece)
        return false;
    if (!attempt->started)
        attempt->started = clock_now();

    size_t before = batch->dispatch_step_count + batch->copy_count;
    take_steps(batcher, batch, piece, budget);
    if (piece->steps_taken == piece->step_count) {
        piece->next = batch->finished;
        batch->finished = piece;
        attempt->piece = NULL;
        attempt->next_segment = piece->end_segment;
        attempt->all_taken = piece->last;
    } else if (batch->dispatch_step_count + batch->copy_count == before) {
        return false;
    }
    attempt->last_batch = batch->number;
    return true;
}

static void drop_attempt(struct batcher *batcher, struct attempt *attempt, enum outcome outcome)
{
    piece_free(attempt->piece);
    end_attempt(batcher, attempt, outcome);
}

// Serves attempts in order while the budget lasts. One that has more to do keeps its turn.
static size_t serve_queue(struct batcher *batcher, struct batch *batch, struct attempts *queue,
                          int64_t budget)
{
    size_t served = 0;
    struct attempts unfinished = {0};
    while (queue->first && batch->cost < budget && batch_is_open(batch)) {
        struct attempt *attempt = attempts_pop(queue);
        if (!is_cancelled(attempt->token)) {
            served += serve(batcher, batch, attempt, budget);
        } else if (attempt->last_batch <= batcher->completed) {
            drop_attempt(batcher, attempt, OUTCOME_CANCELLED);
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
static size_t fill(struct batcher *batcher, struct batch *batch)
{
    int64_t budget = batch_budget(batcher);
    batch->staging.limit = (size_t)TUNE_STAGING_BYTES / 4 * 3;
    size_t jobs = serve_queue(batcher, batch, &batcher->small, budget);
    batch->staging.limit = TUNE_STAGING_BYTES;
    int64_t least = batch->cost + budget / 4;
    return jobs + serve_queue(batcher, batch, &batcher->large, least > budget ? least : budget);
}

// With the device idle and nothing to give it, no memory will come free by waiting.
static void refuse_starved_attempt(struct batcher *batcher)
{
    struct attempt *attempt =
        attempts_pop(batcher->large.first ? &batcher->large : &batcher->small);
    if (attempt)
        drop_attempt(batcher, attempt, OUTCOME_NO_MEMORY);
}

static bool submit_next(struct batcher *batcher, struct error *error)
{
    struct batch *batch = batch_numbered(batcher, batcher->submitted + 1);
    batch_begin(batch, batcher->submitted + 1);
    size_t jobs = fill(batcher, batch);
    if (batcher->completed == batcher->submitted) {
        if (!jobs && (batcher->small.first || batcher->large.first)) {
            pool_trim(batcher->heap->scratch, 0);
            jobs = fill(batcher, batch);
        }
        if (!jobs)
            refuse_starved_attempt(batcher);
        batcher->progress_time = clock_now();
    }
    if (!jobs)
        return true;

    batcher->submitted++;
    int64_t began = clock_now();
    if (!batch_submit(batch, batcher->timeline, error))
        return false;
    // A batch with much to stage spends its time on that, which is estimated apart.
    if (batcher->device.info.family->max_imported && batch->staging.used <= TUNE_COPY_GRAIN)
        batcher->submit_time += (clock_now() - began - batcher->submit_time) / 8;
    struct vulkan_counters *counters = batcher->counters;
    counters->batches++;
    counters->dispatches += batch->dispatches;
    counters->batched_jobs += jobs;
    counters->batch_sizes[min_size(bit_width(jobs - 1), VULKAN_BATCH_SIZES - 1)]++;
    return true;
}

static bool complete_next(struct batcher *batcher, struct error *error)
{
    struct batch *batch = batch_numbered(batcher, batcher->completed + 1);
    int64_t now = clock_now(), busy;
    if (!batch_finish(batch, &busy, error))
        return false;
    batcher->completed++;
    batcher->counters->busy_ns += (size_t)busy;
    // Only a large batch tells how fast the device is: a small one's time is mostly overhead.
    if (batch->cost >= batch_budget(batcher) / 4) {
        double measured =
            (double)(busy ? busy : now - batcher->progress_time) / (double)batch->cost;
        batcher->slowness += (measured - batcher->slowness) / 8;
    }
    batcher->progress_time = now;

    while (batch->finished) {
        struct piece *piece = batch->finished;
        batch->finished = piece->next;
        if (piece->last)
            end_attempt(batcher, piece->attempt, OUTCOME_DONE);
        spares_return(&batcher->spares, piece);
    }
    while (batcher->settling.first && batcher->settling.first->last_batch <= batcher->completed)
        end_attempt(batcher, attempts_pop(&batcher->settling), OUTCOME_DONE);
    return true;
}

// Polling sees a batch end sooner than blocking does, but a software device needs the core.
static bool await_next(struct batcher *batcher, struct error *error)
{
    int64_t waited = clock_now() - batcher->progress_time;
    double expected =
        (double)batch_numbered(batcher, batcher->completed + 1)->cost * batcher->slowness;
    bool polls = waited < TUNE_SPIN_NS && batcher->device.info.type != DEVICE_SOFTWARE;
    VkResult result = wait_for(batcher, batcher->completed + 1, polls ? 0 : TUNE_NAP_NS);
    if (result == VK_SUCCESS)
        return complete_next(batcher, error);
    if (result != VK_TIMEOUT)
        return device_check(result, "vkWaitSemaphores", error);
    if (waited > batcher->timeout + (int64_t)(TIMEOUT_FACTOR * expected))
        return error_set(error, ERROR_BUSY, "a batch has hung for %.1f s", (double)waited / SECOND);
    if (polls)
        sched_yield();
    return true;
}

bool batcher_advance(struct batcher *batcher, struct error *error)
{
    if ((batcher->small.first || batcher->large.first) &&
        batcher->submitted - batcher->completed < TUNE_BATCHES_IN_FLIGHT &&
        !submit_next(batcher, error))
        return false;
    return batcher->completed == batcher->submitted || await_next(batcher, error);
}

static void abandon_piece(struct batcher *batcher, struct piece *piece)
{
    piece->next = batcher->abandoned;
    batcher->abandoned = piece;
}

void batcher_abandon(struct batcher *batcher)
{
    for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++) {
        for (struct piece *piece; (piece = batcher->batches[i].finished);) {
            batcher->batches[i].finished = piece->next;
            if (piece->last)
                end_attempt(batcher, piece->attempt, OUTCOME_LOST);
            abandon_piece(batcher, piece);
        }
    }
    struct attempt *attempt;
    while ((attempt = attempts_pop(&batcher->small)) || (attempt = attempts_pop(&batcher->large)) ||
           (attempt = attempts_pop(&batcher->settling))) {
        if (attempt->piece)
            abandon_piece(batcher, attempt->piece);
        end_attempt(batcher, attempt, attempt->started ? OUTCOME_LOST : OUTCOME_UNAVAILABLE);
    }
}

bool batcher_perform(struct batcher *batcher, struct attempt *attempt, struct error *error)
{
    attempt->token = attempt->token ? attempt->token : batcher->token;
    batcher_add(batcher, attempt);
    bool intact = true;
    while (intact && !batcher->ended.first)
        intact = batcher_advance(batcher, error);
    if (!intact)
        batcher_abandon(batcher);
    attempts_pop(&batcher->ended);
    return intact && (attempt->outcome == OUTCOME_DONE ||
                      error_set(error, ERROR_BUSY, "the device is out of memory"));
}
