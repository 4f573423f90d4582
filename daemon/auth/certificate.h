// A TLS certificate chain with its key. libmicrohttpd cannot change its own, so each connection is
// given the one that is current when it opens, and holds it until it closes.
#ifndef DAEMON_AUTH_CERTIFICATE_H
#define DAEMON_AUTH_CERTIFICATE_H

#include "core/base/error.h"

#include <microhttpd.h>
#include <pthread.h>

struct certificate_slot {
    pthread_mutex_t lock;
    struct certificate *current;
    _Atomic time_t expiry; // the soonest in its chain
};

// From PEM text. A failure keeps the old certificate.
bool certificate_load(struct certificate_slot *slot, const char *chain, const char *key,
                      struct error *error);
void certificate_unload(struct certificate_slot *slot);

// Before the handshake. Returns a reference, which must outlast the connection's TLS state.
struct certificate *certificate_present(struct certificate_slot *slot,
                                        struct MHD_Connection *handle);
void certificate_release(struct certificate *certificate);

#endif
