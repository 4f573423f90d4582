// A split, first step: lists a parent's tiles, and chooses its splitters from a sample. The sample is
// at random positions, so no order of keys can mislead it.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#include "distribute.glsl"

#include "split.glsl"

shared word chosen[GPU_RADIX];

Bucket parent;
uint source;

// One key from each of tile_length slices of the parent.
word bits_at(uint number)
{
    uint length = parent.size / tile_length, longer = parent.size - length * tile_length;
    uint start = length * number + min(number, longer);
    uint bits = (work.seed ^ parent.start + start) * 0x9e3779b1;
    bits = (bits ^ bits >> 15) * 0x85ebca6b;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35;
    uint offset, fraction;
    umulExtended(bits, length + uint(number < longer), offset, fraction);
    return WORD_AT(work.keys, source + start + offset);
}

// A key that is chosen twice gets a bucket to itself: the first of its splitters is lowered by one.
word splitter(uint digit, uint fan_out)
{
    word key = chosen[digit];
    bool first = digit == 0 ? key != 0 : chosen[digit - 1] != key;
    return first && digit + 1 < fan_out && chosen[digit + 1] == key ? key - 1 : key;
}

void do_work()
{
    parent = find_parent(source);
    uvec2 tiles = part_of_list(parent, work.tile_size);
    for (uint tile = THREAD; tile < tiles.y; tile += THREADS)
        store_tile(tiles.x + tile, parent, tile * work.tile_size);

    Division division = division_of(group);
    if (parent.kept == 0) {
        if (THREAD == 0)
            division.in_order = 0;
        return;
    }
    uint fan_out = fan_out_of(parent);
    sort_tile(min(parent.size, fan_out * GPU_OVERSAMPLING));
    barrier();
    uint moved = 0;
    EACH_POSITION(at) {
        slots[states[at]] = at;
        moved |= states[at] ^ at;
    }
    moved = workgroup_or(moved);
    barrier();
    EACH_BIN(digit)
        chosen[digit] = digit + 1 < fan_out ? encode(bits_at(slots[(digit + 1) * tile_length / fan_out])) : PADDING;
    barrier();
    EACH_BIN(digit) division.splitters[digit] = splitter(digit, fan_out);
    if (THREAD == 0) {
        division.in_order = uint(moved == 0);
        division.depth = findMSB(fan_out - 1) + 1;
    }
}
