#include "core/vulkan/plan/census.h"

enum { QUAD_SIZE = 4 * sizeof(uint32_t) };
enum level { COUNTING, PLACING, COPYING };

static size_t segment_count(struct planner *plan)
{
    const struct list *list = planner_long_segments(plan);
    return list ? list->count : plan->work.segments;
}

static void dispatch(struct planner *plan, unsigned phase, enum level level)
{
    size_t groups = segment_count(plan) * (level == PLACING ? 1 : plan->work.tile_count);
    struct dispatch_step step = {
        plan->set->census, (uint32_t)groups, planner_long_segments(plan), {plan->work}};
    step.work.level = level;
    if (plan->work.census)
        planner_dispatch(plan, phase, step, 0);
}

uint64_t census_prepare(struct planner *plan, size_t spans, uint32_t tile_size)
{
    if (!plan->work.wants_keys || !plan->work.sign)
        return 0;
    plan->work.tile_count = (uint32_t)spans;
    plan->work.tile_size = tile_size;
    return plan->work.census = location_address(
               planner_take_scratch(plan, segment_count(plan) * (1 + spans) * QUAD_SIZE));
}

void census_plan_count(struct planner *plan, unsigned phase)
{
    dispatch(plan, phase, COUNTING);
}

void census_plan(struct planner *plan)
{
    dispatch(plan, PHASE_REMAINDER, PLACING);
    dispatch(plan, PHASE_CENSUS, COPYING);
}
