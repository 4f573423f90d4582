// The caller's structs, which begin with their size and may be of an older or a newer version.
#ifndef API_LIBRARY_SIZED_H
#define API_LIBRARY_SIZED_H

#include "core/base/error.h"

bool sized_check(const void *given, const char *name, struct error *error);

// What `from` lacks is zeroed. It fails if `from` sets anything beyond `size`.
bool sized_read(void *to, size_t size, const void *from, const char *name, struct error *error);

#endif
