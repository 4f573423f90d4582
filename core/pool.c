#include "core/pool.h"

#include "core/clock.h"
#include "core/machine.h"
#include "core/numbers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION ASAN_POISON_MEMORY_REGION
#endif

#define HUGE_PAGE (2 * MIB)
#define SMALLEST (4 * KIB)
#define LARGEST_SHARED (256 * KIB) // up to this, buffers share a huge page, and so a Vulkan import

enum {
    STEP_BITS = 4, // large capacities rise in sixteenths of a power of two
    STEPS = 1 << STEP_BITS,
    CLASSES = 64 * STEPS,
    SHELVES = 32,
    SHELF_CLASSES = 5,  // powers of two, from the smallest
    SHELF_SHARE = 1024, // a shelf holds at most this fraction of the limit
};

// Small buffers that a thread has returned, and takes again without the pool's lock, which a few
// hundred thousand requests a second would saturate. To the rest of the pool they are still in use.
struct shelf {
    pthread_mutex_t lock;
    size_t size;
    struct buffer *buffers[SHELF_CLASSES];
    char gap[64];
};

struct pool {
    size_t limit;
    char gap[64]; // that is read without the lock, and what follows is forever changing
    pthread_mutex_t lock;
    struct pool_backing backing;
    struct pool_stats stats;
    void (*retire)(void *, struct slab *);
    void *borrower;
    struct slab *available[CLASSES]; // slabs with a free buffer, the last used first
    struct shelf shelves[SHELVES];
};

