// With epoll, libmicrohttpd retries a TLS handshake without pause for as long as it waits for its
// client, and with poll every request pays for each idle connection. So a handshake that would
// block is suspended, and a thread resumes it once its socket is ready.
#ifndef DAEMON_NET_HANDSHAKE_H
#define DAEMON_NET_HANDSHAKE_H

#include <microhttpd.h>
#include <stdbool.h>
#include <sys/queue.h>

enum { HANDSHAKE_WAKER_DESCRIPTORS = 2 };

// Its members are private to handshake.c.
struct handshake {
    struct handshake_waker *waker;
    struct MHD_Connection *handle;
    void *session;
    int socket;
    bool done;
    LIST_ENTRY(handshake) link;
};

struct handshake_waker *handshake_waker_create(void);

// Resumes every handshake, and suspends no more. Stop the I/O threads between these two.
void handshake_waker_stop(struct handshake_waker *waker);
void handshake_waker_destroy(struct handshake_waker *waker);

// On its I/O thread, as a TLS connection starts. `handshake` must last until it is closed.
void handshake_begin(struct handshake *handshake, struct handshake_waker *waker,
                     struct MHD_Connection *handle, int socket);

#endif
