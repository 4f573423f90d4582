// A memfd reserves no pages, so touching one can raise SIGBUS when memory is short. The handler
// maps a stand-in over that part of the region and marks it, which fails only the jobs that use it.
#ifndef DAEMON_SHM_BUS_ERRORS_H
#define DAEMON_SHM_BUS_ERRORS_H

#include "daemon/shm/regions.h"

bool bus_errors_catch(struct regions *regions);

#endif
