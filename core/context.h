// What all jobs share: the memory pool, the threads and the engines. The daemon has one, as does
// each user of the library. Any number of threads may run jobs on it.
#ifndef CORE_CONTEXT_H
#define CORE_CONTEXT_H

#include "core/cpu/cpu.h"
#include "core/engine/scheduler.h"
#include "core/vulkan/vulkan.h"

struct context {
    struct pool *pool;
    struct thread_pool *threads;
    struct cpu_engine cpu;
    struct scheduler scheduler;
};

struct device_options {
    const char *name;     // a number or part of a name; NULL for the best
    bool allows_software; // which is slower than the CPU engine
    const char *cache_path;
    int64_t timeout; // how late a batch may be before the device counts as hung
    void (*report)(bool fault, const char *message);
    const struct family *family;      // of shapes for its kernels; NULL for its own
    const struct cancel_token *token; // which ends a start early; may be NULL
};

// With the CPU engine alone. It may not move, and is closed whether or not it opened.
bool context_open(struct context *context, size_t threads, size_t memory, struct error *error);

// Adds the Vulkan engine, or says why there can be none. Jobs may be running meanwhile.
bool context_open_device(struct context *context, const struct device_options *options,
                         struct error *error);

// No job may be open. The first leaves only the pool, whose private buffers may outlast the rest.
void context_stop(struct context *context);
void context_close(struct context *context);

// NULL if there is none.
static inline struct engine *context_device(const struct context *context)
{
    return context->scheduler.device;
}

#endif
