// Sorts one of the last split's buckets within a workgroup. The rare one that is longer than a tile is
// copied if it is in order, as equal keys are. If not, it is sorted a tile at a time, and those are merged.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#include "distribute.glsl"

#include "split.glsl"

// The merge reads what other invocations wrote.
layout(buffer_reference, std430, buffer_reference_align = 4 * KEY_WORDS) coherent buffer Keys { word at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer Origins { uint at[]; };

// A sample all but never leaves a longer bucket, but a batch that never ran may.
const uint MAX_TILES = 16;

Bucket bucket;
uint tile_start;

word bits_at(uint at)
{
    return WORD_AT(work.keys, tile_start + at);
}

uint origin_at(uint at)
{
    return U32_AT(work.origins, tile_start + at);
}

void place_key(uint at, word bits)
{
    slots[states[at]] = uint(bits);
    if (KEY_WORDS == 2)
        gaps[states[at]] = word_of(bits, KEY_WORDS - 1);
}

void place_origin(uint at, uint origin)
{
    slots[states[at]] = origin;
}

// Both read the whole tile before they write the first `count` of it in order.
void move_keys(Keys to, uint count)
{
    barrier();
    EACH_LOADED(word, bits_at, place_key)
    barrier();
    [[dont_unroll]] for (uint at = THREAD; at < count; at += THREADS)
        to.at[at] = slots[at] | (KEY_WORDS == 2 ? word(gaps[at]) << 32 * (KEY_WORDS - 1) : 0);
}

void move_origins(Origins to, uint count)
{
    barrier();
    EACH_LOADED(uint, origin_at, place_origin)
    barrier();
    [[dont_unroll]] for (uint at = THREAD; at < count; at += THREADS)
        to.at[at] = slots[at];
}

Keys sorted_keys()
{
    return Keys(work.moved_keys + uint64_t(bucket.start) * 4 * KEY_WORDS);
}

Origins sorted_origins()
{
    return Origins(work.moved_origins + uint64_t(bucket.start) * 4);
}

// The keys of the sorted tile at `first` that go before the one at `at`.
uint count_preceding(uint first, uint at, word key)
{
    uint low = first, high = min(first + TILE, bucket.size);
    if (low <= at && at < high)
        return at - first;
    while (low < high) {
        uint middle = (low + high) / 2;
        word other = encode(sorted_keys().at[middle]);
        if (other < key || (other == key && middle < at))
            low = middle + 1;
        else
            high = middle;
    }
    return low - first;
}

void merge_tiles()
{
    for (uint at = THREAD; at < bucket.size; at += THREADS) {
        word bits = sorted_keys().at[at];
        uint place = 0;
        for (uint first = 0; first < bucket.size; first += TILE)
            place += count_preceding(first, at, encode(bits));
        if (place < bucket.kept && work.wants_keys != 0)
            WORD_AT(work.results, bucket.result + place) = bits;
        else if (place < bucket.kept)
            U32_AT(work.results, bucket.result + place) = sorted_origins().at[at];
    }
}

bool bucket_rises()
{
    bool falls = false;
    for (uint at = bucket.start + THREAD + 1; at < bucket.start + bucket.size; at += THREADS)
        falls = encode(WORD_AT(work.keys, at)) < encode(WORD_AT(work.keys, at - 1)) || falls;
    return workgroup_or(uint(falls)) == 0;
}

void copy_bucket()
{
    for (uint at = THREAD; at < bucket.kept; at += THREADS) {
        if (work.wants_keys != 0)
            WORD_AT(work.results, bucket.result + at) = WORD_AT(work.keys, bucket.start + at);
        else
            U32_AT(work.results, bucket.result + at) = U32_AT(work.origins, bucket.start + at);
    }
}

void do_work()
{
    bucket = load_bucket(work.buckets, group);
    gave_up = bucket.kept != 0 && bucket.size > MAX_TILES * TILE;
    if (bucket.kept == 0 || gave_up)
        return;
    bool merges = bucket.size > TILE;
    if (merges && bucket_rises()) {
        copy_bucket();
        return;
    }
    for (uint first = 0; first < bucket.size; first += TILE) {
        tile_start = bucket.start + first;
        sort_tile(bucket.size - first);
        uint to = merges ? tile_start : bucket.result, count = merges ? tile_length : bucket.kept;
        if (merges || work.wants_keys != 0)
            move_keys(Keys((merges ? work.moved_keys : work.results) + uint64_t(to) * 4 * KEY_WORDS), count);
        if (work.wants_keys == 0)
            move_origins(Origins((merges ? work.moved_origins : work.results) + uint64_t(to) * 4), count);
        if (!merges)
            return;
        memoryBarrierBuffer();
        barrier();
    }
    merge_tiles();
}
