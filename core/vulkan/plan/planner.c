#include "core/vulkan/plan/planner.h"

struct location planner_take_scratch(struct planner *plan, size_t size)
{
    return piece_take_scratch(plan->piece, plan->heap, size);
}

void planner_dispatch(struct planner *plan, unsigned phase, struct dispatch_step dispatch,
                      int64_t cost)
{
    struct piece *piece = plan->piece;
    if (dispatch.list)
        dispatch.work.segments = dispatch.list->count;
    piece->steps[piece->step_count++] =
        (struct step){phase, cost + plan->bus_cost, .dispatch = dispatch};
    plan->bus_cost = 0;
}

void planner_take_sides(struct planner *plan, struct side sides[2], unsigned count, size_t keys,
                        bool origins)
{
    const struct gpu_work *work = &plan->work;
    bool results_fit = !work->wants_keys && work->result_count == keys;
    for (unsigned side = 0; side < 2 && side < count; side++) {
        sides[side].keys = location_address(
            side && plan->upload.memory ? plan->upload
                                        : planner_take_scratch(plan, keys * work->key_size));
        if (origins)
            sides[side].origins =
                side && results_fit
                    ? work->results
                    : location_address(planner_take_scratch(plan, keys * sizeof(uint32_t)));
    }
}
