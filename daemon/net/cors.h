// Lets pages from other origins call the daemon (the Fetch standard's CORS protocol). `origins` is
// the value of --cors-origin; with NULL, none may.
#ifndef DAEMON_NET_CORS_H
#define DAEMON_NET_CORS_H

#include "daemon/net/headers.h"

bool cors_check_origins(const char *origins, struct error *error);

// The request's Origin if it is a preflight that should be answered, and otherwise NULL.
const char *cors_preflight_origin(const char *origins, struct MHD_Connection *handle,
                                  const char *method);
bool cors_allows(const char *origins, const char *origin);

// Whether the request is from no web page, from the daemon's own site, or from one of `origins`.
bool cors_admits_job(const char *origins, const struct headers *headers, bool on_loopback);

void cors_add_headers(const char *origins, struct MHD_Connection *handle, bool is_preflight,
                      struct MHD_Response *response);

#endif
