// The paths that are served.
#ifndef DAEMON_SERVICE_ROUTES_H
#define DAEMON_SERVICE_ROUTES_H

#include "core/operations/operation.h"

// The routes of jobs come first, numbered as their operations are.
enum route {
    ROUTE_INFO = OPERATIONS,
    ROUTE_OPENAPI,
    ROUTE_METRICS,
    ROUTE_HEALTH,
    ROUTE_READY,
    ROUTE_STATUS,
    ROUTE_STATUS_STYLE,
    ROUTE_STATUS_SCRIPT,
    ROUTE_STATUS_CHARTS,
    ROUTE_UNKNOWN,
    ROUTES,
};

struct path {
    char text[24];
};

enum route route_find(const char *path);
struct path route_path(enum route route);

static inline bool route_is_job(enum route route)
{
    return route < ROUTE_INFO;
}

// The probes and the status page's files, which hold no data, need no token.
static inline bool route_is_public(enum route route)
{
    return route >= ROUTE_HEALTH && route < ROUTE_UNKNOWN;
}

#endif
