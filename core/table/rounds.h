// Packs a table's keys, by the ranges that they really have, into as few words as will hold them.
#ifndef CORE_TABLE_ROUNDS_H
#define CORE_TABLE_ROUNDS_H

#include "core/table/table.h"

// It may move the table from a device's sorter to the host's.
bool rounds_sort(struct sorted_table *table);

#endif
