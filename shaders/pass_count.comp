// A pass, first step: the histogram of each tile's digits.
#version 460
#extension GL_GOOGLE_include_directive : require
#define BACKWARDS // so that the tiles which the scatter reads first are still in the cache
#include "tile.glsl"

#include "pass.glsl"

shared uint histogram[GPU_RADIX];

void do_work()
{
    open_own_tile();
    bool rises = in_order();
    uint words[ITEMS];
    load_digits(words);
    if (rises && work.level != 0)
        return;
    if (rises && !tile_rises(row.start + row.before, row.before))
        DISORDER = work.seed;

    EACH_BIN(digit) histogram[digit] = 0;
    barrier();
    UNROLLED(i, ITEMS) if (holds(i))
        atomicAdd(histogram[words[i] & (GPU_RADIX - 1)], 1);
    barrier();
    EACH_BIN(digit) U32_AT(work.counts, uint64_t(group) * GPU_RADIX + digit) = histogram[digit];
}
