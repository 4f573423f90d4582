// Reusable buffers under a limit. Fresh memory costs more than sorting it does (page faults on the
// host, tens of milliseconds from Vulkan), so slabs are kept until they idle or room is needed.
// Any thread may call these functions. None waits for room: a request that does not fit fails.
#ifndef CORE_POOL_H
#define CORE_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pool;

// Buffers hold whatever their last user left in them.
struct buffer {
    struct slab *slab;
    size_t offset; // in the slab; a multiple of 4 KiB
    size_t capacity;
    size_t charge;       // what it counts for against the limit
    struct buffer *next; // the holder's to use
    _Atomic bool pinned;
    struct buffer *next_pinned; // the pinner's
};

// One allocation from the backing: a single large buffer, or many small ones.
struct slab {
    char *base; // NULL if the host cannot reach it
    size_t size;
    void *attachment; // the Vulkan engine's view of it
    bool lent;        // set by a holder: the slab goes to the borrower to be destroyed
    struct slab *next;

    // The rest is the pool's own.
    struct slab *previous;
    struct buffer *free;
    size_t resident;
    size_t taken;
    int64_t idle_since;
    struct buffer buffers[];
};

struct pool_backing {
    bool (*map)(void *context, struct slab *slab); // provides slab->size bytes
    void (*unmap)(void *context, struct slab *slab);
    void *context;
};

struct pool_stats {
    size_t limit;
    size_t charged;  // in use, or reserved for jobs that are arriving
    size_t resident; // in use or idle
    uint64_t slabs_mapped;
};

// With no backing, slabs are anonymous host memory. Buffers must be returned before destruction.
struct pool *pool_create(size_t limit, const struct pool_backing *backing);
void pool_destroy(struct pool *pool);

// The capacity of a new buffer for `size` bytes.
size_t pool_capacity(size_t size);

struct buffer *pool_take(struct pool *pool, size_t size);
void pool_return(struct pool *pool, struct buffer *buffer);

// Gives the buffer a second holder, so that it takes two returns to free it.
static inline void pool_pin(struct buffer *buffer)
{
    buffer->pinned = true;
}

// Takes a buffer whose untouched pages are not yet charged. pool_fill must precede writing to them.
struct buffer *pool_take_unfilled(struct pool *pool, size_t size);
bool pool_fill(struct pool *pool, struct buffer *buffer, size_t filled);

// Releases the slabs that have been idle for `age` nanoseconds.
void pool_trim(struct pool *pool, int64_t age);

// Names who is handed lent slabs that the pool is done with, to call pool_unmap in its own time.
// Not while other threads use the pool.
void pool_set_borrower(struct pool *pool, void (*retire)(void *, struct slab *), void *context);
void pool_unmap(struct pool *pool, struct slab *slab);

struct pool_stats pool_stats(struct pool *pool);
size_t pool_limit(const struct pool *pool);

static inline char *buffer_data(const struct buffer *buffer)
{
    return buffer->slab->base + buffer->offset;
}

#endif
