// Sorts one segment that is too long for a core's cache, on all the cores.
#ifndef CORE_CPU_LONG_INDICES_H
#define CORE_CPU_LONG_INDICES_H

#include "core/base/threads.h"
#include "core/cpu/kernels/kernel_table.h"

// Fails for want of memory, if the keys change, or if the sort is cancelled.
bool long_segment_sort(const struct cpu_kernels *kernels, struct thread_pool *threads,
                       const struct sort *sort, size_t segment);

// Writes the indices of a part in its order, and overwrites the part. The sort is that of its job.
bool long_part_sort(const struct cpu_kernels *kernels, struct thread_pool *threads,
                    const struct sort *sort, struct part part, uint32_t *sorted);

#endif
