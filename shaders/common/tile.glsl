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
    return int(item * LANES) < int(tile_length - position(0));
}

// With the bits that they came with. Items past the end repeat the last key, which spares the loads any test.
uint within_tile(uint item)
{
    return min(position(0) + item * LANES, tile_length - 1);
}

void load_tile(uint start)
{
    uint64_t address = work.keys + uint64_t(start) * work.key_size;
#define LOAD_TILE(AT, type) UNROLLED(i, ITEMS) keys[i] = word(AT(address, within_tile(i)))
    EITHER_SIZE(LOAD_TILE);
}

void encode_tile()
{
    bool present[ITEMS];
    UNROLLED(i, ITEMS) present[i] = holds(i);
    encode_keys(present);
}

// Whether one of this subgroup's encoded keys is below the one before it. The tile is at `start`, and
// has `before` keys of its segment before it.
bool tile_falls(uint start, uint before)
{
    uint first = position(0) - LANE;
    word last = before + first != 0 && first < tile_length ? encode(load_bits(start + first - 1)) : 0;
    bool falls = false;
    UNROLLED(i, ITEMS) {
        word offered = LANE == LANES - 1 ? last : keys[i], previous = 0;
        UNROLLED(w, KEY_WORDS) previous |= word(subgroupShuffle(word_of(offered, w), (LANE - 1) % LANES)) << 32 * w;
        falls = (previous > keys[i] && holds(i)) || falls;
        last = keys[i];
    }
    return subgroup_count(subgroupBallot(falls).xy) != 0;
}
