// The socket through which callers share memory, and the thread that serves it.
#ifndef DAEMON_SHM_SHARE_H
#define DAEMON_SHM_SHARE_H

#include "daemon/net/address.h"
#include "daemon/shm/policy.h"

#include <stddef.h>

enum {
    SHARE_MAX_WAITING = 64, // connections that have yet to send their lines
    // Its socket, an event, and a new connection with a stray descriptor.
    SHARE_DESCRIPTORS = 4,
};

// Beside the listener at `http`. Each waiting connection takes two descriptors, and each region
// one.
struct share *share_open(struct share_policy *policy, const struct address *http,
                         size_t max_waiting, struct error *error);

// Ends every region, and waits until no job or device holds one.
void share_close(struct share *share);

const char *share_name(const struct share *share);
size_t share_waiting(const struct share *share);

#endif
