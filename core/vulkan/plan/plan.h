// Chooses the steps that sort a piece.
#ifndef CORE_VULKAN_PLAN_PLAN_H
#define CORE_VULKAN_PLAN_PLAN_H

#include "core/vulkan/batch/batch.h"

// Plans about `budget` of work from the attempt's next segment, to begin in `batch`.
// NULL if there is no memory for it at present.
struct piece *plan_piece(struct attempt *attempt, struct batch *batch, struct heap *heap,
                         struct spares *spares, int64_t budget);

// Adds the argsort of one segment of unsigned words, from the device's memory to the device's
// memory.
void plan_resident_sort(struct piece *piece, struct heap *heap, uint64_t words, unsigned word_size,
                        size_t length, size_t limit, struct location results);

#endif
