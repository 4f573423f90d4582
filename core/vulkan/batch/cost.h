// What work costs, in nanoseconds on the device that core/base/tuning.h describes.
#ifndef CORE_VULKAN_BATCH_COST_H
#define CORE_VULKAN_BATCH_COST_H

#include "core/base/tuning.h"
#include "core/engine/sort.h"

static inline int64_t cost_of(size_t count, size_t picoseconds)
{
    return (int64_t)(count * picoseconds / 1000);
}

// Whether it pays to select from such a segment before sorting it.
static inline bool cost_favours_selection(size_t length, size_t limit)
{
    return length > TUNE_NETWORK_LONGEST && limit * TUNE_SELECT_RATIO <= length;
}

// In picoseconds.
size_t cost_of_key(const struct sort *sort, bool crosses_bus);

// Of all the steps of a sort whose keys are on the host.
int64_t cost_of_sort(const struct sort *sort);

#endif
