// Plans the sort of long segments by splits, which shaders/long/split.glsl explains.
#ifndef CORE_VULKAN_PLAN_SPLIT_H
#define CORE_VULKAN_PLAN_SPLIT_H

#include "core/vulkan/plan/planner.h"

// The splits that a segment needs.
unsigned split_levels(const struct kernel_set *set, size_t length);

// The work's results may be used as scratch, so they are not in exposed memory.
void split_plan(struct planner *plan);

#endif
