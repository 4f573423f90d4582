// Where a sample sort cuts a long segment into buckets.
#ifndef CORE_CPU_PIVOTS_H
#define CORE_CPU_PIVOTS_H

#include "core/cpu/kernels/kernel_table.h"

struct pivots {
    size_t buckets;
    void *words; // the greatest that each bucket but the last may hold; freed through the account
    struct split split; // that gives the same buckets more quickly, if it has any
};

// A lone thread's segment may be left as one bucket. Fails for want of memory.
bool pivots_choose(struct pivots *pivots, const struct cpu_kernels *kernels,
                   const struct sort *sort, size_t segment, size_t threads);

// The words that a bucket may hold.
struct range pivots_bounds(const struct pivots *pivots, unsigned word_size, size_t bucket);

#endif
