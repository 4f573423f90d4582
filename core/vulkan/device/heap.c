#include "core/vulkan/device/heap.h"

#include "core/base/tuning.h"

#include <errno.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE // before glibc 2.35
#define MADV_POPULATE_WRITE 23
#endif

static void detach_locked(struct heap *heap, struct memory *memory)
{
    *memory->link = memory->next;
    if (memory->next)
        memory->next->link = memory->link;
    memory->slab->attachment = NULL;
    if (memory->slab->kind == SLAB_DEVICE)
        heap->counters->device_bytes -= memory->slab->size;
    else
        heap->counters->imported_bytes -= memory->slab->size;
}

static void detach(struct keeper *keeper, struct slab *slab)
{
    struct heap *heap = (struct heap *)keeper;
    pthread_rwlock_rdlock(&heap->life);
    pthread_mutex_lock(&heap->lock);
    struct memory *memory = slab->attachment;
    if (memory)
        detach_locked(heap, memory);
    pthread_mutex_unlock(&heap->lock);
    memory_free(heap->device, memory);
    pthread_rwlock_unlock(&heap->life);
}

static void attach(struct heap *heap, struct slab *slab, struct memory *memory)
{
    if (!memory)
        return;
    pthread_mutex_lock(&heap->lock);
    if (slab->attachment) { // another thread, with another of its buffers, came first
        pthread_mutex_unlock(&heap->lock);
        memory_free(heap->device, memory);
        return;
    }
    memory->slab = slab;
    memory->link = &heap->attached;
    memory->next = heap->attached;
    if (memory->next)
        memory->next->link = &memory->next;
    heap->attached = memory;
    slab->attachment = memory;
    if (slab->kind == SLAB_DEVICE)
        heap->counters->device_bytes += slab->size;
    else if (heap->lost)
        slab->damaged = true;
    pthread_mutex_unlock(&heap->lock);
    heap->counters->allocations++;
}

bool heap_create(struct heap *heap, const struct vulkan_options *options,
                 struct vulkan_counters *counters)
{
    enum device_type type = options->device.type;
    bool has_own = type != DEVICE_INTEGRATED && type != DEVICE_SOFTWARE;
    size_t max_imported = options->device.family->max_imported;
    *heap = (struct heap){
        .keeper = {detach},
        .counters = counters,
        .scratch = has_own ? pool_create(options->device.memory / 8 * 7) : options->pool,
        .host = options->pool,
        .max_imported = max_imported ? max_imported : SIZE_MAX,
        .pins = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .life = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return heap->scratch != NULL;
}

void heap_destroy(struct heap *heap)
{
    if (heap_owns_scratch(heap))
        pool_destroy(heap->scratch);
    pool_trim(heap->host, 0);
}

void heap_open(struct heap *heap, const struct device *device, const struct kernels *kernels)
{
    heap->kernels = kernels;
    pthread_rwlock_wrlock(&heap->life);
    heap->device = device;
    heap->lost = false;
    pthread_rwlock_unlock(&heap->life);
}

void heap_close(struct heap *heap)
{
    pthread_rwlock_wrlock(&heap->pins);
    pthread_rwlock_wrlock(&heap->life);
    for (struct memory *memory; (memory = heap->attached);) {
        detach_locked(heap, memory);
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): detaching moved `attached` on
        memory_free(heap->device, memory);
    }
    heap->device = NULL;
    pthread_rwlock_unlock(&heap->life);
    pthread_rwlock_unlock(&heap->pins);
}

bool heap_pin(struct heap *heap, size_t losses)
{
    pthread_rwlock_rdlock(&heap->pins);
    if (heap_losses(heap) == losses)
        return true;
    heap_unpin(heap);
    return false;
}

void heap_unpin(struct heap *heap)
{
    pthread_rwlock_unlock(&heap->pins);
}

void heap_note_loss(struct heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    heap->lost = true;
    for (const struct memory *memory = heap->attached; memory; memory = memory->next)
        memory->slab->damaged = memory->slab->kind != SLAB_DEVICE;
    pthread_mutex_unlock(&heap->lock);
    pool_note_loss(heap->host);
}

struct buffer *heap_take_scratch(struct heap *heap, size_t size)
{
    struct buffer *buffer = pool_take(heap->scratch, SLAB_DEVICE, size);
    if (!buffer)
        return NULL;
    struct slab *slab = buffer->slab;
    slab->keeper = &heap->keeper;
    if (!slab->attachment)
        attach(heap, slab, memory_allocate(heap->device, MEMORY_DEVICE, slab->size));
    if (slab->attachment)
        return buffer;
    buffer_release(buffer);
    return NULL;
}

bool heap_could_import(const struct heap *heap, size_t size)
{
    return heap->counters->imported_bytes + size <= heap->max_imported;
}

// Counts the bytes as imported, if there is room for them.
static bool reserve_import(struct heap *heap, size_t size)
{
    size_t imported = heap->counters->imported_bytes;
    while (imported + size <= heap->max_imported)
        if (atomic_compare_exchange_weak(&heap->counters->imported_bytes, &imported,
                                         imported + size))
            return true;
    return false;
}

// A software device's threads block SIGBUS, and so would die of a page that cannot be had.
static bool has_pages(const struct slab *slab)
{
    return slab->kind != SLAB_SHARED || madvise(slab->base, slab->size, MADV_POPULATE_WRITE) == 0 ||
           errno == EINVAL; // before Linux 5.14
}

void heap_import(struct heap *heap, const struct buffer *exposed, size_t size)
{
    struct slab *slab = exposed ? exposed->slab : NULL;
    struct keeper *none = NULL;
    struct memory *memory = NULL;
    if (!slab || slab->keeper || slab->withheld ||
        (slab->kind == SLAB_SHARED && size <= TUNE_STAGED_MAX) || !reserve_import(heap, slab->size))
        return;
    pthread_rwlock_rdlock(&heap->life);
    if (heap->device && atomic_compare_exchange_strong(&slab->keeper, &none, &heap->keeper) &&
        has_pages(slab))
        memory = memory_import(heap->device, slab->base, slab->size);
    if (memory)
        attach(heap, slab, memory);
    else
        heap->counters->imported_bytes -= slab->size;
    pthread_rwlock_unlock(&heap->life);
}
