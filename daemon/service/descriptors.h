// Divides the process's descriptors, so that no use of them can starve another.
#ifndef DAEMON_SERVICE_DESCRIPTORS_H
#define DAEMON_SERVICE_DESCRIPTORS_H

#include "daemon/service/config.h"

// As in struct listener_options.
struct listener_quota {
    size_t threads, max_connections, surplus, lingering;
};

struct descriptor_quotas {
    struct listener_quota main, admin; // the second is zero if there is no such listener
    size_t regions, waiting_clients;
};

// Raises the soft limit to the hard one, fits the quotas to it, and warns of each flag that had to
// be lowered. False if there are too few to serve at all. Call it before opening anything.
bool descriptors_divide(const struct config *config, struct descriptor_quotas *quotas,
                        struct error *error);

#endif
