// Takes rows on the device. Arrays go up, are gathered and come back through the batches' staging,
// as many to a piece as its memory allows. One that is too large by itself is left undone.
#ifndef CORE_VULKAN_TABLE_MOVES_H
#define CORE_VULKAN_TABLE_MOVES_H

#include "core/vulkan/table/workspace.h"

// The bytes that cross the bus for it.
size_t moves_traffic(const struct move *move);

// False if the device failed, or the job was cancelled. It leaves no error.
bool moves_perform(struct workspace workspace, const struct moves *moves);

#endif
