// Takes chosen rows of columns into new Arrow buffers. All are measured first, so that a result too
// large to hold is refused before any of it is written. A call that fails has set the error of the
// arena's account.
#ifndef CORE_TAKE_TAKE_H
#define CORE_TAKE_TAKE_H

#include "core/take/taken.h"

// The first `count`, in order, which are all that the nodes have.
bool take_select_all(const struct take *take, size_t count, struct selection *selection);

// The index of the first position that is not below `length`, or `count`. If there is none, and
// they add up as a permutation's do, they `seem_each_once`.
size_t take_find_stray(struct thread_pool *threads, const uint32_t *positions, size_t count,
                       size_t length, bool *seem_each_once);

// Adds a prepared node's arrays. With an `item_order`, it is of lists, and each is sorted by that.
bool take_measure(struct take *take, const struct node *node, struct selection selection,
                  const struct answer *item_order);

// Adds the one dictionary that a codebook's codes will count within, before those are filled.
bool take_measure_dictionary(struct take *take, struct codebook *codebook);

// Writes every byte of every array's buffers.
bool take_fill(struct take *take);

#endif
