#include "core/memory/pages.h"

// A shorter range is not worth a thread.
static size_t pages_of(struct iovec range)
{
    size_t skipped = (uintptr_t)range.iov_base % HUGE_PAGE;
    return range.iov_len < HUGE_PAGE ? 0 : divide_up(skipped + range.iov_len, HUGE_PAGE);
}

static void touch(void *ranges, struct grain grain)
{
    const struct iovec *range = ranges;
    size_t page = grain.index;
    for (; page >= pages_of(*range); range++)
        page -= pages_of(*range);
    size_t at = page ? page * HUGE_PAGE - (uintptr_t)range->iov_base % HUGE_PAGE : 0;
    ((volatile char *)range->iov_base)[at] = 0;
}

void pages_fault_in(struct thread_pool *threads, const struct iovec *ranges, size_t count)
{
    size_t pages = 0;
    for (size_t i = 0; i < count; i++)
        pages += pages_of(ranges[i]);
    parallel_for(threads, pages, 1, touch, (void *)ranges);
}
