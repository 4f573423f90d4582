// A tile: up to TILE consecutive keys of one row, spread over a workgroup's registers.
// Subgroups take consecutive spans, and within a span item i is the i-th group of LANES keys.
#include "keys.glsl"

uint tile_length;

void open_tile(uint length)
{
    tile_length = min(length, TILE);
}

// A short tile is padded and worked on whole: straight code measures a fifth faster than skipping.
uint position(uint item)
{
    return (SUBGROUP * ITEMS + item) * LANES + LANE;
}

bool holds(uint item)
{
    return position(item) < tile_length;
}

// With the bits that they came with.
void load_tile(uint start)
{
    uint at[ITEMS];
    bool present[ITEMS];
    UNROLLED(i, ITEMS) {
        at[i] = i * LANES;
        present[i] = holds(i);
    }
    load_keys(work.keys + uint64_t(start + position(0)) * work.key_size, at, present);
}

void encode_tile()
{
    bool present[ITEMS];
    UNROLLED(i, ITEMS) present[i] = holds(i);
    encode_keys(present);
}

// Whether this subgroup finds no key below the one before it. `index` is that of the tile's first in
// its row.
bool tile_rises(uint start, uint index)
{
    for (uint first = 0; first < tile_length; first += THREADS) {
        uint at = min(first + THREAD, tile_length - 1), before = at - uint(index + at != 0);
        bool falls = encode(load_bits(start + at)) < encode(load_bits(start + before));
        if (subgroup_count(subgroupBallot(falls).xy) != 0)
            return false;
    }
    return true;
}
