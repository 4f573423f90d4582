// Why a job failed: a code for programs, and a sentence for people.
#ifndef CORE_BASE_ERROR_H
#define CORE_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>

// docs/api.md says what each means. Their names are part of the contract.
enum error_code {
    ERROR_NONE,
    ERROR_INVALID,
    ERROR_OPTION,
    ERROR_COLUMN,
    ERROR_MISLABELLED,
    ERROR_INEXACT,
    ERROR_HTTP,
    ERROR_UNAUTHORIZED,
    ERROR_ORIGIN,
    ERROR_ROUTE,
    ERROR_METHOD,
    ERROR_STALLED,
    ERROR_REGION_UNKNOWN,
    ERROR_REGION_DAMAGED,
    ERROR_TOO_LARGE,
    ERROR_MEMORY_LIMIT,
    ERROR_UNSUPPORTED,
    ERROR_CANCELLED,
    ERROR_BUSY,
    ERROR_MEMORY_BUSY,
    ERROR_QUEUE_TIMEOUT,
    ERROR_NOT_READY,
    ERROR_ENGINE,
    ERROR_DEVICE_LOST,
    ERROR_REGION_UNBACKED,
    ERROR_CODES,
};

struct error_info {
    const char *name;
    unsigned status; // in HTTP
};

extern const struct error_info error_infos[ERROR_CODES];

struct error {
    enum error_code code;
    char detail[512];
};

// These return false, so that a failing function can end with them.
__attribute__((format(printf, 3, 4))) bool error_set(struct error *error, enum error_code code,
                                                     const char *format, ...);
#define error_invalid(error, ...) error_set(error, ERROR_INVALID, __VA_ARGS__)
#define error_option(error, ...) error_set(error, ERROR_OPTION, __VA_ARGS__)

void error_append(struct error *error, const char *more);

static inline bool error_out_of_memory(struct error *error)
{
    error_set(error, ERROR_BUSY, "the system is out of memory");
    return false;
}

// Whether the request itself is at fault, and not a limit or the state of the machine.
static inline bool error_is_callers(const struct error *error)
{
    return error_infos[error->code].status == error_infos[ERROR_INVALID].status;
}

#endif
