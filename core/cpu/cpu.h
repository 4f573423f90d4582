// The CPU engine. It sorts on the thread that calls it, helped by the thread pool.
#ifndef CORE_CPU_CPU_H
#define CORE_CPU_CPU_H

#include "core/base/threads.h"
#include "core/engine/engine.h"

// A processor that has one of these has all that come before it.
enum instructions {
    INSTRUCTIONS_PORTABLE,
#if defined(__x86_64__)
    INSTRUCTIONS_AVX2,
    INSTRUCTIONS_AVX512,
#elif defined(__aarch64__)
    INSTRUCTIONS_NEON,
#endif
    INSTRUCTION_SETS,
};

extern const char *const instruction_names[INSTRUCTION_SETS];

struct cpu_engine {
    struct engine engine;
    struct thread_pool *threads;
    enum instructions instructions; // no more than the processor has
    _Atomic int64_t backlog;        // the effort of the sorts under way
    atomic_size_t merges;           // segments that were nearly in order, and so not sorted
};

// With the best instructions that the processor has. It needs no closing.
struct engine *cpu_open(struct cpu_engine *cpu, struct thread_pool *threads);
enum instructions cpu_best_instructions(void);

#endif
