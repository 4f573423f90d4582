// The paths that are served.
#ifndef DAEMON_ROUTES_H
#define DAEMON_ROUTES_H

#include "core/job.h"

enum route {
    ROUTE_ARGSORT = OPERATION_ARGSORT,
    ROUTE_SORT = OPERATION_SORT,
    ROUTE_RANK = OPERATION_RANK,
    ROUTE_INFO,
    ROUTE_OPENAPI,
    ROUTE_METRICS,
    ROUTE_HEALTH,
    ROUTE_READY,
    ROUTE_UNKNOWN,
    ROUTES,
};

static inline const char *route_path(enum route route)
{
    static const char *const paths[ROUTES] = {"/v1/argsort", "/v1/sort",      "/v1/rank",
                                              "/v1/info",    "/openapi.json", "/metrics",
                                              "/healthz",    "/readyz",       "other"};
    return paths[route];
}

static inline bool route_is_job(enum route route)
{
    return route <= ROUTE_RANK;
}

static inline bool route_is_probe(enum route route)
{
    return route == ROUTE_HEALTH || route == ROUTE_READY;
}

#endif
