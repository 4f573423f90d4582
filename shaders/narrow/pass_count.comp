// A pass, first step: the histogram of each tile's digits.
#version 460
#extension GL_GOOGLE_include_directive : require
#define BACKWARDS // so that the tiles which the scatter reads first are still in the cache
#include "../common/tile.glsl"

#include "pass.glsl"

shared uint histogram[GPU_RADIX];

void do_work()
{
    open_own_tile();
    if (work.level != 0 && in_order(segment_number))
        return;
    load_digits();
    encode_digits();
    if (WATCHES && work.level == 0 && tile_falls(segment.start + segment.before, segment.before) && LANE == 0)
        note_disorder(segment_number);

    EACH_BIN(digit) histogram[digit] = digit == GPU_RADIX - 1 ? tile_length - TILE : 0; // less the padding
    barrier();
    UNROLLED(i, ITEMS) atomicAdd(histogram[uint(keys[i]) & (GPU_RADIX - 1)], 1);
    barrier();
    EACH_BIN(digit) U32_AT(work.counts, uint64_t(group) * GPU_RADIX + digit) = histogram[digit];
}
