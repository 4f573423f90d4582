#include "daemon/service/routes.h"

#include <stdio.h>

static const char job_prefix[] = "/v1/";

static const char *const pages[ROUTES] = {
    [ROUTE_INFO] = "/v1/info",
    [ROUTE_OPENAPI] = "/openapi.json",
    [ROUTE_METRICS] = "/metrics",
    [ROUTE_HEALTH] = "/healthz",
    [ROUTE_READY] = "/readyz",
    [ROUTE_STATUS] = "/",
    [ROUTE_STATUS_STYLE] = "/status.css",
    [ROUTE_STATUS_SCRIPT] = "/status.js",
    [ROUTE_STATUS_CHARTS] = "/charts.js",
    [ROUTE_UNKNOWN] = "other",
};

static bool leads_to(const char *path, enum route route)
{
    if (!route_is_job(route))
        return strcmp(path, pages[route]) == 0;
    return strncmp(path, job_prefix, strlen(job_prefix)) == 0 &&
           strcmp(path + strlen(job_prefix), operations[route].name) == 0;
}

enum route route_find(const char *path)
{
    enum route route = 0;
    while (route < ROUTE_UNKNOWN && !leads_to(path, route))
        route++;
    return route;
}

struct path route_path(enum route route)
{
    struct path path;
    bool job = route_is_job(route);
    snprintf(path.text, sizeof path.text, "%s%s", job ? job_prefix : "",
             job ? operations[route].name : pages[route]);
    return path;
}
