// Gives a device the arrays that it will take sooner than the CPU would.
#ifndef CORE_TAKE_OFFLOAD_H
#define CORE_TAKE_OFFLOAD_H

#include "core/take/taken.h"

// Marks those that it fills. The rest, whatever the reason, are left for the CPU.
void offload_arrays(const struct take *take, bool stays_in_cache);

#endif
