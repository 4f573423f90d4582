// Finds the GPU, or says why there is none.
#ifndef DAEMON_SERVICE_GPU_H
#define DAEMON_SERVICE_GPU_H

#include "core/context.h"
#include "daemon/service/config.h"

// Gives the context the device that the configuration chooses, and logs which.
bool gpu_open(const struct config *config, struct context *context, struct error *error);

void gpu_print_devices(FILE *out);

#endif
