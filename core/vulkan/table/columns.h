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

enum { COLUMN_MAX_BUFFERS = 1 << 16 };

struct column_size {
    size_t bytes, buffers;
    size_t description; // bytes of its gpu_column, with its chunks and their texts
};

struct column_size columns_size(const struct query *query, const struct column *column);

// For one piece, which has room for a copy of each buffer and one more. `description` is the host's
// side of that one. Returns the address of its gpu_column.
uint64_t columns_upload(const struct query *query, const struct column *column,
                        struct workspace *workspace, void *description);

// As workspace_begin, with the column's uploads as the first steps if it has not had them.
// `wanted` is the number of its rows that will be read.
bool columns_begin(struct device_columns *columns, struct workspace *workspace,
                   const struct column *column, size_t wanted);

struct gpu_field columns_field(const struct device_columns *columns, const struct bit_field *field);

#endif
