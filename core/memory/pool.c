#include "core/memory/pool.h"

#include "core/base/clock.h"
#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/memory/pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION ASAN_POISON_MEMORY_REGION
#endif

#define SMALLEST (4 * KIB)
#define LARGEST_PACKED (256 * KIB) // up to this, buffers share a slab

enum {
    STEP_BITS = 4, // large capacities rise in sixteenths of a power of two
    STEPS = 1 << STEP_BITS,
    CLASSES = 64 * STEPS,
    LISTS = SLAB_SHARED * CLASSES,
    THREAD_CACHES = 32,
    THREAD_CACHE_CLASSES = 5,     // powers of two, from the smallest
    THREAD_CACHE_FRACTION = 1024, // a thread cache holds at most this fraction of the limit
};

struct pooled_slab {
    struct slab slab;
    struct pool *pool;
    struct pooled_slab *next, **link; // `link` is NULL while it is in no list
    struct buffer *free;
    size_t resident;
    size_t taken;
    int64_t idle_since;
    struct buffer buffers[];
};

// Small buffers that a thread has released, and takes again without the pool's lock, which a few
// hundred thousand requests a second would saturate. To the rest of the pool they are still in use.
struct thread_cache {
    pthread_mutex_t lock;
    size_t size;
    struct buffer *buffers[THREAD_CACHE_CLASSES];
    char gap[64];
};

struct pool {
    size_t limit;
    atomic_size_t losses;
    char gap[64]; // those are read without the lock, and what follows is forever changing
    pthread_mutex_t lock;
    struct pool_stats stats;
    struct pooled_slab *available[LISTS]; // slabs with a free buffer, the last used first
    struct pooled_slab *unfilled;         // taken slabs with more pages than they are charged for
    struct thread_cache thread_caches[THREAD_CACHES];
};

static void reclaim(struct buffer *buffer);

static struct pooled_slab *slab_of(const struct buffer *buffer)
{
    return (struct pooled_slab *)buffer->slab;
}

