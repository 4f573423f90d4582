// Sorts short segments, many to a workgroup, with a bitonic network. An invocation holds ITEMS
// neighbouring entries of a segment; the rest are reached by shuffles, then through shared memory.
// An entry is a key above its index. No two are equal, so the network is stable, and padding,
// whose indices are the highest, follows even the largest key.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common/keys.glsl"

layout(constant_id = GPU_CONSTANT_SEGMENT) const uint SEGMENT = 32;

const uint SPAN = SEGMENT / ITEMS; // invocations to a segment
const uint SEGMENTS = TILE / SEGMENT;
const uint PLANE = TILE + TILE / 32;

shared uint planes[PLANE * (SPAN > LANES ? KEY_WORDS + 1 : KEY_WORDS)];
shared uvec2 extents[SEGMENTS]; // each segment's start and length
shared uint results[SEGMENTS];

uint indices[ITEMS];

// Memory is read with neighbouring lanes at neighbouring keys, and sorted with neighbouring keys in
// one lane. A word of padding after every 32 frees both views of bank conflicts.
uint striped(uint item)
{
    return item * THREADS + THREAD;
}

uint blocked(uint item)
{
    return THREAD * ITEMS + item;
}

uint padded(uint at)
{
    return at + at / 32;
}

// Vectors and mix() compile to selects, several times faster than 64-bit integers and ?: do.
#if KEY_WORDS == 1
#define whole uvec2
#define choice bvec2
bool less(whole a, whole b)
{
    return pack64(a) < pack64(b);
}
#else
#define whole uvec3
#define choice bvec3
bool less(whole a, whole b)
{
    return mix(pack64(a.yz) < pack64(b.yz), pack64(a.yz) <= pack64(b.yz), a.x < b.x);
}
#endif

whole keep(whole own, whole other, bool lesser)
{
    return mix(own, other, choice(less(other, own) == lesser));
}

uint keep(uint own, uint other, bool lesser)
{
    return mix(max(own, other), min(own, other), lesser);
}

void fetch_across(inout whole entries[ITEMS], uint mask)
{
    if (SPAN <= LANES || mask < LANES) {
        UNROLLED(i, ITEMS) entries[i] = subgroupShuffleXor(entries[i], mask);
        return;
    }
    barrier();
    UNROLLED(i, ITEMS) UNROLLED(w, KEY_WORDS + 1) planes[w * PLANE + striped(i)] = entries[i][w];
    barrier();
    UNROLLED(i, ITEMS) UNROLLED(w, KEY_WORDS + 1) entries[i][w] = planes[w * PLANE + (striped(i) ^ mask)];
}

void fetch_across(inout uint entries[ITEMS], uint mask)
{
    UNROLLED(i, ITEMS) entries[i] = subgroupShuffleXor(entries[i], mask);
}

#define entry whole
#include "bitonic.glsl"
#undef entry
#define entry uint
#include "bitonic.glsl"

// Of this invocation's segment.
word key_at(uint index)
{
    word key = 0;
    UNROLLED(w, KEY_WORDS) key |= word(planes[w * PLANE + padded(THREAD / SPAN * SEGMENT + index)]) << (32 * w);
    return key;
}

void sort_whole_keys()
{
    whole entries[ITEMS];
    UNROLLED(i, ITEMS) {
        entries[i].x = blocked(i) % SEGMENT;
        UNROLLED(w, KEY_WORDS) entries[i][w + 1] = planes[w * PLANE + padded(blocked(i))];
    }
    sort_segments(entries);
    UNROLLED(i, ITEMS) indices[i] = entries[i].x;
}

// What the lane before this one has last.
uint index_before()
{
    return subgroupShuffle(indices[ITEMS - 1], (LANE - 1) % LANES);
}

