// libmicrohttpd's callbacks: routing, access, refusals and the record of each request.
#ifndef DAEMON_HTTP_HTTP_H
#define DAEMON_HTTP_HTTP_H

#include "daemon/net/listener.h"
#include "daemon/service/server.h"

// The options that tie a listener to these callbacks. An admin listener takes no jobs.
struct listener_options http_listener_options(struct server *server, bool admin);

#endif
