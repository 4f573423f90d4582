// A tile: up to TILE consecutive keys of one row, spread over a workgroup's registers.
// Subgroups take consecutive spans, and within a span item i is the i-th group of LANES keys.
#include "keys.glsl"

uint tile_length;
uint tile_items; // items in use: a short tile is shared evenly and costs less
uint tile_first; // the position of this invocation's first item

#ifdef VARIANT_FULL
#define EACH_ITEM(i) UNROLLED(i, ITEMS)
#else
#define EACH_ITEM(i) UNROLLED(i, ITEMS) if (i / 4 * 4 < tile_items)
#endif

void open_tile(uint length)
{
    tile_length = min(length, TILE);
#ifdef VARIANT_FULL
    tile_items = ITEMS;
#else
    // Items come in fours, which leaves the compiler straight code to interleave.
    tile_items = divide_up(tile_length, THREADS * 4) * 4;
#endif
    tile_first = SUBGROUP * LANES * tile_items + LANE;
}

uint position(uint item)
{
    return tile_first + item * LANES;
}

bool holds(uint item)
{
    return position(item) < min(tile_length, tile_first + tile_items * LANES);
}

void load_tile(uint start)
{
    uint at[ITEMS];
    bool present[ITEMS];
    UNROLLED(i, ITEMS) {
        at[i] = i * LANES;
        present[i] = holds(i);
    }
    load_keys(run.keys + uint64_t(start + tile_first) * run.key_size, at, present);
}
