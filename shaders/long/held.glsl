// Up to TILE records that a workgroup holds in order to sort them, and the scale that fits them.
//
// A short tile is padded and worked on whole, as straight code is much the quicker. ITEMS is odd, which
// spares a scan any bank conflict.
#include "../common/keys.glsl"

#include "records.glsl"
#include "scale.glsl"

// The items that most tiles need, if one branch is to skip the others.
#ifndef USUAL_ITEMS
#define USUAL_ITEMS ITEMS
#endif
#define EACH_ITEM(i, body)                                                                         \
    UNROLLED(i, USUAL_ITEMS) { body; }                                                             \
    if (USUAL_ITEMS < ITEMS && tile_length > USUAL_ITEMS * THREADS)                                \
        [[unroll]] for (uint i = USUAL_ITEMS; i < ITEMS; i++) { body; }

uint tile_length;

uint position(uint item)
{
    return item * THREADS + THREAD;
}

bool holds(uint item)
{
    return int(item * THREADS) < int(tile_length - THREAD);
}

// The clamp is relative to the item, which keeps no position in a register.
void load_item(Records from, uint item)
{
    origins[item] = position(item);
    load_record(records_after(from, item * THREADS), min(int(THREAD), int(tile_length - 1 - item * THREADS)), keys[item], origins[item]);
}

// Items past the end repeat the last record. Without origins of their own, records get their positions.
void load_tile(Records from, uint length)
{
    tile_length = min(length, TILE);
    EACH_ITEM(i, load_item(from, i))
}

// For the numbers from 0 to `span`. It is a little short, however the device rounds.
uint stride_for(uint span)
{
    precise float stride = 4294900000.0 / (float(span) + 1);
    return max(uint(stride), 1);
}

word subgroup_greatest(word value)
{
    uint top = subgroupMax(word_of(value, KEY_WORDS - 1));
    return KEY_WORDS == 1 ? top : join_words(subgroupMax(word_of(value, KEY_WORDS - 1) == top ? uint(value) : 0), top);
}

// The greatest of each, and the complement of the least.
struct Extremes {
    word low, high;
    uint low_origin, high_origin;
    uint zeros; // at the end of a long word; only its least
};

shared Extremes extremes[SUBGROUPS];

Extremes wider_of(Extremes a, Extremes b)
{
    return Extremes(max(a.low, b.low), max(a.high, b.high), max(a.low_origin, b.low_origin), max(a.high_origin, b.high_origin),
                    max(a.zeros, b.zeros));
}

Extremes subgroup_widest(Extremes own)
{
    return Extremes(subgroup_greatest(own.low), subgroup_greatest(own.high),
                    INDEXED ? subgroupMax(own.low_origin) : ~0u, INDEXED ? subgroupMax(own.high_origin) : 0,
                    INDEXED && KEY_WORDS == 2 ? subgroupMax(own.zeros) : ~0u);
}

// A barrier must separate two calls.
Extremes workgroup_widest(Extremes own)
{
    own = subgroup_widest(own);
    if (LANE == 0)
        extremes[SUBGROUP] = own;
    barrier();
    if (SUBGROUPS <= LANES)
        return subgroup_widest(extremes[LANE % SUBGROUPS]);
    EACH_SUBGROUP(s) own = wider_of(own, extremes[s]);
    return subgroup_widest(own);
}

uint trailing_zeros(uint64_t bits)
{
    return min(uint(findLSB(uint(bits))), uint(findLSB(uint(bits >> 32) | 1u << 31)) + 32);
}

// Of the workgroup's records. If they are `all_there_are`, zeros that end all their words are dropped, as a
// double that holds an integer has many.
Scale measure_records(bool all_there_are)
{
    word low = keys[0], high = keys[0], ones = 0;
    uint low_origin = origins[0], high_origin = origins[0];
    EACH_ITEM(i, low = min(low, keys[i]); high = max(high, keys[i]); ones |= keys[i];
              low_origin = min(low_origin, origins[i]); high_origin = max(high_origin, origins[i]))
    Extremes all = workgroup_widest(Extremes(~low, high, ~low_origin, high_origin, ~trailing_zeros(ones)));

    word span = all.high - ~all.low;
    uint zeros = all_there_are ? ~all.zeros : 0, drop = KEY_WORDS == 2 ? max(highest_bit(span) - 28, int(zeros)) : 0;
    return Scale(~all.low, all.high, drop, stride_for(uint(span >> drop)), ~all.low_origin, all.high_origin,
                 drop > zeros ? 0 : stride_for(all.high_origin - ~all.low_origin), 0, 0, ~all.zeros);
}
