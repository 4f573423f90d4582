// The indices of a long segment that is nearly in order: a few sorted runs, as joined files give,
// or one with stray keys, as a log with late rows does.
#ifndef CORE_CPU_MERGE_H
#define CORE_CPU_MERGE_H

#include "core/base/threads.h"
#include "core/cpu/kernels/kernel_table.h"

// `merged` says whether the segment was such. If not, its results may hold anything.
bool merge_segment(const struct cpu_kernels *kernels, struct thread_pool *threads,
                   const struct sort *sort, size_t number, bool *merged);

#endif
