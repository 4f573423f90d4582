#include "api/library/sized.h"

#include "core/base/numbers.h"

#include <string.h>

static size_t size_of(const void *given)
{
    return given ? *(const size_t *)given : 0;
}

bool sized_check(const void *given, const char *name, struct error *error)
{
    if (size_of(given) >= sizeof(size_t))
        return true;
    error_invalid(error, "a struct %s must be given, and begin with its size", name);
    return false;
}

bool sized_read(void *to, size_t size, const void *from, const char *name, struct error *error)
{
    memset(to, 0, size);
    if (!sized_check(from, name, error))
        return false;
    size_t given = size_of(from);
    memcpy(to, from, min_size(given, size));
    for (size_t i = size; i < given; i++)
        if (((const char *)from)[i])
            return error_set(error, ERROR_UNSUPPORTED,
                             "the struct %s sets what this version does not know", name);
    return true;
}
