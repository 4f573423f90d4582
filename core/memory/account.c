#include "core/memory/account.h"

#include "core/base/numbers.h"
#include "core/memory/pages.h"

#include <errno.h>
#include <string.h>

bool account_could_hold(struct account *account, size_t size)
{
    size_t most = account_limit(pool_limit(account->pool));
    if (size <= most && account->held + size <= most)
        return true;
    // What is held so far may be a small part of the need, so only an estimate is quoted.
    if (account->expected > most)
        return error_set(account->error, ERROR_MEMORY_LIMIT,
                         "the job needs about %zu MiB of memory, and one job may have %zu MiB",
                         divide_up(max_size(account->expected, account->held + size), MIB),
                         most / MIB);
    return error_set(account->error, ERROR_MEMORY_LIMIT,
                     "the job needs more memory than the %zu MiB that one job may have",
                     most / MIB);
}

bool account_refuse(struct account *account, size_t size)
{
    account->refused = account->held + size;
    return error_set(account->error, ERROR_MEMORY_BUSY,
                     "try again shortly: other jobs have the memory budget");
}

bool account_refuse_as_pool(struct account *account, size_t size)
{
    if (errno != ENOMEM)
        return account_refuse(account, size);
    return error_set(account->error, ERROR_BUSY,
                     "the system refused %zu MiB more memory: it has too little, or the process is "
                     "at a limit on its address space or data (ulimit -v or -d)",
                     divide_up(size, MIB));
}

static void *acquire(struct account *account, enum slab_kind kind, size_t size,
                     struct buffer *(*take)(struct pool *, enum slab_kind, size_t))
{
    if (!account_could_hold(account, size))
        return NULL;
    if (kind == SLAB_IMPORTABLE && !account->imports) {
        account->imports = true;
        account->losses_seen = pool_losses(account->pool);
    }
    struct buffer *buffer = take(account->pool, kind, size);
    if (!buffer) {
        account_refuse_as_pool(account, size);
        return NULL;
    }
    buffer->next = account->buffers;
    account->buffers = buffer;
    account->held += buffer->capacity;
    if (buffer->is_fresh && account->threads && take == pool_take)
        pages_fault_in(account->threads, &(struct iovec){buffer_data(buffer), size}, 1);
    return buffer_data(buffer);
}

void *account_alloc(struct account *account, size_t size)
{
    return acquire(account, SLAB_PRIVATE, size, pool_take);
}

void *account_alloc_as(struct account *account, enum slab_kind kind, size_t size)
{
    return acquire(account, kind, size, pool_take);
}

bool account_is_in_reach(const struct account *account)
{
    bool in_reach = account->imports;
    for (size_t i = 0; i < ACCOUNT_MAX_SHARED; i++)
        in_reach |= account->shared[i] && account->shared[i]->slab->attachment;
    return in_reach;
}

bool account_check_intact(struct account *account)
{
    bool intact = !account->imports || account->losses_seen == pool_losses(account->pool);
    for (size_t i = 0; i < ACCOUNT_MAX_SHARED; i++) {
        const struct slab *slab = account->shared[i] ? account->shared[i]->slab : NULL;
        if (slab && slab->unbacked)
            return error_set(account->error, ERROR_REGION_UNBACKED,
                             "the system had no memory for a page of the shared region; "
                             "allocate its pages first, with fallocate");
        intact &= !slab || !slab->damaged;
    }
    return intact || error_set(account->error, ERROR_DEVICE_LOST,
                               "the device failed, and may have damaged this job; send it again");
}

void *account_alloc_zeroed(struct account *account, size_t size)
{
    void *data = account_alloc(account, size);
    return data ? memset(data, 0, size) : NULL;
}

void *account_resize(struct account *account, void *data, size_t used, size_t size)
{
    void *moved = account_alloc(account, size);
    if (moved && data) {
        memcpy(moved, data, used);
        account_free(account, data);
    }
    return moved;
}

void *account_alloc_unfilled(struct account *account, enum slab_kind kind, size_t size)
{
    return acquire(account, kind, size, pool_take_unfilled);
}

static struct buffer **find_link(struct account *account, const void *data)
{
    struct buffer **link = &account->buffers;
    while (*link && !buffer_contains(*link, data))
        link = &(*link)->next;
    return link;
}

bool account_fill(struct account *account, void *data, size_t filled)
{
    return pool_fill(account->pool, *find_link(account, data), filled) ||
           account_refuse(account, 0);
}

struct buffer *account_find_exposed(const struct account *account, const void *data)
{
    for (size_t i = 0; i < ACCOUNT_MAX_SHARED; i++)
        if (account->shared[i] && buffer_contains(account->shared[i], data))
            return account->shared[i];
    for (struct buffer *buffer = account->buffers; account->imports && buffer;
         buffer = buffer->next)
        if (buffer_is_exposed(buffer) && buffer_contains(buffer, data))
            return buffer;
    return NULL;
}

static struct buffer *unlink_buffer(struct account *account, struct buffer **link)
{
    struct buffer *buffer = *link;
    *link = buffer->next;
    account->held -= buffer->capacity;
    return buffer;
}

void account_free(struct account *account, const void *data)
{
    struct buffer **link = find_link(account, data);
    if (*link)
        buffer_release(unlink_buffer(account, link));
}

void account_keep_only(struct account *account, const struct iovec *kept, size_t count)
{
    for (struct buffer **link = &account->buffers; *link;) {
        bool keep = false;
        for (size_t i = 0; i < count; i++)
            keep |= buffer_contains(*link, kept[i].iov_base);
        if (keep)
            link = &(*link)->next;
        else
            buffer_release(unlink_buffer(account, link));
    }
}

void account_close(struct account *account)
{
    account_keep_only(account, NULL, 0);
    for (size_t i = 0; i < ACCOUNT_MAX_SHARED; i++) {
        buffer_release(account->shared[i]);
        account->shared[i] = NULL;
    }
}
