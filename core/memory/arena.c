#include "core/memory/arena.h"

#include "core/base/numbers.h"

#define BLOCK (32 * KIB)

void *arena_alloc(struct arena *arena, size_t size)
{
    size = round_up(max_size(size, 1), _Alignof(max_align_t));
    if (size > arena->left) {
        size_t block = max_size(size, max_size(BLOCK, arena->allocated / 8));
        if (!(arena->next = account_alloc(arena->account, block)))
            return NULL;
        arena->left = block;
    }
    arena->allocated += size;
    arena->left -= size;
    arena->next += size;
    return arena->next - size;
}
