// Starts the server, tends it and stops it.
#ifndef DAEMON_LIFECYCLE_H
#define DAEMON_LIFECYCLE_H

#include "daemon/service/server.h"

// Listens, so that probes are answered, and then starts the engines. `server` is zeroed but for
// its config. server_stop follows whether or not this succeeds, once no job is left.
bool server_start(struct server *server, struct error *error);
void server_stop(struct server *server);

// Enforces deadlines, drops jobs that nobody waits for, shrinks idle pools and watches the secrets'
// files; called several times a second.
void server_tend(struct server *server);

// Refuses new jobs and regions.
void server_begin_drain(struct server *server);

#endif
