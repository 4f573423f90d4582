// Packs a table's keys, by the ranges that they really have, into as few words as will hold them.
#ifndef CORE_TABLE_ROUNDS_H
#define CORE_TABLE_ROUNDS_H

#include "core/table/host.h"

struct sorted_table {
    struct host_sorter host;
    struct sorter *sorter; // that one, or a device's
};

// It may move the table from a device's sorter to the host's.
bool rounds_sort(struct sorted_table *table);

// For a reader that wants the host's sort state. Its heads are whole only if the query has a rule
// for ties.
bool table_move_to_host(struct sorted_table *table, size_t limit);

#endif
