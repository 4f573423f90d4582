// The files that are built into the daemon, and served as they are.
#ifndef DAEMON_HTTP_ASSETS_H
#define DAEMON_HTTP_ASSETS_H

#include "daemon/service/routes.h"

struct asset {
    const char *content_type, *text;
};

// NULL if the route has none.
const struct asset *asset_of(enum route route);

#endif
