#include "api/library/runtime.h"

#include "core/base/clock.h"
#include "core/base/tuning.h"

#include <stdlib.h>

#define POOL_IDLE_TIME (10 * SECOND)
#define CANCEL_CHECK (10 * MILLISECOND)

static atomic_size_t forks;
static atomic_bool has_touched_vulkan;
static bool is_barred_from_vulkan; // as no driver survives a fork

static void note_fork(void)
{
    forks++;
    is_barred_from_vulkan = has_touched_vulkan;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

static void stay_silent(bool fault, const char *message)
{
    (void)fault;
    (void)message;
}

struct runtime *runtime_create(size_t threads, size_t memory, struct device_options options,
                               struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct runtime *runtime = malloc(sizeof *runtime);
    if (!runtime) {
        error_out_of_memory(error);
        return NULL;
    }
    *runtime = (struct runtime){.device_options = options,
                                .forks = forks,
                                .references = 1,
                                .loans.lock = PTHREAD_MUTEX_INITIALIZER,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .tried = {is_barred_from_vulkan, is_barred_from_vulkan}};
    condition_init(&runtime->changed);
    runtime->device_options.report = stay_silent;
    runtime->device_options.token = &runtime->stopping;
    error_set(&runtime->no_device, ERROR_ENGINE, "%s",
              is_barred_from_vulkan ? "this process was forked from one that had used Vulkan"
                                    : "the calls so far would not repay its start");
    if (context_open(&runtime->context, threads, memory, error))
        return runtime;
    runtime_release(runtime, NULL);
    return NULL;
}

static void wait_until(struct runtime *runtime, int64_t time)
{
    struct timespec until = clock_timespec(time);
    pthread_cond_timedwait(&runtime->changed, &runtime->lock, &until);
}

// With the lock held, which it lets go meanwhile.
static void start_device(struct runtime *runtime)
{
    struct device_options options = runtime->device_options;
    struct error error = {0};
    bool takes_software = runtime->takes_software;
    options.allows_software = takes_software || options.name;
    runtime->is_asked = false;
    if (context_device(&runtime->context) || runtime->tried[takes_software])
        return;
    has_touched_vulkan = true;
    pthread_mutex_unlock(&runtime->lock);
    context_open_device(&runtime->context, &options, &error);
    pthread_mutex_lock(&runtime->lock);
    runtime->no_device = error;
    runtime->tried[false] = runtime->tried[takes_software] = true;
    pthread_cond_broadcast(&runtime->changed);
}

static void *tend(void *argument)
{
    struct runtime *runtime = argument;
    pthread_setname_np(pthread_self(), "argsortd");
    pthread_mutex_lock(&runtime->lock);
    while (!is_cancelled(&runtime->stopping)) {
        if (runtime->is_asked) {
            start_device(runtime);
            continue;
        }
        wait_until(runtime, clock_now() + SECOND);
        pthread_mutex_unlock(&runtime->lock);
        pool_trim(runtime->context.pool, POOL_IDLE_TIME);
        pthread_mutex_lock(&runtime->lock);
    }
    pthread_mutex_unlock(&runtime->lock);
    return NULL;
}

// These two are called with the lock held.
static bool start_tender(struct runtime *runtime)
{
    if (!runtime->is_tended)
        runtime->is_tended = thread_start(&runtime->tender, tend, runtime);
    return runtime->is_tended;
}

static void ask_for_device(struct runtime *runtime)
{
    runtime->wants_device = true;
    if (runtime->tried[runtime->takes_software])
        return;
    error_set(&runtime->no_device, ERROR_ENGINE, "it is starting");
    runtime->is_asked = true;
    pthread_cond_broadcast(&runtime->changed);
}

// A process is likely to sort for about as long again as it has so far. One sort, however long,
// says nothing of that.
static bool would_repay_start(struct runtime *runtime, int64_t effort)
{
    int64_t threads = (int64_t)thread_pool_size(runtime->context.threads);
    int64_t own = effort / threads, time = atomic_fetch_add(&runtime->large_time, own) + own;
    return ++runtime->large_calls >= TUNE_DEVICE_START_CALLS && time >= TUNE_DEVICE_START_NS;
}

void runtime_note_call(struct runtime *runtime, int64_t effort, bool suits_device)
{
    bool asks = suits_device && effort > TUNE_DEVICE_CALL_NS && !runtime->wants_device &&
                would_repay_start(runtime, effort);
    if (!asks && (runtime->is_tended || effort <= TUNE_INLINE_NS))
        return;
    pthread_mutex_lock(&runtime->lock);
    if (start_tender(runtime) && asks && !runtime->wants_device)
        ask_for_device(runtime);
    pthread_mutex_unlock(&runtime->lock);
}

bool runtime_await_device(struct runtime *runtime, const struct cancel_token *token,
                          struct error *error)
{
    if (context_device(&runtime->context))
        return true;
    pthread_mutex_lock(&runtime->lock);
    bool tended = start_tender(runtime);
    runtime->takes_software = true;
    ask_for_device(runtime);
    while (tended && !context_device(&runtime->context) && !runtime->tried[true] &&
           !is_cancelled(token))
        wait_until(runtime, clock_now() + CANCEL_CHECK);
    error_set(error, is_cancelled(token) ? ERROR_CANCELLED : ERROR_ENGINE,
              "the vulkan engine is unavailable: %s; engine=auto would use the CPU",
              tended ? runtime->no_device.detail : "no thread could be started");
    pthread_mutex_unlock(&runtime->lock);
    if (context_device(&runtime->context))
        *error = (struct error){0};
    return !error->code;
}

struct error runtime_no_device(struct runtime *runtime)
{
    pthread_mutex_lock(&runtime->lock);
    struct error why = runtime->no_device;
    pthread_mutex_unlock(&runtime->lock);
    if (context_device(&runtime->context))
        error_set(&why, ERROR_ENGINE, "the device failed, and is being rebuilt");
    return why;
}

bool runtime_is_ours(const struct runtime *runtime)
{
    return runtime->forks == forks;
}

void runtime_stop(struct runtime *runtime)
{
    if (!runtime_is_ours(runtime))
        return;
    pthread_mutex_lock(&runtime->lock);
    runtime->stopping.cancelled = true;
    pthread_cond_broadcast(&runtime->changed);
    pthread_mutex_unlock(&runtime->lock);
    if (runtime->is_tended)
        pthread_join(runtime->tender, NULL);
    context_stop(&runtime->context);
    runtime->is_stopped = true;
    runtime_release(runtime, NULL);
}

struct runtime *runtime_hold(struct runtime *runtime)
{
    runtime->references++;
    return runtime;
}

void runtime_release(struct runtime *runtime, struct buffer *buffers)
{
    if (!runtime_is_ours(runtime))
        return;
    buffers_release(buffers);
    if (runtime->is_stopped) // no call will want that memory
        pool_trim(runtime->context.pool, 0);
    if (--runtime->references)
        return;
    context_close(&runtime->context);
    free(runtime);
}
