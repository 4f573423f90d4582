// The device's side of slabs: scratch, and imports of exposed memory. A heap outlives the
// devices that it is opened on, as the slabs do. Only the engine's thread calls these, unless
// stated. Another that has pinned the heap may take scratch and locate buffers.
#ifndef CORE_VULKAN_DEVICE_HEAP_H
#define CORE_VULKAN_DEVICE_HEAP_H

#include "core/vulkan/device/kernels.h"
#include "core/vulkan/device/memory.h"

#include <pthread.h>

struct heap {
    struct keeper keeper;
    struct vulkan_counters *counters;
    struct pool *host;
    struct pool *scratch; // the host's, if the device has no memory of its own
    size_t max_imported;  // bytes

    pthread_rwlock_t pins; // read while another thread plans, and written to close
    const struct kernels *kernels;
    pthread_rwlock_t life; // read across each call to the device, and written to change it
    const struct device *device;
    pthread_mutex_t lock; // for the rest
    struct memory *attached;
    bool lost;
};

// It may not move. It is destroyed whether or not it was created, once no slab has a keeper.
bool heap_create(struct heap *heap, const struct vulkan_options *options,
                 struct vulkan_counters *counters);
void heap_destroy(struct heap *heap);

// Closing frees every attachment, which the device must be done with.
void heap_open(struct heap *heap, const struct device *device, const struct kernels *kernels);
void heap_close(struct heap *heap);

// Keeps the heap open, unless it has had a loss since heap_losses gave that count. For any thread.
bool heap_pin(struct heap *heap, size_t losses);
void heap_unpin(struct heap *heap);

static inline size_t heap_losses(const struct heap *heap)
{
    return pool_losses(heap->host);
}

// Marks every imported slab as damaged.
void heap_note_loss(struct heap *heap);

static inline bool heap_owns_scratch(const struct heap *heap)
{
    return heap->scratch != heap->host;
}

// A buffer with device memory, or NULL.
struct buffer *heap_take_scratch(struct heap *heap, size_t size);

// For `size` bytes of a buffer that is exposed or NULL, if they are worth it. It tries once for
// each slab, and takes 15 ms for 64 MiB, so any thread but the engine's calls it. A slab that would
// pass the family's cap is left to be staged, and may be tried by a later job.
void heap_import(struct heap *heap, const struct buffer *exposed, size_t size);

// Whether the cap has room for a slab of this size. For any thread.
bool heap_could_import(const struct heap *heap, size_t size);

static inline struct location buffer_location(const struct buffer *buffer)
{
    return (struct location){buffer->slab->attachment, buffer->offset};
}

static inline struct location buffer_locate(const struct buffer *buffer, const void *data)
{
    return location_plus(buffer_location(buffer),
                         (size_t)((const char *)data - buffer_data(buffer)));
}

#endif
