// An HTTP listener: libmicrohttpd on several I/O threads, with a deadline for each connection.
#ifndef DAEMON_NET_LISTENER_H
#define DAEMON_NET_LISTENER_H

#include "daemon/auth/certificate.h"
#include "daemon/net/address.h"
#include "daemon/net/connection.h"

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

struct listener *listener_open(const struct listener_options *options, struct error *error);

// No connection may be suspended.
void listener_close(struct listener *listener);

void listener_sweep(struct listener *listener);
size_t listener_connections(const struct listener *listener);
const struct address *listener_address(const struct listener *listener);

// NULL if there was no memory for it.
struct connection *connection_of(struct MHD_Connection *handle);

#endif
