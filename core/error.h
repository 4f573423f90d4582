// Why a job failed, in words meant for its caller.
#ifndef CORE_ERROR_H
#define CORE_ERROR_H

#include <stdbool.h>
#include <stddef.h>

enum error_kind {
    ERROR_NONE,
    ERROR_INVALID,     // the request is malformed
    ERROR_UNSUPPORTED, // its format or encoding is not one that is served
    ERROR_TOO_LARGE,   // it is past a limit, and always will be
    ERROR_BUSY,        // it may succeed if sent again
};

struct error {
    enum error_kind kind;
    char detail[512];
};

// Both return false, so that a failing function can end with them.
__attribute__((format(printf, 3, 4))) bool error_set(struct error *error, enum error_kind kind,
                                                     const char *format, ...);
#define error_invalid(error, ...) error_set(error, ERROR_INVALID, __VA_ARGS__)

#endif
