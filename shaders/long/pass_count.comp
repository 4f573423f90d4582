// A pass, first step: the histogram of each tile's digits.
#version 460
#extension GL_GOOGLE_include_directive : require
#define BACKWARDS // so that the tiles which the scatter reads first are still in the cache
#include "../common/tile.glsl"

#include "pass.glsl"

shared uint histogram[GPU_RADIX];

// Whether a key of this subgroup's is below the one before it.
bool words_fall(uint words[ITEMS])
{
    uint first = segment.before + position(0) - LANE;
    uint last = first != 0 && first < segment.size ? uint(encode(load_bits(segment.start + first - 1))) : 0;
    bool falls = false;
    UNROLLED(i, ITEMS) {
        falls = subgroupShuffle(LANE == LANES - 1 ? last : words[i], (LANE - 1) % LANES) > words[i] || falls;
        last = words[i];
    }
    return subgroup_count(subgroupBallot(falls).xy) != 0;
}

void do_work()
{
    open_own_tile();
    if (work.level != 0 && in_order(segment_number))
        return;
    uint words[ITEMS];
    load_digits(words);
    if (WATCHES && work.level == 0 && words_fall(words) && LANE == 0)
        note_disorder(segment_number);

    EACH_BIN(digit) histogram[digit] = 0;
    barrier();
    UNROLLED(i, ITEMS) if (holds(i))
        atomicAdd(histogram[words[i] & (GPU_RADIX - 1)], 1);
    barrier();
    EACH_BIN(digit) U32_AT(work.counts, uint64_t(group) * GPU_RADIX + digit) = histogram[digit];
}
