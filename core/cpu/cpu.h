// The CPU engine. Any number of threads may sort at once.
#ifndef CORE_CPU_CPU_H
#define CORE_CPU_CPU_H

#include "core/sort.h"
#include "core/workers.h"

enum instructions { INSTRUCTIONS_PORTABLE, INSTRUCTIONS_AVX2, INSTRUCTIONS_AVX512 };

extern const char *const instruction_names[3];

struct cpu_engine {
    struct workers *workers;
    enum instructions instructions; // no more than cpu_best_instructions
};

enum instructions cpu_best_instructions(void);

// Sorts on this thread, helped by the workers. Fails only for want of scratch memory.
bool cpu_sort(const struct cpu_engine *engine, const struct sort *sort);

// About how much scratch such rows need.
size_t cpu_estimate_scratch(const struct cpu_engine *engine, const struct rows *rows,
                            unsigned key_size);

// What the sort would take, in nanoseconds: of one core's time, and from start to end when idle.
int64_t cpu_estimate_work(const struct sort *sort);
int64_t cpu_estimate_time(const struct cpu_engine *engine, const struct sort *sort);

#endif
