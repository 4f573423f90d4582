// The running daemon: what its requests share.
#ifndef DAEMON_SERVICE_SERVER_H
#define DAEMON_SERVICE_SERVER_H

#include "api/exchange.h"
#include "core/context.h"
#include "daemon/auth/secrets.h"
#include "daemon/service/admission.h"
#include "daemon/service/config.h"
#include "daemon/service/workers.h"
#include "daemon/shm/regions.h"
#include "daemon/shm/share.h"

enum server_state { SERVER_STARTING, SERVER_READY, SERVER_DRAINING };

struct server {
    struct config config;
    struct context context;
    struct error no_device; // why the context has none, once it is started
    struct workers *workers;
    struct service service;
    struct admission admission;
    struct metrics *metrics;
    struct secrets secrets;
    bool pool_was_empty; // when last tended
    _Atomic enum server_state state;
    struct listener *_Atomic listener, *admin_listener;
    struct regions regions;
    struct share_policy share_policy;
    struct share *_Atomic share;     // NULL if memory cannot be shared
    _Alignas(64) atomic_size_t jobs; // from their headers to the end of their replies
};

// `token` is what the caller sent, if anything.
static inline bool server_admits(struct server *server, const char *token)
{
    return !server->config.token_file ||
           (token && tokens_include(&server->secrets.tokens, text_of(token)));
}

// NULL if there is none, or none yet.
static inline struct engine *server_vulkan(const struct server *server)
{
    return server->state == SERVER_STARTING ? NULL : context_device(&server->context);
}

#endif
