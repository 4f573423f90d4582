// A job's way through the threads. Brief work is done on the I/O thread, which saves two hand-offs;
// for the rest the connection is suspended, and the device's thread or a worker resumes it.
#ifndef DAEMON_HTTP_JOBS_H
#define DAEMON_HTTP_JOBS_H

#include "daemon/http/request.h"

// At the headers, and for each part of the body. False if the request is now refused.
bool jobs_accept(struct request *request, const struct headers *headers);
bool jobs_receive(struct request *request, const char *bytes, size_t size);

// At the end of the body, and on resumption.
enum MHD_Result jobs_advance(struct request *request);

// For every request that is marked as accepted, however it ends.
void jobs_release(struct request *request);

#endif
