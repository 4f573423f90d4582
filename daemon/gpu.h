// Finds the GPU, or says why there is none.
#ifndef DAEMON_GPU_H
#define DAEMON_GPU_H

#include "core/vulkan/vulkan.h"
#include "daemon/config.h"

// Succeeds with no engine if the configuration can do without one.
bool gpu_start(const struct config *config, struct pool *pool, struct vulkan_engine **engine,
               struct error *error);

void gpu_print_devices(FILE *out);

#endif
