// A split, last step: each tile is sorted by its digits in shared memory, and written to its buckets.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#include "../common/rank.glsl"

#include "split.glsl"

// What to add to a position in the sorted tile, by its digit, to get where it goes.
shared uint offsets[GPU_RADIX];

Tile tile;
uint start, end; // of what the parent may write

// Sorted entries hold a digit above the position that their key was loaded at.
uint target_of(uint item)
{
    return holds(item) ? offsets[entries[item] >> 16] + position(item) : end;
}

// The keys of a parent that is in order all go as if with digit 0.
void sort_entries(Division division, bool in_order)
{
    EACH_BIN(digit)
        offsets[digit] = start + (in_order ? tile.index : division.bases[digit] + scanned(group, digit));
    if (in_order) {
        UNROLLED(i, ITEMS) entries[i] = position(i);
        barrier();
        return;
    }
    UNROLLED(i, ITEMS) entries[i] = (places[i & ~3] >> i % 4 * 8 & 0xff) << 16 | position(i);
    rank_entries(16);
    EACH_BIN(digit) offsets[digit] -= exchange[digit];
    barrier();
    UNROLLED(i, ITEMS) exchange[places[i]] = entries[i];
    barrier();
    UNROLLED(i, ITEMS) entries[i] = exchange[position(i)];
}

// Puts a word for each key, as they were loaded, where the sorted entries can find it.
#define PUBLISH(words)                                                                             \
    barrier();                                                                                     \
    UNROLLED(i, ITEMS) exchange[position(i)] = words;                                              \
    barrier()

uint fetch(uint item)
{
    return exchange[entries[item] & 0xffff];
}

void move_keys(uint64_t address)
{
#if KEY_WORDS == 2
    PUBLISH(word_of(keys[i], 1));
    UNROLLED(i, ITEMS) keys[i] = pack64(uvec2(uint(keys[i]), fetch(i)));
#endif
    PUBLISH(uint(keys[i]));
    UNROLLED(i, ITEMS) {
        uint target = target_of(i);
        word bits = keys[i] ^ uint(keys[i]) | fetch(i);
        if (target < end)
            WORD_AT(address, target) = bits;
    }
}

void load_origins()
{
    uint64_t address = work.origins + uint64_t(tile.source + position(0)) * 4;
    UNROLLED(i, ITEMS) places[i] = holds(i) ? U32_AT(address, i * LANES) : 0;
}

void move_origins(uint64_t address)
{
    if (work.origins != 0) {
        PUBLISH(places[i]);
        UNROLLED(i, ITEMS) places[i] = fetch(i);
    } else {
        UNROLLED(i, ITEMS) places[i] = tile.index + (entries[i] & 0xffff);
    }
    UNROLLED(i, ITEMS) {
        uint target = target_of(i);
        if (target < end)
            U32_AT(address, target) = places[i];
    }
}

void do_work()
{
    UNROLLED(i, ITEMS) if (i % 4 == 0) places[i] = DIGITS_AT(i);
    tile = find_tile();
    if (tile.size == 0)
        return;
    open_tile(tile.size);
    load_tile(tile.source);
    Division division = division_of(tile.division);
    bool in_order = division.in_order != 0;
    start = in_order ? tile.parent.result : tile.parent.start;
    end = start + (in_order ? tile.parent.kept : min(division.reach, tile.parent.size));

    sort_entries(division, in_order);
    if (work.origins != 0)
        load_origins();
    if (!in_order || work.wants_keys != 0)
        move_keys(in_order ? work.results : work.moved_keys);
    if (work.wants_keys == 0)
        move_origins(in_order ? work.results : work.moved_origins);
}
