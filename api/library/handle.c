#include "api/library/handle.h"

#include "api/library/result.h"
#include "api/library/sized.h"
#include "build.h"
#include "core/base/clock.h"
#include "core/base/machine.h"
#include "core/base/numbers.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define DEVICE_TIMEOUT (10 * SECOND)

enum { MAX_THREADS = 1024 };

struct argsortd {
    struct runtime *_Atomic runtime;
    size_t threads, memory;
    char *device, *pipeline_cache;
};

struct runtime *handle_runtime(struct argsortd *context)
{
    struct runtime *known = context->runtime;
    if (known && runtime_is_ours(known))
        return known;
    struct error error;
    struct device_options options = {context->device, .cache_path = context->pipeline_cache,
                                     .timeout = DEVICE_TIMEOUT};
    struct runtime *made = runtime_create(context->threads, context->memory, options, &error);
    if (!made)
        result_fail(&error);
    if (!made || atomic_compare_exchange_strong(&context->runtime, &known, made))
        return made;
    runtime_stop(made);
    return known;
}

static bool copy_text(char **to, const char *from)
{
    return !from || (*to = strdup(from));
}

// By default where the XDG Base Directory Specification puts caches, which ignores a relative path.
static bool name_cache(char **path, const char *given)
{
    const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    bool has_caches = caches && *caches == '/';
    if (given || !(has_caches || (home && *home == '/')))
        return copy_text(path, given && *given ? given : NULL);
    char whole[PATH_MAX];
    int length = snprintf(whole, sizeof whole, "%s%s/argsortd/pipelines",
                          has_caches ? caches : home, has_caches ? "" : "/.cache");
    return copy_text(path, length < PATH_MAX ? whole : NULL);
}

struct argsortd *argsortd_open(const struct argsortd_config *config)
{
    struct argsortd_config own = {0};
    struct error error;
    if (config && !sized_read(&own, sizeof own, config, "argsortd_config", &error)) {
        result_fail(&error);
        return NULL;
    }
    struct argsortd *context = calloc(1, sizeof *context);
    if (context && copy_text(&context->device, own.device) &&
        name_cache(&context->pipeline_cache, own.pipeline_cache)) {
        context->threads = own.threads ? min_size(own.threads, MAX_THREADS) : machine_cores("");
        context->memory = own.memory ? own.memory : machine_memory("");
        if (handle_runtime(context))
            return context;
    } else {
        error_out_of_memory(&error);
        result_fail(&error);
    }
    argsortd_close(context);
    return NULL;
}

void argsortd_close(struct argsortd *context)
{
    if (!context)
        return;
    if (context->runtime)
        runtime_stop(context->runtime);
    free(context->device);
    free(context->pipeline_cache);
    free(context);
}

bool argsortd_info(struct argsortd *context, struct argsortd_info *info)
{
    struct error error;
    if (!sized_check(info, "argsortd_info", &error))
        return result_fail(&error);
    struct runtime *runtime = handle_runtime(context);
    if (!runtime)
        return false;
    struct engine *device = context_device(&runtime->context);
    struct argsortd_info now = {
        .size = info->size,
        .version = ARGSORTD_VERSION,
        .instructions = instruction_names[runtime->context.cpu.instructions],
        .threads = context->threads,
        .memory = context->memory,
        .memory_resident = pool_stats(runtime->context.pool).resident,
        .batches = device ? vulkan_counters(device)->batches : 0,
        .batched_jobs = device ? vulkan_counters(device)->batched_jobs : 0,
        .arrays_taken = runtime->context.scheduler.arrays_moved,
        .fallbacks = runtime->context.scheduler.fallbacks,
    };
    if (engine_available(device))
        snprintf(now.device, sizeof now.device, "%s", vulkan_device(device)->name);
    else
        snprintf(now.no_device, sizeof now.no_device, "%s", runtime_no_device(runtime).detail);
    memcpy(info, &now, min_size(now.size, sizeof now));
    return true;
}

void argsortd_trim(struct argsortd *context)
{
    struct runtime *runtime = handle_runtime(context);
    if (runtime)
        pool_trim(runtime->context.pool, 0);
}

struct argsortd_token *argsortd_token_create(void)
{
    struct argsortd_token *token = calloc(1, sizeof *token);
    struct error error;
    if (!token && !error_out_of_memory(&error))
        result_fail(&error);
    return token;
}

void argsortd_token_cancel(struct argsortd_token *token)
{
    token->token.cancelled = true;
}

void argsortd_token_free(struct argsortd_token *token)
{
    free(token);
}
