// The reply to a job that succeeded.
#ifndef DAEMON_HTTP_REPLY_H
#define DAEMON_HTTP_REPLY_H

#include "daemon/http/request.h"

// Whether a failing device could still damage it.
bool reply_is_exposed(const struct request *request);

enum MHD_Result reply_send(struct request *request);

#endif
