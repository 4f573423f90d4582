// The caller's handle on a runtime, which a forked child replaces.
#ifndef API_LIBRARY_HANDLE_H
#define API_LIBRARY_HANDLE_H

#include "api/library/argsortd.h"
#include "api/library/runtime.h"

struct argsortd_token {
    struct cancel_token token;
};

// This process's, or NULL with the last error set.
struct runtime *handle_runtime(struct argsortd *context);

#endif
