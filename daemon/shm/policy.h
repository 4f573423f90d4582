// What the share socket needs to know of the daemon.
#ifndef DAEMON_SHM_POLICY_H
#define DAEMON_SHM_POLICY_H

#include "daemon/auth/tokens.h"
#include "daemon/shm/regions.h"

struct share_policy {
    struct regions *regions;
    struct tokens *tokens; // NULL if none is needed
    int64_t stall_timeout;
    atomic_bool draining;
};

#endif
