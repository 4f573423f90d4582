// Sorts the keys of one long segment without their indices, on all the cores.
#ifndef CORE_CPU_LONG_KEYS_H
#define CORE_CPU_LONG_KEYS_H

#include "core/base/threads.h"
#include "core/cpu/kernels/kernel_table.h"

// The keys are as wide as their words. Fails for want of memory, or if the sort is cancelled.
bool long_keys_sort(const struct cpu_kernels *kernels, struct thread_pool *threads,
                    const struct sort *sort, size_t segment);

#endif
