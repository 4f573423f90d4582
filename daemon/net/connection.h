// What a listener knows of one connection.
#ifndef DAEMON_NET_CONNECTION_H
#define DAEMON_NET_CONNECTION_H

#include "core/base/cancel.h"
#include "daemon/net/handshake.h"
#include "daemon/net/pace.h"
#include "daemon/net/query.h"

#include <pthread.h>

// It belongs to one I/O thread, on which all its callbacks run.
struct connection {
    _Atomic int64_t deadline; // listener_sweep closes it after this
    atomic_bool expired;      // the listener has closed it
    struct cancel_token
        hung_up;  // listener_sweep found the watched peer gone, and not just half-closed
    bool surplus; // it is past max_connections, and is fit only for probes
    bool linger;  // the client may still be sending when it is closed
    bool is_unix;
    int socket;
    int64_t opened;
    size_t max_unseen; // as download_max_unseen says
    struct hidden_query query;

    pthread_mutex_t watch_lock; // held while the sweep writes to a watched connection
    atomic_bool watched;
    bool takes_interim; // its request may yet be sent a 100 Continue

    struct download download;
    struct certificate *certificate;
    struct handshake handshake;
    struct connection *previous, *next;
    max_align_t state[]; // the handler's, not zeroed
};

// On while a job's connection is suspended, before its reply has begun. The sweep then finds out
// whether the peer has gone.
static inline void connection_watch(struct connection *connection, bool on)
{
    pthread_mutex_lock(&connection->watch_lock);
    connection->watched = on;
    pthread_mutex_unlock(&connection->watch_lock);
}

#endif
