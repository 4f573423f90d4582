#include "core/vulkan/vulkan.h"

#include "core/clock.h"
#include "core/vulkan/context.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define FIRST_BACKOFF (100 * MILLISECOND)
#define LONGEST_BACKOFF (30 * SECOND)
#define IDLE_SCRATCH_AGE (10 * SECOND)
#define COMPILE_ALLOWANCE (300 * SECOND)

struct vulkan_engine {
    struct vulkan_options options;
    struct vulkan_counters counters;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t woken;
    struct job_queue inbox;
    struct slab *retired; // that the pool is done with, and whose imports are yet to be freed
    atomic_bool has_mail;
    atomic_bool available, stopping;

    _Atomic int64_t backlog;  // the estimates of all unfinished jobs
    _Atomic double slowness;  // the context's
    _Atomic int64_t deadline; // by when the thread will have shown life again, unless it is stuck

    // The thread's own.
    struct context *context;
    struct buffer *quarantine; // what a faulty device may still use
    int64_t backoff, rebuilt_at, tended_at;
};

static void promise_life(struct vulkan_engine *engine, int64_t allowance)
{
    engine->deadline = clock_now() + allowance + 3 * engine->options.timeout;
}

static void wake(struct vulkan_engine *engine)
{
    engine->has_mail = true;
    pthread_mutex_unlock(&engine->lock);
    pthread_cond_signal(&engine->woken);
}

static void retire_slab(void *context, struct slab *slab)
{
    struct vulkan_engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    slab->next = engine->retired;
    engine->retired = slab;
    wake(engine);
}

static void read_mail(struct vulkan_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    struct job_queue inbox = engine->inbox;
    struct slab *retired = engine->retired;
    engine->inbox.first = NULL;
    engine->retired = NULL;
    engine->has_mail = false;
    pthread_mutex_unlock(&engine->lock);

    for (struct vulkan_job *job; (job = job_queue_pop(&inbox));)
        context_add(engine->context, job);
    for (struct slab *next; retired; retired = next) {
        next = retired->next;
        if (engine->context)
            heap_forget(&engine->context->heap, retired);
        pool_unmap(engine->options.pool, retired);
    }
}

static void sleep_until(struct vulkan_engine *engine, int64_t time)
{
    struct timespec until = clock_timespec(time);
    promise_life(engine, time - clock_now());
    pthread_mutex_lock(&engine->lock);
    if (!engine->has_mail && !engine->stopping)
        pthread_cond_clockwait(&engine->woken, &engine->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&engine->lock);
}

static void quarantine(struct vulkan_engine *engine, const struct sort *sort, const void *data)
{
    struct buffer *buffer = account_find(sort->account, data);
    pool_pin(buffer);
    buffer->next_pinned = engine->quarantine;
    engine->quarantine = buffer;
}

static void hand_back_jobs(struct vulkan_engine *engine)
{
    for (struct vulkan_job *job; (job = job_queue_pop(&engine->context->ended));) {
        // The keys too: were they to change between two steps, the second could write astray.
        if (job->outcome == VULKAN_LOST) {
            quarantine(engine, job->sort, job->sort->keys);
            quarantine(engine, job->sort, job->sort->results);
        }
        engine->backlog -= job->estimate;
        engine->counters.jobs_waiting--;
        job->done(job);
    }
}

// Jobs are handed back before the teardown, which may block.
static void give_up_device(struct vulkan_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->available = false;
    struct job_queue inbox = engine->inbox;
    engine->inbox.first = NULL;
    pthread_mutex_unlock(&engine->lock);
    for (struct vulkan_job *job; (job = job_queue_pop(&inbox));)
        context_add(engine->context, job);
    context_abandon(engine->context);
    hand_back_jobs(engine);

    promise_life(engine, 0);
    context_destroy(engine->context);
    engine->context = NULL;
    for (struct buffer *buffer; (buffer = engine->quarantine);) {
        engine->quarantine = buffer->next_pinned;
        pool_return(engine->options.pool, buffer);
    }
}

// The wait doubles with each attempt, until a device has lasted longer than the longest wait.
static void rebuild(struct vulkan_engine *engine)
{
    if (clock_now() - engine->rebuilt_at > LONGEST_BACKOFF)
        engine->backoff = FIRST_BACKOFF;
    while (!engine->context && !engine->stopping) {
        for (int64_t end = clock_now() + engine->backoff; clock_now() < end && !engine->stopping;) {
            read_mail(engine);
            sleep_until(engine, end);
        }
        engine->backoff =
            engine->backoff < LONGEST_BACKOFF / 2 ? 2 * engine->backoff : LONGEST_BACKOFF;
        if (engine->stopping)
            return;
        struct error error;
        promise_life(engine, COMPILE_ALLOWANCE);
        engine->context = context_create(&engine->options, &engine->counters, &error);
        if (!engine->context)
            engine->options.report(true, error.detail);
    }
    if (!engine->context)
        return;
    engine->rebuilt_at = clock_now();
    engine->slowness = engine->context->slowness;
    engine->counters.rebuilds++;
    engine->available = true;
    engine->options.report(false, "the device was rebuilt");
}

