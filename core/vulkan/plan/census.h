// Plans the return of their bits to sorted zeros and NaNs, as shaders/long/census.comp explains.
#ifndef CORE_VULKAN_PLAN_CENSUS_H
#define CORE_VULKAN_PLAN_CENSUS_H

#include "core/vulkan/plan/planner.h"

// For long segments whose results will be decoded from words. Returns the work's `census`.
uint64_t census_prepare(struct planner *plan, size_t spans, uint32_t tile_size);

// For keys that go through no split, whose count would do this.
void census_plan_count(struct planner *plan, unsigned phase);

// Adds its steps, if one was prepared and is needed. The work's keys must be intact until then.
void census_plan(struct planner *plan);

#endif
