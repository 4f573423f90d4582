// A split, second step: finds each key's digit, which names its bucket, and each tile's histogram.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#define BACKWARDS // so that the tiles which the scatter reads first are still in the cache
#include "../common/tile.glsl"

#include "split.glsl"

shared uint histogram[GPU_RADIX];
shared word tree[GPU_RADIX]; // node n has children 2n and 2n + 1, which spares the first levels any bank conflict

uint digits[ITEMS];

void plant_tree(Division division, uint depth)
{
    for (uint node = THREAD + 1; node < 1u << depth; node += THREADS)
        tree[node] = division.splitters[((2 * node + 1) << (depth - 1 - findMSB(node))) - (1u << depth) - 1];
}

void search_tree(uint depth)
{
    UNROLLED(i, ITEMS) digits[i] = 1;
    for (uint level = 0; level < depth; level++)
        UNROLLED(i, ITEMS) digits[i] = 2 * digits[i] + (keys[i] > tree[digits[i]] ? 1 : 0);
    UNROLLED(i, ITEMS) digits[i] -= 1u << depth;
}

// Whether this invocation finds no key below the one before it. `index` is that of the tile's first in
// its segment.
bool tile_rises(uint start, uint index)
{
    for (uint at = THREAD; at < tile_length; at += THREADS)
        if (encode(load_bits(start + at)) < encode(load_bits(start + at - uint(index + at != 0))))
            return false;
    return true;
}

void count_digits(Tile tile)
{
    Division division = division_of(tile.division);
    open_tile(tile.size);
    load_tile(tile.source);
    uint depth = min(division.depth, 8);
    plant_tree(division, depth);
    if (LOAD_RELAXED(division.in_order, gl_ScopeDevice) != 0 && !tile_rises(tile.source, tile.index))
        STORE_RELAXED(division.in_order, 0u, gl_ScopeDevice);
    encode_tile();
    barrier();
    search_tree(depth);
    // The padding is counted in the last bucket, and then taken out again.
    UNROLLED(i, ITEMS) digits[i] = mix(GPU_RADIX - 1, digits[i], holds(i));
    if (THREAD == 0)
        atomicAdd(histogram[GPU_RADIX - 1], tile_length - TILE);
    UNROLLED(i, ITEMS) atomicAdd(histogram[digits[i]], 1);
    UNROLLED(i, ITEMS) if (i % 4 == 3)
        DIGITS_AT(i) = digits[i & ~3] | digits[i & ~2] << 8 | digits[i & ~1] << 16 | digits[i] << 24;
}

void do_work()
{
    Tile tile = find_tile();
    EACH_BIN(digit) histogram[digit] = 0;
    if (tile.size != 0)
        count_digits(tile);
    barrier();
    EACH_BIN(digit) U32_AT(work.counts, group * GPU_RADIX + digit) = histogram[digit];
}
