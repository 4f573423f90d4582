// ARGSORTD_NO_ROW among the positions of a take.
#ifndef API_LIBRARY_NULL_ROWS_H
#define API_LIBRARY_NULL_ROWS_H

#include "api/library/table.h"

// Gives the table and its nodes one more row, which is null, and returns positions that have that
// row in place of no row; or NULL. It fails if any other position is outside the table.
const uint32_t *null_rows_add(struct given_table *table, struct node *nodes,
                              const uint32_t *positions, size_t count);

#endif
