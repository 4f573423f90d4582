// All the memory of one job, drawn from the pool and returned together.
// An account is used by one thread at a time, and passes between threads with its job.
#ifndef CORE_MEMORY_ACCOUNT_H
#define CORE_MEMORY_ACCOUNT_H

#include "core/base/error.h"
#include "core/memory/pool.h"

#include <sys/uio.h>

enum { ACCOUNT_MAX_SHARED = 2 };

struct thread_pool;

struct account {
    struct pool *pool;
    struct error *error;         // where a refusal is explained
    struct thread_pool *threads; // that fault its fresh pages in; may be NULL
    struct buffer *buffers;
    size_t held;
    size_t expected; // what the job is thought to need in all, if that is known
    size_t refused;  // what it would have held, had it not been refused
    struct buffer *shared[ACCOUNT_MAX_SHARED]; // callers' memory that it uses, which is not charged
    bool imports;                              // it has held importable memory,
    size_t losses_seen;                        // since the pool had had this many losses
};

// Whether the job could hold `size` bytes more if it had the pool to itself.
bool account_could_hold(struct account *account, size_t size);

// The most that one job may hold, of a pool with this limit. The rest is set aside for rounding.
static inline size_t account_limit(size_t limit)
{
    return limit / 8 * 7;
}

// Refuses the job for want of `size` more bytes at this moment. Returns false.
bool account_refuse(struct account *account, size_t size);

// The same straight after pool_take has failed, with the cause that it gave.
bool account_refuse_as_pool(struct account *account, size_t size);

// Page-aligned memory with another job's bytes in it, or NULL with the error set.
void *account_alloc(struct account *account, size_t size);
void *account_alloc_zeroed(struct account *account, size_t size);

// Moves the first `used` bytes of `data`, which may be NULL, to a block of `size`.
void *account_resize(struct account *account, void *data, size_t used, size_t size);

void *account_alloc_as(struct account *account, enum slab_kind kind, size_t size);

// Whether a device may have been given any of the job's memory.
bool account_is_in_reach(const struct account *account);

// Fails if such a device is known to have failed, or a page of shared memory was missing.
bool account_check_intact(struct account *account);

// As pool_take_unfilled and pool_fill, for a body that is charged as it arrives.
void *account_alloc_unfilled(struct account *account, enum slab_kind kind, size_t size);
bool account_fill(struct account *account, void *data, size_t filled);

// These take a pointer to anywhere in a block. The first gives NULL for private memory.
struct buffer *account_find_exposed(const struct account *account, const void *data);
void account_free(struct account *account, const void *data);

// Frees every block but those that the `kept` parts lie in.
void account_keep_only(struct account *account, const struct iovec *kept, size_t count);
void account_close(struct account *account);

#endif
