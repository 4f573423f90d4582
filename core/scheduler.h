// Sends each sort where it will end first, and to the CPU if the device fails it.
// Any number of threads may run jobs at once. A job has failed if its error is set.
#ifndef CORE_SCHEDULER_H
#define CORE_SCHEDULER_H

#include "core/cpu/cpu.h"
#include "core/job.h"

struct scheduler {
    struct cpu_engine cpu;
    struct vulkan_engine *vulkan; // may be NULL
    _Atomic int64_t cpu_backlog;  // the estimated work of the sorts that are on the CPU
    atomic_size_t fallbacks;
};

// Runs the job to its end, waiting for the device if need be.
bool scheduler_run(struct scheduler *scheduler, struct job *job);

// For threads that may not wait. Runs the job only if that takes a moment; false if it did not.
bool scheduler_run_if_brief(struct scheduler *scheduler, struct job *job);

// After scheduler_run_if_brief declined: hands the job to the device, if that is all it needs.
// `done` is called on the engine's thread; unless the job has `ended`, it then needs scheduler_run.
bool scheduler_submit(struct scheduler *scheduler, struct job *job,
                      void (*done)(struct job *job, bool ended));

// About how much memory a job of one column needs, beyond its keys and results.
size_t scheduler_scratch(const struct scheduler *scheduler, const struct job *job,
                         const struct rows *rows);

// One sort on behalf of a job. Its results may move.
bool scheduler_sort(struct scheduler *scheduler, struct job *job, struct sort *sort);

#endif
