// What order a take's positions have. Sorted data gives runs of neighbouring rows, which are copied
// whole, or a few streams of them, which stay in the cache.
#ifndef CORE_TAKE_ORDER_H
#define CORE_TAKE_ORDER_H

#include "core/take/gather.h"

struct existing_order {
    struct run_list runs; // none, unless they are long enough to pay
    bool stays_in_cache;
};

bool order_find(struct existing_order *order, const uint32_t *positions, size_t count,
                struct thread_pool *threads, struct arena *arena);

#endif
