// Keeps the first `limit` keys of each tile's sorted order, without sorting: a radix select finds
// the last of them, from the most significant byte down. Survivors stay in input order, so ties are
// still exact when they are selected from again, or sorted.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "tile.glsl"

shared uint histogram[GPU_RADIX];
shared uvec3 boundary; // the digit in which the cut falls, the keys below it and the keys in it

// Every key with key >> shift below `prefix` survives, and so do the first `wanted` that equal it.
word prefix;
uint shift, wanted;

void find_boundary()
{
    uint bin = THREAD * BINS;
    uint total = 0;
    for (uint digit = bin; digit < min(bin + BINS, GPU_RADIX); digit++)
        total += histogram[digit];
    uint below = workgroup_exclusive_add(total);
    for (uint digit = bin; digit < min(bin + BINS, GPU_RADIX); digit++) {
        uint count = histogram[digit];
        histogram[digit] = 0;
        if (below < wanted && wanted <= below + count)
            boundary = uvec3(digit, below, count);
        below += count;
    }
}

void find_cut()
{
    for (uint digit = THREAD; digit < GPU_RADIX; digit += THREADS)
        histogram[digit] = 0;
    barrier();
    prefix = 0;
    shift = run.key_size * 8;
    wanted = min(run.limit, tile_length);
    do {
        shift -= 8;
        prefix <<= 8;
        EACH_ITEM(i) {
            word digit = (keys[i] >> shift) ^ prefix;
            if (digit < GPU_RADIX && holds(i))
                atomicAdd(histogram[uint(digit)], 1);
        }
        barrier();
        find_boundary();
        barrier();
        prefix |= boundary.x;
        wanted -= boundary.y;
    } while (shift > 0 && wanted < boundary.z);
}

// Counts keys under the cut in the low half of a word, and keys at it in the high half.
uint tally(uint item)
{
    word head = keys[item] >> shift;
    return !holds(item) || head > prefix ? 0 : head < prefix ? 1 : 1 << 16;
}

void main()
{
    if (!find_run())
        return;
    gpu_row row = find_tile();
    open_tile(row.size - row.tile * TILE);
    load_tile(row.start + row.tile * TILE);
    find_cut();

    uint mine = 0;
    EACH_ITEM(i) mine += tally(i);
    uint before = workgroup_sum_before(subgroupAdd(mine));

    uint last_tile = row.size - (run.tiles - 1) * TILE;
    uint survivors = (run.tiles - 1) * run.limit + min(run.limit, last_tile);
    uint first = group / run.tiles * survivors + row.tile * run.limit;
    EACH_ITEM(i) {
        uint kind = tally(i);
        if (subgroupBallot(kind != 0).xy == uvec2(0))
            continue;
        uint earlier = before + subgroupExclusiveAdd(kind);
        before = subgroupShuffle(earlier + kind, LANES - 1);
        if (kind == 1 || (kind != 0 && earlier >> 16 < wanted)) {
            uint to = first + (earlier & 0xffff) + min(earlier >> 16, wanted);
            uint index = row.tile * TILE + position(i);
            copy_key(row.start + index, to);
            U32_AT(run.target, to) = origin_of(row.start, index);
        }
    }
}
