#include "daemon/lifecycle.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/vulkan/vulkan.h"
#include "daemon/http/http.h"
#include "daemon/log/log.h"
#include "daemon/service/descriptors.h"
#include "daemon/service/gpu.h"
#include "daemon/service/metrics.h"

#include <malloc.h>
#include <stdlib.h>

#define POOL_IDLE_TIME (10 * SECOND)

static struct listener *open_listener(struct server *server, bool admin,
                                      const struct listener_quota *quota, struct error *error)
{
    struct listener_options options = http_listener_options(server, admin);
    options.address = admin ? server->config.admin_listen : server->config.listen;
    options.certificate = admin || !server->config.tls_cert ? NULL : &server->secrets.certificate;
    options.threads = quota->threads;
    options.max_connections = quota->max_connections;
    options.surplus = quota->surplus;
    options.lingering = quota->lingering;
    return listener_open(&options, error);
}

// Callers can do without it.
static void offer_sharing(struct server *server, const struct descriptor_quotas *quotas)
{
    if (!server->config.max_shared)
        return;
    server->regions.max_bytes = server->config.max_shared;
    server->regions.max_count = quotas->regions;
    server->share_policy = (struct share_policy){
        &server->regions, server->config.token_file ? &server->secrets.tokens : NULL,
        .stall_timeout = server->config.pace.stall_timeout};
    struct error error;
    server->share = share_open(&server->share_policy, listener_address(server->listener),
                               max_size(quotas->waiting_clients, 1), &error);
    if (!server->share)
        log_say(LEVEL_WARN, "memory cannot be shared: %s", error.detail);
}

static bool open_listeners(struct server *server, struct error *error)
{
    struct descriptor_quotas quotas;
    if (!descriptors_divide(&server->config, &quotas, error))
        return false;
    // Refusals and /v1/info quote the limit in force.
    server->config.max_connections = quotas.main.max_connections;
    server->listener = open_listener(server, false, &quotas.main, error);
    if (server->listener && server->config.admin_listen)
        server->admin_listener = open_listener(server, true, &quotas.admin, error);
    if (!server->listener || (!server->admin_listener && server->config.admin_listen))
        return false;
    offer_sharing(server, &quotas);
    return true;
}

static void announce(const struct server *server)
{
    const struct address *address = listener_address(server->listener);
    const char *scheme = server->config.tls_cert ? "https" : "http";
    bool has_tokens = server->config.token_file;
    const char *clients_token = getenv("ARGSORTD_TOKEN");
    if (!has_tokens && clients_token && *clients_token)
        log_say(LEVEL_WARN, "ARGSORTD_TOKEN is set, but only the client reads it: this daemon "
                            "needs no token until it has --token-file");
    if (!address->is_local && !has_tokens)
        log_say(LEVEL_WARN,
                "listening on %s with no --token-file: anyone who can reach it can use it",
                address->name);
    if (server->admin_listener)
        log_say(LEVEL_INFO, "probes and metrics on %s",
                listener_address(server->admin_listener)->name);
    log_say(LEVEL_INFO, "argsortd %s is ready on %s, with %zu %s threads and %zu MiB for jobs",
            ARGSORTD_VERSION, address->name, server->config.threads,
            instruction_names[server->context.cpu.instructions], server->config.memory / MIB);
    char hint[512];
    snprintf(hint, sizeof hint, "Try: curl %s%s%s%s-d '[3,1,2]' %s://%s/v1/argsort",
             has_tokens ? "-H \"Authorization: Bearer $TOKEN\" " : "",
             address->is_unix ? "--unix-socket " : "", address->is_unix ? address->name : "",
             address->is_unix ? " " : "", scheme, address->is_unix ? "localhost" : address->name);
    log_print(hint);
}

// Succeeds with none if the configuration can do without one.
static bool start_device(struct server *server, struct error *error)
{
    const struct config *config = &server->config;
    if (config->engine == ENGINE_CPU) {
        error_set(&server->no_device, ERROR_ENGINE, "--engine is cpu");
        return true;
    }
    if (gpu_open(config, &server->context, error))
        return true;
    server->no_device = *error;
    bool is_named = config->engine == ENGINE_VULKAN || config->device;
    if (config->require_gpu && !is_named)
        error_append(error, "; to serve on the CPU, drop --require-gpu or set "
                            "ARGSORTD_REQUIRE_GPU=false (under systemd, in /etc/default/argsortd)");
    if (config->require_gpu || is_named)
        return false;
    log_say(LEVEL_WARN, "sorting on the CPU: %s", error->detail);
    return true;
}

bool server_start(struct server *server, struct error *error)
{
    const struct config *config = &server->config;
    server->admission =
        (struct admission){PTHREAD_MUTEX_INITIALIZER, .budget = account_limit(config->memory)};
    server->service =
        (struct service){&server->context, config->engine, config->max_body, config->max_keys};
    server->regions.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (!context_open(&server->context, config->threads, config->memory, error))
        return false;
    if (!thread_pool_start(server->context.threads) ||
        !(server->workers = workers_create(config->threads)) ||
        !(server->metrics = metrics_create()))
        return error_set(error, ERROR_BUSY,
                         "there are too few threads or too little memory to start");
    struct secret_paths paths = {config->token_file, config->tls_cert, config->tls_key};
    if (!secrets_open(&server->secrets, paths, error) || !open_listeners(server, error) ||
        !start_device(server, error))
        return false;
    server->state = SERVER_READY;
    announce(server);
    return true;
}

void server_begin_drain(struct server *server)
{
    server->share_policy.draining = true;
    server->state = SERVER_DRAINING;
}

void server_stop(struct server *server)
{
    listener_close(server->admin_listener);
    listener_close(server->listener);
    share_close(server->share);
    workers_destroy(server->workers);
    context_close(&server->context);
    metrics_destroy(server->metrics);
    secrets_close(&server->secrets);
}

// Drivers and libraries use malloc, which keeps what they free. Trimming it would hold up jobs, so
// that waits until the pool has emptied.
static void trim_memory(struct server *server)
{
    pool_trim(server->context.pool, POOL_IDLE_TIME);
    bool is_empty = pool_stats(server->context.pool).resident == 0;
    if (is_empty && !server->pool_was_empty)
        malloc_trim(0);
    server->pool_was_empty = is_empty;
}

void server_tend(struct server *server)
{
    listener_sweep(server->listener);
    if (server->admin_listener)
        listener_sweep(server->admin_listener);
    workers_expire(server->workers);
    trim_memory(server);
    secrets_watch(&server->secrets);
}
