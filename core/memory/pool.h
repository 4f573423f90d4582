// Reusable buffers under a limit. Fresh memory costs more than sorting it does (page faults on the
// host, tens of milliseconds from Vulkan), so slabs are kept until they idle or room is needed.
// Any thread may call these functions. None waits for room: a request that does not fit fails.
#ifndef CORE_MEMORY_POOL_H
#define CORE_MEMORY_POOL_H

#include "core/memory/buffer.h"

struct pool;

struct pool_stats {
    size_t limit;
    size_t charged;  // in use
    size_t resident; // in use or idle
    uint64_t slabs_mapped;
};

// Buffers must be released before destruction.
struct pool *pool_create(size_t limit);
void pool_destroy(struct pool *pool);

// The capacity of a new buffer for `size` bytes.
size_t pool_capacity(size_t size);

// Gives one reference to a buffer that is not damaged, or NULL. Then errno is ENOMEM if the system
// refused the memory, and EAGAIN if the pool's limit did.
struct buffer *pool_take(struct pool *pool, enum slab_kind kind, size_t size);

// Takes a buffer that is charged only as far as pool_fill has been told. What lies beyond that may
// not be touched: the pool takes those pages back when it needs them.
struct buffer *pool_take_unfilled(struct pool *pool, enum slab_kind kind, size_t size);
bool pool_fill(struct pool *pool, struct buffer *buffer, size_t filled);

// Gives back the memory that has been idle for `age` nanoseconds.
void pool_trim(struct pool *pool, int64_t age);

// Counts the times that slabs were damaged. They are marked first.
void pool_note_loss(struct pool *pool);
size_t pool_losses(const struct pool *pool);

struct pool_stats pool_stats(struct pool *pool);
size_t pool_limit(const struct pool *pool);

#endif
