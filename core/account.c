#include "core/account.h"

#include "core/numbers.h"

#include <string.h>

bool account_could_hold(struct account *account, size_t size)
{
    // An eighth is set aside for rounding in the pool, so that a job that passes does get to run.
    size_t most = pool_limit(account->pool) / 8 * 7;
    if (size <= most && account->held + size <= most)
        return true;
    return error_set(account->error, ERROR_TOO_LARGE,
                     "the job needs at least %zu MiB, and --memory allows one job %zu MiB",
                     account->held / MIB + divide_up(size, MIB), most / MIB);
}

bool account_refuse(struct account *account)
{
    return error_set(account->error, ERROR_BUSY,
                     "the memory budget (--memory) is taken by other jobs; try again shortly");
}

static void *acquire(struct account *account, size_t size,
                     struct buffer *(*take)(struct pool *, size_t))
{
    if (!account_could_hold(account, size))
        return NULL;
    struct buffer *buffer = take(account->pool, size);
    if (!buffer) {
        account_refuse(account);
        return NULL;
    }
    buffer->next = account->buffers;
    account->buffers = buffer;
    account->held += buffer->capacity;
    return buffer_data(buffer);
}

void *account_alloc(struct account *account, size_t size)
{
    return acquire(account, size, pool_take);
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

void *account_alloc_unfilled(struct account *account, size_t size)
{
    return acquire(account, size, pool_take_unfilled);
}

bool account_fill(struct account *account, void *data, size_t filled)
{
    return pool_fill(account->pool, account_find(account, data), filled) || account_refuse(account);
}

static bool holds(const struct buffer *buffer, const void *data)
{
    return (uintptr_t)data - (uintptr_t)buffer_data(buffer) < buffer->capacity;
}

struct buffer *account_find(const struct account *account, const void *data)
{
    struct buffer *buffer = account->buffers;
    while (buffer && !holds(buffer, data))
        buffer = buffer->next;
    return buffer;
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
    struct buffer **link = &account->buffers;
    while (*link && !holds(*link, data))
        link = &(*link)->next;
    if (*link)
        pool_return(account->pool, unlink_buffer(account, link));
}

void account_keep_only(struct account *account, const struct iovec *kept, size_t count)
{
    for (struct buffer **link = &account->buffers; *link;) {
        bool keep = false;
        for (size_t i = 0; i < count; i++)
            keep |= holds(*link, kept[i].iov_base);
        if (keep)
            link = &(*link)->next;
        else
            pool_return(account->pool, unlink_buffer(account, link));
    }
}

void account_close(struct account *account)
{
    account_keep_only(account, NULL, 0);
}
