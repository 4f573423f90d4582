// The routes that describe the daemon rather than run a job.
#ifndef DAEMON_HTTP_PAGES_H
#define DAEMON_HTTP_PAGES_H

#include "daemon/http/request.h"

enum MHD_Result pages_reply(struct request *request);

#endif
