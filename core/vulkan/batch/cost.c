#include "core/vulkan/batch/cost.h"

#include "core/base/numbers.h"

size_t cost_of_key(const struct sort *sort, bool crosses_bus)
{
    size_t size = sort->code.size, length = sort->segments.length, limit = sort->kept.length;
    size_t returned = sort_result_size(sort) * limit / max_size(length, 1);
    bool one_pass = length <= TUNE_GPU_TYPICAL_SEGMENT || cost_favours_selection(length, limit);
    size_t moved = one_pass ? max_size(size, returned) : size + returned;
    return size * (one_pass ? TUNE_GPU_SEGMENT_BYTE_PS : TUNE_GPU_LONG_BYTE_PS) +
           (crosses_bus ? moved * TUNE_BUS_BYTE_PS : 0);
}

int64_t cost_of_sort(const struct sort *sort)
{
    const struct segments *segments = &sort->segments;
    return cost_of(segments_total(segments), cost_of_key(sort, true)) +
           cost_of(segments->offsets ? segments->count : 0, TUNE_GPU_LISTED_SEGMENT_PS);
}
