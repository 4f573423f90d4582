// The periodic look at a connection: is it late, and is its peer still there?
#ifndef DAEMON_NET_SWEEP_H
#define DAEMON_NET_SWEEP_H

#include "daemon/net/connection.h"

// Both need the listener's lock, which keeps the socket open.
void sweep_connections(struct connection *first, const struct pace *pace);
void sweep_expire(struct connection *connection);

#endif
