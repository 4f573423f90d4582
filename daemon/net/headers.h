// The request headers that matter here. They last as long as the request.
#ifndef DAEMON_NET_HEADERS_H
#define DAEMON_NET_HEADERS_H

#include "core/base/error.h"
#include "core/data/keys.h"

#include <microhttpd.h>

enum header {
    HEADER_CONTENT_TYPE,
    HEADER_CONTENT_LENGTH,
    HEADER_CONTENT_ENCODING,
    HEADER_TRANSFER_ENCODING,
    HEADER_EXPECT,
    HEADER_AUTHORIZATION,
    HEADER_HOST,
    HEADER_ORIGIN,
    HEADER_FETCH_SITE,
    HEADER_REQUEST_ID,
    HEADERS,
};

enum { REQUEST_ID_SIZE = 129 };

struct headers {
    const char *values[HEADERS]; // NULL if absent
    const char *conflict;        // the name of one that is repeated with another value
    struct text malformed;       // the name of one that another reader could take otherwise
    size_t length;               // of the body, or LENGTH_UNKNOWN
};

// Fails if the body's extent is ambiguous, which libmicrohttpd would let pass.
bool headers_read(struct MHD_Connection *handle, struct headers *headers, struct error *error);

// NULL if no bearer token was sent.
const char *headers_token(const struct headers *headers);

// The caller's X-Request-Id if it is fit to repeat, or else a new one.
void headers_request_id(const struct headers *headers, char id[REQUEST_ID_SIZE]);

#endif
