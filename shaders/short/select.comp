// Keeps the first `limit` keys of each tile's sorted order, without sorting: a radix select finds
// the last of them, from the highest bit that varies down. Survivors stay in input order, so ties
// are still exact when they are selected from again, or sorted.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common/tile.glsl"

shared uint histogram[GPU_RADIX];
shared uvec3 boundary; // the digit in which the cut falls, the keys below it and the keys in it
shared uvec2 surveys[SUBGROUPS * KEY_WORDS];

// Every key with key & mask below `prefix` survives, and so do the first `wanted` that equal it.
word mask, prefix;
uint wanted;

bool is_candidate(uint item)
{
    return holds(item) && (keys[item] & mask) == prefix;
}

// The bits that are set in some candidate, and those that are clear in some.
void survey(out word ones, out word zeros)
{
    ones = zeros = 0;
    UNROLLED(i, ITEMS) if (is_candidate(i)) {
        ones |= keys[i];
        zeros |= ~keys[i];
    }
    UNROLLED(w, KEY_WORDS) {
        uvec2 bits = subgroupOr(uvec2(word_of(ones, w), word_of(zeros, w)));
        if (LANE == 0)
            surveys[SUBGROUP * KEY_WORDS + w] = bits;
    }
    barrier();
    UNROLLED(w, KEY_WORDS) {
        uvec2 bits = uvec2(0);
        for (uint s = LANE; s < SUBGROUPS; s += LANES)
            bits |= surveys[s * KEY_WORDS + w];
        bits = subgroupOr(bits);
        ones |= word(bits.x) << (32 * w);
        zeros |= word(bits.y) << (32 * w);
    }
}

void find_boundary()
{
    uint total = 0;
    EACH_BIN(digit) total += histogram[digit];
    uint below = workgroup_exclusive_add(total);
    EACH_BIN(digit) {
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
    mask = prefix = 0;
    wanted = min(work.limit, tile_length);
    for (uint candidates = tile_length; wanted < candidates; candidates = boundary.z) {
        word ones, zeros;
        survey(ones, zeros);
        if ((ones & zeros) == 0)
            return;
        uint shift = max(highest_bit(ones & zeros) - 7, 0);
        UNROLLED(i, ITEMS) if (is_candidate(i))
            atomicAdd(histogram[uint(keys[i] >> shift) & (GPU_RADIX - 1)], 1);
        barrier();
        find_boundary();
        barrier();
        mask = ~word(0) << shift;
        prefix = (ones & (mask << 8)) | word(boundary.x) << shift;
        wanted -= boundary.y;
    }
}

// Counts keys under the cut in the low half of a word, and keys at it in the high half.
uint tally(uint item)
{
    word head = keys[item] & mask;
    return mix(0u, uint(head < prefix) | uint(head == prefix) << 16, holds(item));
}

void do_work()
{
    gpu_segment segment = find_segment(group / work.tile_count);
    uint tile = group % work.tile_count;
    open_tile(segment.size - tile * TILE);
    load_tile(segment.start + tile * TILE);
    encode_tile();
    find_cut();

    uint mine = 0;
    UNROLLED(i, ITEMS) mine += tally(i);
    uint before = workgroup_sum_before(subgroupAdd(mine));

    uint last_tile = segment.size - (work.tile_count - 1) * TILE;
    uint survivors = (work.tile_count - 1) * work.limit + min(work.limit, last_tile);
    uint first = group / work.tile_count * survivors + tile * work.limit;
    UNROLLED(i, ITEMS) {
        uint kind = tally(i);
        uvec2 under = subgroupBallot(kind == 1).xy, at = subgroupBallot(kind > 1).xy, lower = gl_SubgroupLtMask.xy;
        uint earlier = before + subgroup_count(under & lower) + (subgroup_count(at & lower) << 16);
        before += subgroup_count(under) + (subgroup_count(at) << 16);
        if (kind == 1 || (kind != 0 && earlier >> 16 < wanted)) {
            uint to = first + (earlier & 0xffff) + min(earlier >> 16, wanted);
            uint index = tile * TILE + position(i);
            store_bits(work.moved_keys, to, load_bits(segment.start + index));
            U32_AT(work.moved_origins, to) = origin_of(segment.start, index);
        }
    }
}
