// Known answers from every kernel, before a device is trusted with a job.
#ifndef CORE_VULKAN_KNOWN_ANSWERS_H
#define CORE_VULKAN_KNOWN_ANSWERS_H

#include "core/base/clock.h"
#include "core/vulkan/batcher.h"

// Some drivers compile a pipeline at its first dispatch.
#define KNOWN_ANSWERS_ALLOWANCE (300 * SECOND)

// A new batcher that has passed, or NULL with the error set.
struct batcher *known_answers_open_batcher(const struct vulkan_options *options, struct heap *heap,
                                           struct error *error);

#endif
