// How a job learns that it is no longer wanted.
#ifndef CORE_BASE_CANCEL_H
#define CORE_BASE_CANCEL_H

#include <stdatomic.h>
#include <stdbool.h>

struct cancel_token {
    atomic_bool cancelled; // any thread may set it, and it then stays set
};

// A job that has no token cannot be cancelled.
static inline bool is_cancelled(const struct cancel_token *token)
{
    return token && token->cancelled;
}

#endif
