#include "api/library/sized.h"

#include "core/base/numbers.h"

#include <string.h>

bool sized_read(void *to, size_t size, const void *from, const char *name, struct error *error)
{
    size_t given = from ? *(const size_t *)from : 0;
    memset(to, 0, size);
    if (given < sizeof given)
        return error_invalid(error, "a struct %s must be given, and begin with its size", name);
    memcpy(to, from, min_size(given, size));
    for (size_t i = size; i < given; i++)
        if (((const char *)from)[i])
            return error_set(error, ERROR_UNSUPPORTED,
                             "the struct %s sets what this version does not know", name);
    return true;
}
