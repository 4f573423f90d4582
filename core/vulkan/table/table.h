// A table sorted on the device. Its key columns go up once, and between rounds the host learns only
// the statistics, and how many rows still tie.
#ifndef CORE_VULKAN_TABLE_TABLE_H
#define CORE_VULKAN_TABLE_TABLE_H

#include "core/vulkan/table/workspace.h"

// The table has a row, and no limit of 0. NULL if the device or the account has failed it.
struct sorter *device_sorter_open(struct workspace workspace, const struct query *query);

#endif