static bool host_map(void *context, struct slab *slab)
{
    (void)context;
    size_t padded = slab->size + HUGE_PAGE;
    char *base = mmap(NULL, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return false;
    size_t head = -(uintptr_t)base % HUGE_PAGE;
    if (head)
        munmap(base, head);
    munmap(base + head + slab->size, HUGE_PAGE - head);
    slab->base = base + head;
    madvise(slab->base, slab->size, MADV_HUGEPAGE);
    return true;
}

static void host_unmap(void *context, struct slab *slab)
{
    (void)context;
    ASAN_UNPOISON_MEMORY_REGION(slab->base, slab->size);
    munmap(slab->base, slab->size);
}

struct pool *pool_create(size_t limit, const struct pool_backing *backing)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    pool->backing = backing ? *backing : (struct pool_backing){host_map, host_unmap, NULL};
    pool->limit = pool->stats.limit = limit;
    for (size_t i = 0; i < SHELVES; i++)
        pool->shelves[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pool_trim(pool, 0);
    free(pool);
}

size_t pool_capacity(size_t size)
{
    size_t power = (size_t)1 << bit_width(max_size(size, SMALLEST) - 1);
    return power <= LARGEST_SHARED ? power : round_up(size, max_size(power / 2 / STEPS, 64 * KIB));
}

static size_t class_of(size_t capacity)
{
    size_t exponent = bit_width(capacity | SMALLEST) - 1;
    return exponent * STEPS + ((capacity >> (exponent - STEP_BITS)) & (STEPS - 1));
}

static void link_slab(struct pool *pool, struct slab *slab)
{
    struct slab **head = &pool->available[class_of(slab->buffers[0].capacity)];
    slab->previous = NULL;
    slab->next = *head;
    if (*head)
        (*head)->previous = slab;
    *head = slab;
}

static void unlink_slab(struct pool *pool, struct slab *slab)
{
    if (slab->previous)
        slab->previous->next = slab->next;
    else
        pool->available[class_of(slab->buffers[0].capacity)] = slab->next;
    if (slab->next)
        slab->next->previous = slab->previous;
}

static void evict(struct pool *pool, struct slab *slab, struct slab **evicted)
{
    unlink_slab(pool, slab);
    pool->stats.resident -= slab->resident;
    slab->next = *evicted;
    *evicted = slab;
}

static struct slab *longest_idle(struct pool *pool)
{
    struct slab *oldest = NULL;
    for (size_t c = 0; c < CLASSES; c++)
        for (struct slab *slab = pool->available[c]; slab; slab = slab->next)
            if (!slab->taken && (!oldest || slab->idle_since < oldest->idle_since))
                oldest = slab;
    return oldest;
}

// Adds to both totals if they can bear it, evicting idle slabs as needed.
static bool admit(struct pool *pool, size_t charge, size_t resident, struct slab **evicted)
{
    struct pool_stats *stats = &pool->stats;
    if (stats->charged + charge > pool->limit)
        return false;
    while (stats->resident + resident > pool->limit) {
        struct slab *slab = longest_idle(pool);
        if (!slab)
            return false;
        evict(pool, slab, evicted);
    }
    stats->charged += charge;
    stats->resident += resident;
    return true;
}

// Unmapping is slow, so it waits until the lock is released.
static void unlock_and_release(struct pool *pool, struct slab *evicted)
{
    pthread_mutex_unlock(&pool->lock);
    for (struct slab *next; evicted; evicted = next) {
        next = evicted->next;
        if (evicted->lent && pool->retire)
            pool->retire(pool->borrower, evicted);
        else
            pool_unmap(pool, evicted);
    }
}

static struct slab *map_slab(struct pool *pool, size_t capacity)
{
    size_t count = capacity <= LARGEST_SHARED ? HUGE_PAGE / capacity : 1;
    struct slab *slab = calloc(1, sizeof *slab + count * sizeof(struct buffer));
    if (!slab)
        return NULL;
    slab->size = count * capacity;
    if (!pool->backing.map(pool->backing.context, slab)) {
        free(slab);
        return NULL;
    }
    for (size_t i = count; i-- > 0;) {
        slab->buffers[i] = (struct buffer){slab, i * capacity, capacity, .next = slab->free};
        slab->free = &slab->buffers[i];
    }
    return slab;
}

void pool_unmap(struct pool *pool, struct slab *slab)
{
    pool->backing.unmap(pool->backing.context, slab);
    free(slab);
}

// A large buffer may be up to twice the size asked for, while the waste is a trifle to the limit.
static struct slab *find_slab(struct pool *pool, size_t capacity)
{
    size_t first = class_of(capacity);
    bool stretch = capacity > LARGEST_SHARED && capacity <= pool->limit / 128;
    for (size_t c = first; c <= first + (stretch ? STEPS : 0); c++)
        if (pool->available[c])
            return pool->available[c];
    return NULL;
}

static struct buffer *pop_buffer(struct pool *pool, struct slab *slab)
{
    struct buffer *buffer = slab->free;
    slab->free = buffer->next;
    slab->taken++;
    if (!slab->free)
        unlink_slab(pool, slab);
    *buffer = (struct buffer){slab, buffer->offset, .capacity = buffer->capacity};
    return buffer;
}

static void push_buffer(struct pool *pool, struct buffer *buffer)
{
    struct slab *slab = buffer->slab;
    pool->stats.charged -= buffer->charge;
    if (!slab->free)
        link_slab(pool, slab);
    buffer->next = slab->free;
    slab->free = buffer;
    if (--slab->taken == 0)
        slab->idle_since = clock_now();
}

static bool fill(struct pool *pool, struct buffer *buffer, size_t filled, struct slab **evicted)
{
    struct slab *slab = buffer->slab;
    size_t touched = min_size(round_up(max_size(filled, 1), HUGE_PAGE), slab->size);
    size_t resident = max_size(slab->resident, touched);
    size_t charge = min_size(resident, buffer->capacity);
    if (!admit(pool, charge - buffer->charge, resident - slab->resident, evicted))
        return false;
    buffer->charge = charge;
    slab->resident = resident;
    return true;
}

static struct buffer *take_from_slab(struct pool *pool, size_t capacity, size_t filled)
{
    pthread_mutex_lock(&pool->lock);
    struct slab *slab = find_slab(pool, capacity);
    if (!slab) {
        bool hopeless = pool->stats.charged + min_size(filled, capacity) > pool->limit;
        pthread_mutex_unlock(&pool->lock);
        slab = hopeless ? NULL : map_slab(pool, capacity);
        if (!slab)
            return NULL;
        pthread_mutex_lock(&pool->lock);
        pool->stats.slabs_mapped++;
        link_slab(pool, slab);
    }

    struct slab *evicted = NULL;
    struct buffer *buffer = pop_buffer(pool, slab);
    if (!fill(pool, buffer, min_size(filled, buffer->capacity), &evicted)) {
        push_buffer(pool, buffer);
        buffer = NULL;
        if (!slab->resident)
            evict(pool, slab, &evicted);
    }
    unlock_and_release(pool, evicted);
    return buffer;
}

// Locks this thread's shelf and returns its list for `capacity`, or NULL if that is not shelved.
static struct buffer **open_shelf(struct pool *pool, size_t capacity, struct shelf **shelf)
{
    size_t kind = bit_width(capacity / SMALLEST) - 1;
    if (kind >= SHELF_CLASSES)
        return NULL;
    *shelf = &pool->shelves[thread_number() % SHELVES];
    pthread_mutex_lock(&(*shelf)->lock);
    return &(*shelf)->buffers[kind];
}

static struct buffer *take_from_shelf(struct pool *pool, size_t capacity)
{
    struct shelf *shelf;
    struct buffer **list = open_shelf(pool, capacity, &shelf);
    if (!list)
        return NULL;
    struct buffer *buffer = *list;
    if (buffer) {
        *list = buffer->next;
        shelf->size -= capacity;
    }
    pthread_mutex_unlock(&shelf->lock);
    return buffer;
}

static bool put_on_shelf(struct pool *pool, struct buffer *buffer)
{
    struct shelf *shelf;
    struct buffer **list = open_shelf(pool, buffer->capacity, &shelf);
    if (!list)
        return false;
    bool fits = shelf->size + buffer->capacity <= min_size(pool->limit / SHELF_SHARE, MIB);
    if (fits) {
        buffer->next = *list;
        *list = buffer;
        shelf->size += buffer->capacity;
    }
    pthread_mutex_unlock(&shelf->lock);
    return fits;
}

// True if they held anything.
static bool clear_shelves(struct pool *pool)
{
    bool held = false;
    for (struct shelf *shelf = pool->shelves; shelf < pool->shelves + SHELVES; shelf++) {
        pthread_mutex_lock(&shelf->lock);
        held |= shelf->size > 0;
        for (size_t kind = 0; shelf->size && kind < SHELF_CLASSES; kind++) {
            pthread_mutex_lock(&pool->lock);
            for (struct buffer *buffer; (buffer = shelf->buffers[kind]);) {
                shelf->buffers[kind] = buffer->next;
                shelf->size -= buffer->capacity;
                push_buffer(pool, buffer);
            }
            pthread_mutex_unlock(&pool->lock);
        }
        pthread_mutex_unlock(&shelf->lock);
    }
    return held;
}

// AddressSanitizer cannot otherwise see an overrun within a slab.
static void mark_usable(const struct buffer *buffer, size_t size)
{
    if (!buffer->slab->base)
        return;
    ASAN_POISON_MEMORY_REGION(buffer_data(buffer), buffer->capacity);
    ASAN_UNPOISON_MEMORY_REGION(buffer_data(buffer), size);
}

static struct buffer *take(struct pool *pool, size_t size, size_t filled)
{
    if (size > pool->limit)
        return NULL;
    size_t capacity = pool_capacity(size);
    struct buffer *buffer = take_from_shelf(pool, capacity);
    if (!buffer)
        buffer = take_from_slab(pool, capacity, filled);
    if (!buffer && clear_shelves(pool))
        buffer = take_from_slab(pool, capacity, filled);
    if (buffer)
        mark_usable(buffer, size);
    return buffer;
}

struct buffer *pool_take(struct pool *pool, size_t size)
{
    return take(pool, size, SIZE_MAX);
}

struct buffer *pool_take_unfilled(struct pool *pool, size_t size)
{
    return take(pool, size, 0);
}

static bool try_fill(struct pool *pool, struct buffer *buffer, size_t filled)
{
    struct slab *evicted = NULL;
    pthread_mutex_lock(&pool->lock);
    bool fits = fill(pool, buffer, filled, &evicted);
    unlock_and_release(pool, evicted);
    return fits;
}

bool pool_fill(struct pool *pool, struct buffer *buffer, size_t filled)
{
    return buffer->charge == buffer->capacity || try_fill(pool, buffer, filled) ||
           (clear_shelves(pool) && try_fill(pool, buffer, filled));
}

void pool_return(struct pool *pool, struct buffer *buffer)
{
    if (atomic_exchange(&buffer->pinned, false))
        return;
    mark_usable(buffer, 0);
    if (put_on_shelf(pool, buffer))
        return;
    pthread_mutex_lock(&pool->lock);
    push_buffer(pool, buffer);
    pthread_mutex_unlock(&pool->lock);
}

void pool_trim(struct pool *pool, int64_t age)
{
    struct slab *evicted = NULL;
    clear_shelves(pool);
    pthread_mutex_lock(&pool->lock);
    int64_t cutoff = clock_now() - age;
    for (size_t c = 0; c < CLASSES; c++) {
        for (struct slab *slab = pool->available[c], *next; slab; slab = next) {
            next = slab->next;
            if (!slab->taken && slab->idle_since <= cutoff)
                evict(pool, slab, &evicted);
        }
    }
    unlock_and_release(pool, evicted);
}

void pool_set_borrower(struct pool *pool, void (*retire)(void *, struct slab *), void *context)
{
    pool->retire = retire;
    pool->borrower = context;
}

struct pool_stats pool_stats(struct pool *pool)
{
    clear_shelves(pool);
    pthread_mutex_lock(&pool->lock);
    struct pool_stats stats = pool->stats;
    pthread_mutex_unlock(&pool->lock);
    return stats;
}

size_t pool_limit(const struct pool *pool)
{
    return pool->limit;
}