// Subgroup operations on 64-bit integers are an optional feature.
word subgroup_least(word key)
{
    uint top = subgroupMin(word_of(key, KEY_WORDS - 1));
    if (KEY_WORDS == 1)
        return top;
    return word(top) << (32 * (KEY_WORDS - 1)) | subgroupMin(word_of(key, KEY_WORDS - 1) == top ? uint(key) : ~0u);
}

// Whether no key of the subgroup's segments is below the one before it.
bool keys_rise()
{
    UNROLLED(i, ITEMS) keys[i] = key_at(indices[i]);
    word before = key_at(index_before());
    // It has no branch, as only some subgroups come here.
    uint falls = uint(THREAD % SPAN != 0) & uint(keys[0] < before);
    UNROLLED(i, ITEMS - 1) falls |= uint(keys[i + 1] < keys[i]);
    return subgroup_count(subgroupBallot(falls != 0).xy) == 0;
}

// Sorts entries of one word: the highest bits of the subgroup's range above the index. That takes a
// third of the work, and fails only if keys that tie in those bits are out of order.
bool sort_leading_bits()
{
    uint length = extents[THREAD / SPAN].y;
    word least = PADDING, most = 0;
    UNROLLED(i, ITEMS) {
        keys[i] = key_at(blocked(i) % SEGMENT);
        least = min(least, keys[i]);
        most = max(most, blocked(i) % SEGMENT < length ? keys[i] : 0);
    }
    least = subgroup_least(least);
    uint shift = 32 * KEY_WORDS - 1 - highest_bit(~subgroup_least(~most) - least | 1);
    UNROLLED(i, ITEMS) {
        uint bits = blocked(i) % SEGMENT < length ? word_of(keys[i] - least << shift, KEY_WORDS - 1) : ~0u;
        indices[i] = (bits & ~(SEGMENT - 1)) | blocked(i) % SEGMENT;
    }
    sort_segments(indices);

    uint nearest = indices[0] ^ index_before();
    UNROLLED(i, ITEMS - 1) nearest = min(nearest, indices[i] ^ indices[i + 1]);
    UNROLLED(i, ITEMS) indices[i] %= SEGMENT;
    return subgroup_count(subgroupBallot(nearest < SEGMENT).xy) == 0 || keys_rise();
}

void load_segments()
{
    for (uint own = THREAD; own < SEGMENTS; own += THREADS) {
        uint number = group * SEGMENTS + own;
        gpu_segment segment = number < work.segments ? find_segment(number) : gpu_segment(0, 0, 0, 0);
        extents[own] = uvec2(segment.start, segment.size);
        results[own] = segment.result;
    }
    barrier();

    uint at[ITEMS];
    bool present[ITEMS];
    UNROLLED(i, ITEMS) {
        uvec2 extent = extents[striped(i) / SEGMENT];
        at[i] = extent.x + striped(i) % SEGMENT;
        present[i] = striped(i) % SEGMENT < extent.y;
    }
    load_keys(work.keys, at, present);
    encode_keys(present);
    UNROLLED(i, ITEMS) UNROLLED(w, KEY_WORDS) planes[w * PLANE + padded(striped(i))] = word_of(keys[i], w);
    barrier();
}

void store_segments()
{
    if (SPAN > LANES)
        barrier();
    else
        subgroup_sync();
    UNROLLED(i, ITEMS) planes[padded(blocked(i))] = indices[i];
    barrier();

    uint to[ITEMS], start[ITEMS];
    bool present[ITEMS];
    UNROLLED(i, ITEMS) {
        uvec2 extent = extents[striped(i) / SEGMENT];
        to[i] = results[striped(i) / SEGMENT] + striped(i) % SEGMENT;
        start[i] = extent.x;
        indices[i] = planes[padded(striped(i))];
        present[i] = striped(i) % SEGMENT < min(extent.y, work.limit);
    }
    store_results(to, start, indices, present);
}

void do_work()
{
    load_segments();
    if (SPAN > LANES || !sort_leading_bits())
        sort_whole_keys();
    store_segments();
}