// `size` is a whole number of the system's pages.
static char *map_huge_pages(size_t size)
{
    size_t padded = size + HUGE_PAGE;
    char *base = mmap(NULL, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    size_t head = -(uintptr_t)base % HUGE_PAGE;
    if (head)
        munmap(base, head);
    munmap(base + head + size, HUGE_PAGE - head);
    // Over pages of 64 KiB a huge one has 512 MiB, and one byte would take far more than is
    // charged.
    madvise(base + head, size, getpagesize() == 4 * KIB ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return base + head;
}

static struct pooled_slab *create_slab(struct pool *pool, enum slab_kind kind, size_t capacity)
{
    // Under a small limit, a huge page for each size would crowd out the job that they serve.
    size_t packed_size = round_up(min_size(HUGE_PAGE, pool->limit / 128), (size_t)getpagesize());
    size_t count = capacity <= LARGEST_PACKED ? divide_up(packed_size, capacity) : 1;
    struct pooled_slab *slab = calloc(1, sizeof *slab + count * sizeof(struct buffer));
    if (!slab)
        return NULL;
    slab->pool = pool;
    slab->slab = (struct slab){kind, .size = count * capacity, .reclaim = reclaim};
    if (kind != SLAB_DEVICE && !(slab->slab.base = map_huge_pages(slab->slab.size))) {
        free(slab);
        return NULL;
    }
    for (size_t i = count; i-- > 0;) {
        slab->buffers[i] = (struct buffer){&slab->slab, i * capacity, capacity, .next = slab->free};
        slab->free = &slab->buffers[i];
    }
    return slab;
}

static void destroy_slab(struct pooled_slab *slab)
{
    slab_detach(&slab->slab);
    if (slab->slab.base) {
        ASAN_UNPOISON_MEMORY_REGION(slab->slab.base, slab->slab.size);
        munmap(slab->slab.base, slab->slab.size);
    }
    free(slab);
}

struct pool *pool_create(size_t limit)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    pool->limit = pool->stats.limit = limit;
    for (size_t i = 0; i < THREAD_CACHES; i++)
        pool->thread_caches[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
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
    return power <= LARGEST_PACKED ? power : round_up(size, max_size(power / 2 / STEPS, 64 * KIB));
}

static struct pooled_slab **list_for(struct pool *pool, enum slab_kind kind, size_t capacity)
{
    size_t exponent = bit_width(capacity | SMALLEST) - 1;
    size_t step = (capacity >> (exponent - STEP_BITS)) & (STEPS - 1);
    return &pool->available[(size_t)kind * CLASSES + exponent * STEPS + step];
}

static void unlink_slab(struct pooled_slab *slab)
{
    if (!slab->link)
        return;
    *slab->link = slab->next;
    if (slab->next)
        slab->next->link = slab->link;
    slab->link = NULL;
}

static void move_slab(struct pooled_slab *slab, struct pooled_slab **list)
{
    unlink_slab(slab);
    slab->link = list;
    slab->next = *list;
    if (*list)
        (*list)->link = &slab->next;
    *list = slab;
}

static void evict(struct pool *pool, struct pooled_slab *slab, struct pooled_slab **evicted)
{
    unlink_slab(slab);
    pool->stats.resident -= slab->resident;
    slab->next = *evicted;
    *evicted = slab;
}

// The lock stays held, so that the holder cannot fill these pages meanwhile.
static void drop_unfilled_pages(struct pool *pool, struct pooled_slab *slab)
{
    size_t charge = slab->buffers[0].charge;
    madvise(slab->slab.base + charge, slab->resident - charge, MADV_DONTNEED);
    pool->stats.resident -= slab->resident - charge;
    slab->resident = charge;
    unlink_slab(slab);
}

static struct pooled_slab *longest_idle(struct pool *pool)
{
    struct pooled_slab *oldest = NULL;
    for (size_t list = 0; list < LISTS; list++)
        for (struct pooled_slab *slab = pool->available[list]; slab; slab = slab->next)
            if (!slab->taken && (!oldest || slab->idle_since < oldest->idle_since))
                oldest = slab;
    return oldest;
}

// Adds to both totals if they can bear it, giving idle memory back as needed.
static bool admit(struct pool *pool, size_t charge, size_t resident, struct pooled_slab **evicted)
{
    struct pool_stats *stats = &pool->stats;
    if (stats->charged + charge > pool->limit)
        return false;
    while (stats->resident + resident > pool->limit) {
        struct pooled_slab *slab = longest_idle(pool);
        if (slab)
            evict(pool, slab, evicted);
        else if (pool->unfilled)
            drop_unfilled_pages(pool, pool->unfilled);
        else
            return false;
    }
    stats->charged += charge;
    stats->resident += resident;
    return true;
}

// Unmapping is slow, so it waits until the lock is released.
static void unlock_and_destroy(struct pool *pool, struct pooled_slab *evicted)
{
    pthread_mutex_unlock(&pool->lock);
    for (struct pooled_slab *next; evicted; evicted = next) {
        next = evicted->next;
        destroy_slab(evicted);
    }
}

// A large buffer may be up to twice the size asked for, while the waste is a trifle to the limit.
static struct pooled_slab *find_slab(struct pool *pool, enum slab_kind kind, size_t capacity)
{
    struct pooled_slab **lists = list_for(pool, kind, capacity);
    bool lax = capacity > LARGEST_PACKED && capacity <= pool->limit / 128;
    for (size_t i = 0; i <= (lax ? STEPS : 0); i++)
        for (struct pooled_slab *slab = lists[i]; slab; slab = slab->next)
            if (!slab->slab.damaged)
                return slab;
    return NULL;
}

static struct buffer *pop_buffer(struct pooled_slab *slab)
{
    struct buffer *buffer = slab->free;
    slab->free = buffer->next;
    slab->taken++;
    if (!slab->free)
        unlink_slab(slab);
    buffer->charge = 0;
    buffer->is_fresh = !slab->resident;
    return buffer;
}

static void push_buffer(struct pool *pool, struct buffer *buffer)
{
    struct pooled_slab *slab = slab_of(buffer);
    pool->stats.charged -= buffer->charge;
    if (!slab->free)
        move_slab(slab, list_for(pool, slab->slab.kind, buffer->capacity));
    buffer->next = slab->free;
    slab->free = buffer;
    if (--slab->taken == 0)
        slab->idle_since = clock_now();
}

static bool fill(struct pool *pool, struct buffer *buffer, size_t filled,
                 struct pooled_slab **evicted)
{
    struct pooled_slab *slab = slab_of(buffer);
    size_t touched = min_size(round_up(max_size(filled, 1), HUGE_PAGE), slab->slab.size);
    size_t resident = max_size(slab->resident, touched);
    size_t charge = min_size(touched, buffer->capacity);
    if (!admit(pool, charge - buffer->charge, resident - slab->resident, evicted))
        return false;
    buffer->charge = charge;
    slab->resident = resident;
    if (touched < resident) {
        slab->idle_since = clock_now();
        move_slab(slab, &pool->unfilled);
    } else if (!slab->free) {
        unlink_slab(slab);
    }
    return true;
}

// Idle slabs count against the system's limits too.
static struct pooled_slab *insist_on_slab(struct pool *pool, enum slab_kind kind, size_t capacity)
{
    struct pooled_slab *slab = create_slab(pool, kind, capacity);
    if (slab)
        return slab;
    pool_trim(pool, 0);
    return create_slab(pool, kind, capacity);
}

static struct buffer *take_from_slab(struct pool *pool, enum slab_kind kind, size_t capacity,
                                     size_t filled, bool *system_refused)
{
    pthread_mutex_lock(&pool->lock);
    struct pooled_slab *slab = find_slab(pool, kind, capacity);
    if (!slab) {
        bool hopeless = pool->stats.charged + min_size(filled, capacity) > pool->limit;
        pthread_mutex_unlock(&pool->lock);
        slab = hopeless ? NULL : insist_on_slab(pool, kind, capacity);
        *system_refused = !hopeless && !slab;
        if (!slab)
            return NULL;
        pthread_mutex_lock(&pool->lock);
        pool->stats.slabs_mapped++;
        move_slab(slab, list_for(pool, kind, capacity));
    }

    struct pooled_slab *evicted = NULL;
    struct buffer *buffer = pop_buffer(slab);
    if (!fill(pool, buffer, min_size(filled, buffer->capacity), &evicted)) {
        push_buffer(pool, buffer);
        buffer = NULL;
        if (!slab->resident)
            evict(pool, slab, &evicted);
    }
    unlock_and_destroy(pool, evicted);
    return buffer;
}

// Locks this thread's thread cache and returns its list for `capacity`, or NULL if that is not
// cached.
static struct buffer **open_thread_cache(struct pool *pool, size_t capacity,
                                         struct thread_cache **thread_cache)
{
    size_t index = bit_width(capacity / SMALLEST) - 1;
    if (index >= THREAD_CACHE_CLASSES)
        return NULL;
    *thread_cache = &pool->thread_caches[thread_number() % THREAD_CACHES];
    pthread_mutex_lock(&(*thread_cache)->lock);
    return &(*thread_cache)->buffers[index];
}

static struct buffer *take_from_thread_cache(struct pool *pool, size_t capacity)
{
    struct thread_cache *thread_cache;
    struct buffer **list = open_thread_cache(pool, capacity, &thread_cache);
    if (!list)
        return NULL;
    struct buffer *buffer = *list;
    if (buffer) {
        *list = buffer->next;
        thread_cache->size -= capacity;
    }
    pthread_mutex_unlock(&thread_cache->lock);
    return buffer;
}

static bool put_on_thread_cache(struct pool *pool, struct buffer *buffer)
{
    struct thread_cache *thread_cache;
    struct buffer **list = open_thread_cache(pool, buffer->capacity, &thread_cache);
    if (!list)
        return false;
    bool fits =
        thread_cache->size + buffer->capacity <= min_size(pool->limit / THREAD_CACHE_FRACTION, MIB);
    if (fits) {
        buffer->next = *list;
        *list = buffer;
        thread_cache->size += buffer->capacity;
    }
    pthread_mutex_unlock(&thread_cache->lock);
    return fits;
}

// True if they held anything.
static bool clear_thread_caches(struct pool *pool)
{
    bool held = false;
    for (struct thread_cache *thread_cache = pool->thread_caches;
         thread_cache < pool->thread_caches + THREAD_CACHES; thread_cache++) {
        pthread_mutex_lock(&thread_cache->lock);
        held |= thread_cache->size > 0;
        for (size_t index = 0; thread_cache->size && index < THREAD_CACHE_CLASSES; index++) {
            pthread_mutex_lock(&pool->lock);
            for (struct buffer *buffer; (buffer = thread_cache->buffers[index]);) {
                thread_cache->buffers[index] = buffer->next;
                thread_cache->size -= buffer->capacity;
                push_buffer(pool, buffer);
            }
            pthread_mutex_unlock(&pool->lock);
        }
        pthread_mutex_unlock(&thread_cache->lock);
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

static struct buffer *take(struct pool *pool, enum slab_kind kind, size_t size, size_t filled)
{
    errno = EAGAIN;
    if (size > pool->limit)
        return NULL;
    bool system_refused = false;
    size_t capacity = pool_capacity(size);
    struct buffer *buffer = kind == SLAB_PRIVATE ? take_from_thread_cache(pool, capacity) : NULL;
    if (!buffer)
        buffer = take_from_slab(pool, kind, capacity, filled, &system_refused);
    if (!buffer && clear_thread_caches(pool))
        buffer = take_from_slab(pool, kind, capacity, filled, &system_refused);
    if (!buffer) {
        errno = system_refused ? ENOMEM : EAGAIN;
        return NULL;
    }
    atomic_init(&buffer->references, 1);
    mark_usable(buffer, size);
    return buffer;
}

struct buffer *pool_take(struct pool *pool, enum slab_kind kind, size_t size)
{
    return take(pool, kind, size, SIZE_MAX);
}

struct buffer *pool_take_unfilled(struct pool *pool, enum slab_kind kind, size_t size)
{
    return take(pool, kind, size, 0);
}

static bool try_fill(struct pool *pool, struct buffer *buffer, size_t filled)
{
    struct pooled_slab *evicted = NULL;
    pthread_mutex_lock(&pool->lock);
    bool fits = fill(pool, buffer, filled, &evicted);
    unlock_and_destroy(pool, evicted);
    return fits;
}

bool pool_fill(struct pool *pool, struct buffer *buffer, size_t filled)
{
    return min_size(filled, buffer->capacity) <= buffer->charge || try_fill(pool, buffer, filled) ||
           (clear_thread_caches(pool) && try_fill(pool, buffer, filled));
}

static void reclaim(struct buffer *buffer)
{
    struct pool *pool = slab_of(buffer)->pool;
    mark_usable(buffer, 0);
    if (buffer->slab->kind == SLAB_PRIVATE && put_on_thread_cache(pool, buffer))
        return;
    pthread_mutex_lock(&pool->lock);
    push_buffer(pool, buffer);
    pthread_mutex_unlock(&pool->lock);
}

void pool_trim(struct pool *pool, int64_t age)
{
    struct pooled_slab *evicted = NULL;
    clear_thread_caches(pool);
    pthread_mutex_lock(&pool->lock);
    int64_t cutoff = clock_now() - age;
    for (size_t list = 0; list < LISTS; list++) {
        for (struct pooled_slab *slab = pool->available[list], *next; slab; slab = next) {
            next = slab->next;
            if (!slab->taken && (slab->idle_since <= cutoff || slab->slab.damaged))
                evict(pool, slab, &evicted);
        }
    }
    for (struct pooled_slab *slab = pool->unfilled, *next; slab; slab = next) {
        next = slab->next;
        if (slab->idle_since <= cutoff)
            drop_unfilled_pages(pool, slab);
    }
    unlock_and_destroy(pool, evicted);
}

void pool_note_loss(struct pool *pool)
{
    pool->losses++;
}

size_t pool_losses(const struct pool *pool)
{
    return pool->losses;
}

struct pool_stats pool_stats(struct pool *pool)
{
    clear_thread_caches(pool);
    pthread_mutex_lock(&pool->lock);
    struct pool_stats stats = pool->stats;
    pthread_mutex_unlock(&pool->lock);
    return stats;
}

size_t pool_limit(const struct pool *pool)
{
    return pool->limit;
}
