// An HTTP listener: libmicrohttpd on several I/O threads, with a deadline for each connection.
#ifndef DAEMON_NET_LISTENER_H
#define DAEMON_NET_LISTENER_H

#include "core/base/cancel.h"
#include "daemon/auth/certificate.h"
#include "daemon/net/address.h"
#include "daemon/net/handshake.h"
#include "daemon/net/pace.h"
#include "daemon/net/query.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define NO_DEADLINE INT64_MAX

// What a listener holds beside its connections.
enum {
    // Its socket, a connection that waits for room, the lingerer's pipe and the waker's.
    LISTENER_DESCRIPTORS = 4 + HANDSHAKE_WAKER_DESCRIPTORS,
    // An epoll, an eventfd or a pipe, and a connection that is being closed.
    IO_THREAD_DESCRIPTORS = 4,
};

struct listener_options {
    const char *address;
    struct certificate_slot *certificate; // NULL for plain HTTP
    size_t threads, max_connections;
    size_t surplus;   // connections accepted beyond those
    size_t lingering; // closed ones that are still read
    int64_t idle_timeout;
    struct pace pace;
    size_t state_size;
    MHD_AccessHandlerCallback handle;
    MHD_RequestCompletedCallback complete;
    void *context;
};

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

struct listener *listener_open(const struct listener_options *options, struct error *error);

// No connection may be suspended.
void listener_close(struct listener *listener);

void listener_sweep(struct listener *listener);
size_t listener_connections(const struct listener *listener);
const struct address *listener_address(const struct listener *listener);

// On while a job's connection is suspended, before its reply has begun. The sweep then finds out
// whether the peer has gone.
static inline void connection_watch(struct connection *connection, bool on)
{
    pthread_mutex_lock(&connection->watch_lock);
    connection->watched = on;
    pthread_mutex_unlock(&connection->watch_lock);
}

// NULL if there was no memory for it.
struct connection *connection_of(struct MHD_Connection *handle);

#endif
