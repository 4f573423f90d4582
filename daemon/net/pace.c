#include "daemon/net/pace.h"

#include "core/base/numbers.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

// Linux keeps a full receive window shut until a sixteenth of the buffer is free, and lets a buffer
// grow to 32 MiB. It also frees that buffer in blocks of up to about half a MiB.
#define MAX_UNSEEN_ON_TCP (3 * MIB)

// Sums of a few such times cannot overflow.
#define LONGEST_TIME (INT64_MAX / 8)

int64_t pace_time_allowed(const struct pace *pace, size_t size)
{
    double time = (double)size / (double)pace->min_rate * SECOND;
    return time < (double)LONGEST_TIME ? (int64_t)time : LONGEST_TIME;
}

// A Unix socket is writable again with a quarter of its buffer in use, and may be overfilled by
// half.
size_t download_max_unseen(int socket, bool is_unix)
{
    int buffer;
    if (is_unix && !getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &buffer, &(socklen_t){sizeof buffer}))
        return (size_t)buffer / 4 * 5;
    return MAX_UNSEEN_ON_TCP;
}

// Each acknowledged byte earns the time to read it at the minimum rate. The client may still be
// reading bytes that were acknowledged long ago, so that much time can be saved up.
bool download_is_behind(struct download *download, const struct pace *pace, int socket, int64_t now)
{
    int64_t began = download->began;
    if (!began)
        return false;
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (!info.tcpi_bytes_acked) // a kernel that keeps no count leaves only the deadline
        return false;
    int64_t earned = (download->earned_until > began ? download->earned_until : began) +
                     pace_time_allowed(pace, info.tcpi_bytes_acked - download->acknowledged);
    int64_t most = now + pace_time_allowed(pace, MAX_UNSEEN_ON_TCP);
    download->acknowledged = info.tcpi_bytes_acked;
    download->earned_until = earned < most ? earned : most;
    return now - download->earned_until > pace->stall_timeout;
}
