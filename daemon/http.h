// libmicrohttpd's callbacks: routing, access, refusals and the record of each request.
#ifndef DAEMON_HTTP_H
#define DAEMON_HTTP_H

#include "daemon/listener.h"
#include "daemon/server.h"

// The options that tie a listener to these callbacks. An admin listener takes no jobs.
struct listener_options http_listener_options(struct server *server, bool admin);

#endif
