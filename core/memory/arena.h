// Many small allocations that last as long as their job, and share its account's blocks.
#ifndef CORE_MEMORY_ARENA_H
#define CORE_MEMORY_ARENA_H

#include "core/memory/account.h"

// It starts zeroed but for its account.
struct arena {
    struct account *account;
    char *next;
    size_t left, allocated;
};

// Aligned for any type, and not zeroed; or NULL with the account's error set.
void *arena_alloc(struct arena *arena, size_t size);

#endif
