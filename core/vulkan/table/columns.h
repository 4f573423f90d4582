// Puts a table's key columns within the device's reach, each when it is first needed.
#ifndef CORE_VULKAN_TABLE_COLUMNS_H
#define CORE_VULKAN_TABLE_COLUMNS_H

#include "core/vulkan/table/workspace.h"

// It starts zeroed but for its query.
struct device_columns {
    const struct query *query;
    struct location source;                    // a copy of the query's, if one was made
    uint64_t addresses[QUERY_MAX_COLUMNS + 1]; // of the gpu_columns; 0 until they are there
    void *descriptions;                        // the host's copy of the latest
};

// The size of a column's buffers.
size_t columns_bytes(const struct query *query, const struct column *column);

// As workspace_begin, with the column's uploads as the first steps if it has not had them.
// `wanted` is the number of its rows that will be read.
bool columns_begin(struct device_columns *columns, struct workspace *workspace,
                   const struct column *column, size_t wanted);

struct gpu_field columns_field(const struct device_columns *columns, const struct bit_field *field);

#endif
