// Plans the sort of long segments by passes, which shaders/long/pass.glsl explains.
#ifndef CORE_VULKAN_PLAN_PASS_H
#define CORE_VULKAN_PLAN_PASS_H

#include "core/vulkan/plan/planner.h"

// The work's results may be used as scratch, so they are not in exposed memory.
void pass_plan(struct planner *plan);

#endif
