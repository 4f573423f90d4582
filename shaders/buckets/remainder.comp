// Sorts the buckets that the other kernels have left. They are usually few, so a workgroup looks after many.
// One that is longer than a tile is sorted a tile at a time, where it lies, and the tiles are merged.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#define LEAST_EXCHANGE 0
#define RECORD_ACCESS coherent // the merge reads what other invocations wrote
#include "../long/distribute.glsl"

#include "finish.glsl"

// A sample all but never leaves a longer bucket, but a batch that never ran may.
const uint MAX_TILES = 16;

Bucket bucket;

Records records_from(uint first)
{
    return records_at(work.keys, work.origins, bucket.start + first, work.wants_keys == 0);
}

void store_record(Records to, uint at, word key, uint origin)
{
    if (KEY_WORDS == 2 || to.indexed)
        PAIR_AT(to.keys, at) = uvec2(key, KEY_WORDS == 2 ? word_of(key, KEY_WORDS - 1) : origin);
    else
        SINGLE_AT(to.keys, at) = uint(key);
    if (KEY_WORDS == 2 && to.indexed)
        SINGLE_AT(to.origins, at) = origin;
}

void store_result(uint place, word key, uint origin)
{
    if (work.wants_keys != 0)
        WORD_AT(work.results, bucket.result + place) = decode(load_decoder(), key);
    else
        U32_AT(work.results, bucket.result + place) = origin;
}

// In order, as the results may lie across the bus.
void store_sorted_tile(uint first)
{
    UNROLLED(i, ITEMS) put_record(states[i], keys[i], origins[i]);
    barrier();
    if (bucket.size <= TILE)
        for (uint at = THREAD; at < bucket.kept; at += THREADS)
            store_result(at, key_at(at), origin_at(at));
    else
        for (uint at = THREAD; at < tile_length; at += THREADS)
            store_record(records_from(first), at, key_at(at), origin_at(at));
    barrier();
}

bool sort_tiles()
{
    for (uint first = 0; first < bucket.size; first += TILE) {
        load_tile(records_from(first), bucket.size - first);
        if (!sort_tile())
            return false;
        store_sorted_tile(first);
    }
    return true;
}

// Adds to each record's place how many of another sorted tile's precede it.
void count_preceding(uint first, uint other_first)
{
    uint length = min(bucket.size - other_first, TILE);
    barrier();
    for (uint at = THREAD; at < length; at += THREADS) {
        word key;
        uint origin = other_first;
        load_record(records_from(other_first), int(at), key, origin);
        put_record(at, key, origin);
    }
    barrier();
    UNROLLED(i, ITEMS) {
        uint count = 0, origin = work.wants_keys != 0 ? first : origins[i];
        for (uint step = 1u << findMSB(length); step != 0; step /= 2) {
            uint at = min(count + step, length) - 1;
            count = precedes(key_at(at), origin_at(at), keys[i], origin) ? at + 1 : count;
        }
        states[i] += count;
    }
}

void merge_tile(uint first)
{
    load_tile(records_from(first), bucket.size - first);
    UNROLLED(i, ITEMS) states[i] = position(i);
    for (uint other = 0; other < bucket.size; other += TILE)
        if (other != first)
            count_preceding(first, other);
    UNROLLED(i, ITEMS) if (holds(i) && states[i] < bucket.kept)
        store_result(states[i], keys[i], origins[i]);
}

void do_work()
{
    list_pending(flags_of_left());
    for (uint entry = 0; entry < pending_count; entry++) {
        bucket = load_bucket(work.buckets, pending[entry]);
        gave_up = bucket.size > MAX_TILES * TILE || !sort_tiles();
        if (gave_up)
            return;
        if (bucket.size <= TILE)
            continue;
        memoryBarrierBuffer();
        barrier();
        for (uint first = 0; first < bucket.size; first += TILE)
            merge_tile(first);
        barrier();
    }
}
