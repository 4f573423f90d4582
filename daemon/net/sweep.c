#include "daemon/net/sweep.h"

#include <gnutls/gnutls.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

enum { POLLED_TOGETHER = 256 };

// The I/O thread then finds the socket dead, and closes it.
void sweep_expire(struct connection *connection)
{
    connection->expired = true;
    shutdown(connection->socket, SHUT_RDWR);
}

// Only into an empty queue, which takes it whole. Bytes that are there already serve as well.
static void send_interim_reply(struct connection *connection)
{
    static const char reply[] = "HTTP/1.1 100 Continue\r\n\r\n";
    int queued;
    if (!connection->takes_interim || ioctl(connection->socket, SIOCOUTQ, &queued) || queued)
        return;
    connection->takes_interim = false;
    if (connection->certificate)
        gnutls_record_send(connection->handshake.session, reply, strlen(reply));
    else
        send(connection->socket, reply, strlen(reply), MSG_NOSIGNAL);
}

// On TCP, a peer that has closed looks like one that has only finished sending, until it is sent
// something. An interim reply draws a reset from the first, and the second skips it.
static void check_watched(struct connection *connection, struct pollfd polled)
{
    pthread_mutex_lock(&connection->watch_lock);
    if (connection->watched && polled.revents == POLLRDHUP && !connection->is_unix) {
        send_interim_reply(connection);
        poll(&polled, 1, 0);
    }
    if (connection->watched && polled.revents & (POLLERR | POLLHUP))
        connection->hung_up.cancelled = true;
    pthread_mutex_unlock(&connection->watch_lock);
}

// libmicrohttpd misses a hang-up that arrives together with the last bytes before it: it stops at a
// short read, and epoll reports only changes. Shutting the dead half is such a change.
static void sweep_connection(struct connection *connection, struct pollfd polled,
                             const struct pace *pace, int64_t now)
{
    if (now > connection->deadline ||
        download_is_behind(&connection->download, pace, connection->socket, now))
        sweep_expire(connection);
    else if (polled.revents && connection->watched)
        check_watched(connection, polled);
    else if (polled.revents)
        shutdown(connection->socket, SHUT_RD);
}

void sweep_connections(struct connection *first, const struct pace *pace)
{
    int64_t now = clock_now();
    while (first) {
        struct pollfd polled[POLLED_TOGETHER];
        size_t count = 0;
        for (struct connection *each = first; each && count < POLLED_TOGETHER; each = each->next)
            polled[count++] = (struct pollfd){each->socket, POLLRDHUP, 0};
        poll(polled, count, 0);
        for (size_t i = 0; first && i < count; i++, first = first->next)
            sweep_connection(first, polled[i], pace, now);
    }
}
