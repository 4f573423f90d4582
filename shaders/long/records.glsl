// What a split moves. A record is a key's word and, where indices are wanted, its origin, which breaks
// ties: no two are then equal, so the order that a split leaves them in does not matter. Where keys are
// wanted, equal words may change places, and a record's position serves as its origin.
//
// A 32-bit word lies beside its origin, so that a tile writes each bucket half as many runs.

layout(constant_id = GPU_CONSTANT_INDEXED) const bool INDEXED = true;

#ifndef RECORD_ACCESS
#define RECORD_ACCESS
#endif
layout(buffer_reference, std430, buffer_reference_align = 4) RECORD_ACCESS buffer Single { uint value; };
layout(buffer_reference, std430, buffer_reference_align = 8) RECORD_ACCESS buffer Pair { uvec2 value; };
#define SINGLE_AT(address, index) Single((address) + uint64_t(index) * 4).value
#define PAIR_AT(address, index) Pair((address) + uint64_t(index) * 8).value

uint origins[ITEMS];

bool precedes(word key, uint origin, word other_key, uint other_origin)
{
#if KEY_WORDS == 1
    return pack64(uvec2(origin, key)) < pack64(uvec2(other_origin, other_key));
#else
    // The lower 64 bits lend one to the top word. This has no branches.
    uint64_t low = pack64(uvec2(origin, key)), other_low = pack64(uvec2(other_origin, other_key));
    return pack64(uvec2(low >= other_low, key >> 32)) < pack64(uvec2(1, other_key >> 32));
#endif
}

// Where the records from `first` on have their words and their origins.
struct Records {
    uint64_t keys, origins;
    bool indexed;
};

Records records_at(uint64_t keys, uint64_t origins, uint first, bool indexed)
{
    uint size = KEY_WORDS == 2 || indexed ? 8 : 4;
    return Records(keys + uint64_t(first) * size, origins + uint64_t(first) * 4, indexed);
}

Records records_after(Records records, uint first)
{
    return records_at(records.keys, records.origins, first, records.indexed);
}

// If they are not indexed, `origin` is left as it is. `at` may be negative.
void load_record(Records from, int at, out word key, inout uint origin)
{
    uvec2 pair = KEY_WORDS == 2 || from.indexed ? PAIR_AT(from.keys, int64_t(at)) : uvec2(SINGLE_AT(from.keys, int64_t(at)));
    key = join_words(pair.x, pair.y);
    if (from.indexed)
        origin = KEY_WORDS == 2 ? SINGLE_AT(from.origins, int64_t(at)) : pair.y;
}
