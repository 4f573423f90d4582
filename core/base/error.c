#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct error_info error_infos[ERROR_CODES] = {
    [ERROR_NONE] = {"internal", 500},
    [ERROR_INVALID] = {"invalid_data", 400},
    [ERROR_OPTION] = {"invalid_option", 400},
    [ERROR_COLUMN] = {"unknown_column", 400},
    [ERROR_MISLABELLED] = {"wrong_content_type", 400},
    [ERROR_INEXACT] = {"inexact_result", 400},
    [ERROR_HTTP] = {"invalid_http", 400},
    [ERROR_UNAUTHORIZED] = {"unauthorized", 401},
    [ERROR_ORIGIN] = {"forbidden_origin", 403},
    [ERROR_ROUTE] = {"unknown_route", 404},
    [ERROR_METHOD] = {"wrong_method", 405},
    [ERROR_STALLED] = {"stalled", 408},
    [ERROR_REGION_UNKNOWN] = {"unknown_region", 410},
    [ERROR_REGION_DAMAGED] = {"region_damaged", 410},
    [ERROR_TOO_LARGE] = {"too_large", 413},
    [ERROR_MEMORY_LIMIT] = {"memory_limit", 413},
    [ERROR_UNSUPPORTED] = {"unsupported_format", 415},
    [ERROR_CANCELLED] = {"cancelled", 499}, // never sent; nginx logs the same
    [ERROR_BUSY] = {"busy", 503},
    [ERROR_MEMORY_BUSY] = {"memory_busy", 503},
    [ERROR_QUEUE_TIMEOUT] = {"queue_timeout", 503},
    [ERROR_NOT_READY] = {"not_ready", 503},
    [ERROR_ENGINE] = {"engine_unavailable", 503},
    [ERROR_DEVICE_LOST] = {"device_lost", 503},
    [ERROR_REGION_UNBACKED] = {"region_unbacked", 503},
};

bool error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
    error->code = code;
    return false;
}

void error_append(struct error *error, const char *more)
{
    size_t used = strlen(error->detail);
    snprintf(error->detail + used, sizeof error->detail - used, "%s", more);
}
