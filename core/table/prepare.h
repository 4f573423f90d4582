// Readies a table's columns to be read. Collated strings become their sort keys, and a dictionary's
// entries are sorted once, so that its codes stand for their ranks.
#ifndef CORE_TABLE_PREPARE_H
#define CORE_TABLE_PREPARE_H

#include "core/engine/scheduler.h"

// It comes once, before the table is sorted or selected from.
bool table_prepare(const struct query *query, struct schedule *schedule, struct account *account);

#endif
