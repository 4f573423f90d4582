// A value read at a random position costs a whole cache line, and most of that is wasted. So a
// large column is taken in two passes, neither of which leaves the cache. The first takes the
// values block by block of the source. The second reads those blocks as so many streams, and
// interleaves them. Both are ordinary gathers, and every column goes by the same two lists.
#ifndef CORE_TAKE_ROUTE_H
#define CORE_TAKE_ROUTE_H

#include "core/base/threads.h"
#include "core/memory/arena.h"

struct route {
    uint32_t *by_block; // the positions, in a stable order of their blocks
    uint32_t *places;   // where each position went in that
    size_t block;       // rows
};

// The positions are below `length`. The route is left empty if they mostly follow one another.
bool route_plan(struct route *route, const uint32_t *positions, size_t count, size_t length,
                struct thread_pool *threads, struct arena *arena);

#endif
