// Sorts one of the last split's buckets within a workgroup, and writes its results. It leaves to
// remainder.comp a bucket that is too long or too crowded, or whose coordinates tie.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#define RECORD_ACCESS readonly
#define EXCHANGE_WORDS (INDEXED ? TILE + USUAL_CROWD : KEY_WORDS * (TILE + ITEMS))
#define LEAST_EXCHANGE 0
#include "../long/slots.glsl"

#include "finish.glsl"

const uint MAX_ROUNDS = 16; // of sort_keys

uint coordinate_precedes(uint place, uint item)
{
    return uint(exchange[place] < coordinates[item]);
}

// Leaves the origins in order in the exchange. Coordinates that tie get the same place, so that the places
// add up to less than they should.
bool sort_origins()
{
    if (gather_crowds(1))
        return false;
    UNROLLED(i, ITEMS) exchange[place_in_crowd(states[i])] = coordinates[i];
    if (THREAD < USUAL_CROWD)
        exchange[TILE + THREAD] = ~0u;
    barrier();
    PLACE_WITHIN_CROWDS(coordinate_precedes)
    uint sum = 0;
    UNROLLED(i, ITEMS) sum += states[i];
    sum = workgroup_add(sum);
    UNROLLED(i, ITEMS) exchange[states[i]] = origins[i];
    barrier();
    return sum == TILE * (TILE - 1) / 2;
}

word key_at(uint place)
{
    return join_words(exchange[place * KEY_WORDS], exchange[place * KEY_WORDS + KEY_WORDS - 1]);
}

void put_key(uint place, word key)
{
    UNROLLED(w, KEY_WORDS) exchange[place * KEY_WORDS + w] = word_of(key, w);
}

// One step of Batcher's merge of sorted runs of keys, in pairs.
void merge_step(const uint run, const uint distance)
{
    [[unroll]] for (uint i = 0, other = distance; other < ITEMS; i++, other++) {
        if (((i & distance) == 0) == (distance == run) && (i ^ other) < 2 * run) {
            word low = min(keys[i], keys[other]);
            keys[other] = KEY_WORDS == 1 ? max(keys[i], keys[other]) : keys[i] ^ keys[other] ^ low;
            keys[i] = low;
        }
    }
}

// ITEMS keys, which are under 16.
void sort_block(uint first)
{
    UNROLLED(i, ITEMS) keys[i] = key_at(first + i);
    merge_step(1, 1);
    merge_step(2, 2), merge_step(2, 1);
    merge_step(4, 4), merge_step(4, 2), merge_step(4, 1);
    merge_step(8, 8), merge_step(8, 4), merge_step(8, 2), merge_step(8, 1);
    UNROLLED(i, ITEMS) put_key(first + i, keys[i]);
}

// Leaves the keys in order in the exchange. They are nearly so once they lie crowd by crowd. Invocations
// then sort blocks of them, which in turn lie across the seams of those before, until no seam is out of order.
bool sort_keys()
{
    gather_crowds(1);
    UNROLLED(i, ITEMS) put_key(place_in_crowd(states[i]), keys[i]);
    if (THREAD < ITEMS)
        put_key(TILE + THREAD, PADDING);
    barrier();
    for (uint round = 1; round <= MAX_ROUNDS; round += one) {
        uint first = THREAD * ITEMS + (round % 2 != 0 ? 0 : ITEMS / 2);
        uint seam = THREAD * ITEMS + (round % 2 != 0 ? ITEMS / 2 : ITEMS);
        if (round == 1 || key_at(seam - 1) > key_at(seam)) {
            sort_block(first);
            STORE_RELAXED(unfinished_round, round, gl_ScopeWorkgroup);
        }
        barrier();
        if (LOAD_RELAXED(unfinished_round, gl_ScopeWorkgroup) < round)
            return true;
    }
    return false;
}

word result_at(int place)
{
    return INDEXED ? exchange[place] : key_at(place);
}

bool sort_bucket(Bucket bucket)
{
    load_tile(records_of(bucket), bucket.size);
    spread_all();
    return INDEXED ? sort_origins() : sort_keys();
}

void do_work()
{
    group += work.skipped;
    Bucket bucket = load_bucket(work.buckets, group);
    if (INDEXED && IS_TIED(group) != 0)
        return;
    bool is_sorted = fits_tile(bucket) && sort_bucket(bucket);
    if (is_sorted)
        store_tile(bucket);
    sign_off(group, bucket, is_sorted);
}
