// Refusals, as RFC 9457 problem documents.
#ifndef DAEMON_NET_PROBLEM_H
#define DAEMON_NET_PROBLEM_H

#include "core/base/error.h"

// For cJSON_free; NULL for want of memory.
char *problem_print(enum error_code code, const char *detail);

#endif