// Under load the next job is microseconds away, and waking costs more than that.
static void idle(struct vulkan_engine *engine, int64_t since)
{
    if (engine->options.device.type != DEVICE_SOFTWARE && clock_now() - since < TUNE_LINGER_NS)
        sched_yield();
    else
        sleep_until(engine, clock_now() + SECOND);
}

// Once a second.
static void keep_house(struct vulkan_engine *engine)
{
    struct context *context = engine->context;
    if (clock_now() - engine->tended_at < SECOND)
        return;
    engine->tended_at = clock_now();
    if (context->heap.scratch != context->heap.host)
        pool_trim(context->heap.scratch, IDLE_SCRATCH_AGE);
    // A device that was once slow would get no more jobs, and so never be measured again.
    if (engine->options.device.type != DEVICE_SOFTWARE)
        engine->slowness = context->slowness += (1 - context->slowness) / 16;
}

static void *run(void *argument)
{
    struct vulkan_engine *engine = argument;
    pthread_setname_np(pthread_self(), "vulkan");
    while (engine->context && !engine->stopping) {
        struct error error;
        promise_life(engine, 0);
        if (engine->has_mail)
            read_mail(engine);
        keep_house(engine);
        if (context_idle(engine->context)) {
            idle(engine, engine->context->progress_time);
        } else if (context_advance(engine->context, &error)) {
            engine->slowness = engine->context->slowness;
            hand_back_jobs(engine);
        } else {
            engine->counters.faults++;
            engine->options.report(true, error.detail);
            give_up_device(engine);
            rebuild(engine);
        }
    }
    return NULL;
}

struct vulkan_engine *vulkan_create(const struct vulkan_options *options, struct error *error)
{
    struct vulkan_engine *engine = calloc(1, sizeof *engine);
    if (!engine) {
        error_set(error, ERROR_BUSY, "out of memory");
        return NULL;
    }
    engine->options = *options;
    engine->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    engine->woken = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    engine->backoff = FIRST_BACKOFF;
    engine->context = context_create(options, &engine->counters, error);
    if (engine->context) {
        engine->slowness = engine->context->slowness;
        engine->available = true;
        promise_life(engine, 0);
        if (pthread_create(&engine->thread, NULL, run, engine) == 0) {
            pool_set_borrower(options->pool, retire_slab, engine);
            return engine;
        }
        error_set(error, ERROR_BUSY, "cannot start the Vulkan engine's thread");
    }
    context_destroy(engine->context);
    free(engine);
    return NULL;
}

void vulkan_destroy(struct vulkan_engine *engine)
{
    if (!engine)
        return;
    pthread_mutex_lock(&engine->lock);
    engine->stopping = true;
    wake(engine);
    pthread_join(engine->thread, NULL);
    pool_set_borrower(engine->options.pool, NULL, NULL);
    read_mail(engine);
    context_destroy(engine->context);
    free(engine);
}

bool vulkan_submit(struct vulkan_engine *engine, struct vulkan_job *job)
{
    job->estimate = plan_estimate(job->sort);
    job->memory_lacking = 0;
    pthread_mutex_lock(&engine->lock);
    if (!vulkan_available(engine)) {
        pthread_mutex_unlock(&engine->lock);
        return false;
    }
    engine->backlog += job->estimate;
    engine->counters.jobs_waiting++;
    job_queue_push(&engine->inbox, job);
    wake(engine);
    return true;
}

int64_t vulkan_estimate(struct vulkan_engine *engine, const struct sort *sort)
{
    // A job overtakes much longer ones, so it waits at most for the batches in flight and for
    // rivals of about its own length.
    int64_t own = plan_estimate(sort), backlog = engine->backlog;
    int64_t turns = own * (int64_t)engine->counters.jobs_waiting + 2 * (int64_t)TUNE_BATCH_NS;
    int64_t latency = sort->rows.length > TUNE_GPU_TYPICAL_ROW
                          ? TUNE_GPU_HAND_OFF_NS + (int64_t)sort->code.size * TUNE_GPU_PASS_NS
                          : TUNE_GPU_HAND_OFF_NS;
    return latency +
           (int64_t)((double)(own + (backlog < turns ? backlog : turns)) * engine->slowness);
}

bool vulkan_stuck(struct vulkan_engine *engine)
{
    return clock_now() > engine->deadline;
}

bool vulkan_available(struct vulkan_engine *engine)
{
    return engine->available && !vulkan_stuck(engine);
}

const struct device_info *vulkan_device(const struct vulkan_engine *engine)
{
    return &engine->options.device;
}

const struct vulkan_counters *vulkan_counters(const struct vulkan_engine *engine)
{
    return &engine->counters;
}
