// Closing a socket that has unread bytes resets it, and the client, still sending, never sees why
// it was refused. This thread reads such sockets to their end, and throws the bytes away.
#ifndef DAEMON_NET_LINGER_H
#define DAEMON_NET_LINGER_H

#include <stddef.h>

enum { LINGER_MAX_SOCKETS = 1024 };

// It holds at most `capacity` sockets, which may not exceed LINGER_MAX_SOCKETS.
struct lingerer *linger_create(size_t capacity);
void linger_destroy(struct lingerer *linger);

// The caller keeps `socket`, and may close it. Any thread may call this.
void linger_add(struct lingerer *linger, int socket);

#endif
