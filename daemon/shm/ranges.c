// An ID is a secret, so no error here repeats a value.
#include "daemon/shm/ranges.h"

#include "api/text/decimal.h"

static const char *const names[RANGES] = {"input", "output"};

_Static_assert((int)RANGES == ACCOUNT_MAX_SHARED, "an account holds a buffer for each range");

size_t range_named(struct text name)
{
    size_t which = 0;
    while (which < RANGES && !text_equal(name, text_of(names[which])))
        which++;
    return which;
}

bool ranges_add(struct ranges *ranges, size_t which, struct text value, struct error *error)
{
    if (ranges->values[which].bytes && !text_equal(ranges->values[which], value))
        return error_option(error, "%s is given twice, with different values", names[which]);
    ranges->values[which] = value;
    return true;
}

// Takes the number after the last colon off the end.
static bool take_number(struct text *rest, uint64_t *number)
{
    const char *colon = memrchr(rest->bytes, ':', rest->length);
    if (!colon)
        return false;
    struct text digits = {colon + 1, (size_t)(rest->bytes + rest->length - colon - 1)};
    struct decimal decimal;
    rest->length = (size_t)(colon - rest->bytes);
    return decimal_read(digits, &decimal) && !decimal.negative &&
           decimal_magnitude(&decimal, number);
}

static bool resolve(struct text id, size_t which, struct regions *regions, struct account *account,
                    struct iovec *range)
{
    uint64_t offset, length;
    if (!take_number(&id, &length) || !take_number(&id, &offset) || !id.length ||
        memchr(id.bytes, ':', id.length))
        return error_option(account->error, "%s must be ID:OFFSET:%s, in whole numbers of bytes",
                            names[which], which == RANGE_INPUT ? "LENGTH" : "CAPACITY");
    const struct buffer *buffer = account->shared[which] =
        regions_find(regions, id, account->error);
    if (!buffer) {
        error_append(account->error, which == RANGE_INPUT ? "; share fresh memory for input"
                                                          : "; share fresh memory for output");
        return false;
    }
    if (which == RANGE_INPUT)
        buffer->slab->withheld = false;
    if (offset > buffer->capacity || length > buffer->capacity - offset)
        return error_option(account->error, "%s goes past the end of its region, of %zu bytes",
                            names[which], buffer->capacity);
    *range = (struct iovec){buffer_data(buffer) + offset, length};
    return true;
}

static bool overlap(struct iovec a, struct iovec b)
{
    return a.iov_len && b.iov_len &&
           ((uintptr_t)a.iov_base - (uintptr_t)b.iov_base < b.iov_len ||
            (uintptr_t)b.iov_base - (uintptr_t)a.iov_base < a.iov_len);
}

bool ranges_resolve(const struct ranges *ranges, struct regions *regions, struct exchange *exchange)
{
    struct account *account = &exchange->job.account;
    struct iovec shared[RANGES] = {0};
    for (size_t which = 0; which < RANGES; which++)
        if (ranges->values[which].bytes &&
            !resolve(ranges->values[which], which, regions, account, &shared[which]))
            return false;
    exchange->input = (struct text){shared[RANGE_INPUT].iov_base, shared[RANGE_INPUT].iov_len};
    exchange->output = shared[RANGE_OUTPUT];
    return !overlap(shared[RANGE_INPUT], shared[RANGE_OUTPUT]) ||
           error_option(account->error, "input and output overlap");
}
