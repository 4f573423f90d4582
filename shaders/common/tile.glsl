// A tile: up to TILE consecutive keys of one segment, spread over a workgroup's registers.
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
