// The daemon's settings, from flags and from their twins in the environment.
#ifndef DAEMON_SERVICE_CONFIG_H
#define DAEMON_SERVICE_CONFIG_H

#include "core/base/error.h"
#include "daemon/net/pace.h"

#include <build.h>
#include <stdint.h>
#include <stdio.h>

// Strings belong to the arguments or the environment, and are NULL if unset. Times are nanoseconds.
struct config {
    const char *listen, *admin_listen;
    const char *token_file, *tls_cert, *tls_key, *cors_origin;
    const char *device, *pipeline_cache;
    size_t engine, log_level;
    size_t max_body, max_keys, max_connections, memory, max_shared;
    size_t threads, io_threads;
    int64_t drain_timeout, idle_timeout, queue_timeout, gpu_timeout;
    struct pace pace;
    bool require_gpu, public_metrics, list_devices, self_test, version, help;
};

bool config_read(struct config *config, char *const *arguments, struct error *error);
void config_print_help(FILE *out);

#endif
