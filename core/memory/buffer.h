// Reference-counted memory: the pool's, a device's, or a caller's. Any thread may hold or release.
#ifndef CORE_MEMORY_BUFFER_H
#define CORE_MEMORY_BUFFER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The last two are exposed: their bytes can change at any moment, by a failing device or a caller.
// So whatever decides an address or a length is read from them once, or bounded where it is used.
enum slab_kind {
    SLAB_PRIVATE,    // which no device is ever given
    SLAB_DEVICE,     // only an entry in a budget, until an engine attaches device memory
    SLAB_IMPORTABLE, // which a device may be given, to save copying
    SLAB_SHARED,     // a caller's
};

struct buffer;
struct slab;

// Whoever attaches something to slabs. It outlives them.
struct keeper {
    void (*detach)(struct keeper *keeper, struct slab *slab);
};

// One allocation: a single large buffer, or many small ones.
struct slab {
    enum slab_kind kind;
    char *base; // NULL for a device's
    size_t size;
    void (*reclaim)(struct buffer *buffer); // called when nothing holds the buffer any more

    struct keeper *_Atomic keeper;
    void *_Atomic attachment; // the keeper's
    atomic_bool damaged;      // a device that could reach it has failed
    atomic_bool withheld;     // no device may be given it, as results are to stay there
    atomic_bool unbacked;     // a page of it could not be had, and another stands in
};

// It holds whatever its last user left in it.
struct buffer {
    struct slab *slab;
    size_t offset; // in the slab; a multiple of 4 KiB
    size_t capacity;
    atomic_size_t references;
    struct buffer *next; // for whoever took it from the pool
    size_t charge;       // what it counts for against the pool's limit
    bool is_fresh;       // the system has yet to give it pages
};

static inline struct buffer *buffer_hold(struct buffer *buffer)
{
    if (buffer)
        buffer->references++;
    return buffer;
}

static inline void buffer_release(struct buffer *buffer)
{
    if (buffer && --buffer->references == 0)
        buffer->slab->reclaim(buffer);
}

// Releases each of a list.
static inline void buffers_release(struct buffer *first)
{
    for (struct buffer *next; first; first = next) {
        next = first->next;
        buffer_release(first);
    }
}

static inline char *buffer_data(const struct buffer *buffer)
{
    return buffer->slab->base + buffer->offset;
}

static inline bool buffer_contains(const struct buffer *buffer, const void *data)
{
    return (uintptr_t)data - (uintptr_t)buffer_data(buffer) < buffer->capacity;
}

static inline bool buffer_is_exposed(const struct buffer *buffer)
{
    return buffer->slab->kind >= SLAB_IMPORTABLE;
}

// Before a slab is destroyed. It may take milliseconds.
static inline void slab_detach(struct slab *slab)
{
    struct keeper *keeper = slab->keeper;
    if (keeper)
        keeper->detach(keeper, slab);
}

#endif
