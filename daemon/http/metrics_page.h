// The text of /metrics, in Prometheus's format.
#ifndef DAEMON_HTTP_METRICS_PAGE_H
#define DAEMON_HTTP_METRICS_PAGE_H

#include "daemon/service/server.h"

void metrics_print(struct server *server, FILE *out);

#endif
