// How fast a client must send and read, and whether a download keeps up.
#ifndef DAEMON_NET_PACE_H
#define DAEMON_NET_PACE_H

#include "core/base/clock.h"

#include <stdbool.h>
#include <stddef.h>

struct pace {
    size_t min_rate; // bytes a second
    int64_t stall_timeout;
};

struct download {
    _Atomic int64_t began; // 0 unless a reply is being sent over TCP
    // The rest is download_is_behind's own, and carries over from one reply to the next.
    uint64_t acknowledged;
    int64_t earned_until;
};

// How long `size` bytes take at the minimum rate.
int64_t pace_time_allowed(const struct pace *pace, size_t size);

// The most that a steady reader may have to get through before we see any progress.
size_t download_max_unseen(int socket, bool is_unix);

bool download_is_behind(struct download *download, const struct pace *pace, int socket,
                        int64_t now);

#endif
