// Writes the order, and marks the places at which ties and segments begin.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "table.glsl"

bool begins_segment(uint place)
{
    if (work.segment_offsets == 0)
        return place % work.segment_size == 0;
    uint low = 0, high = work.segments;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (U32_AT(work.segment_offsets, middle) < place)
            low = middle + 1;
        else
            high = middle;
    }
    return U32_AT(work.segment_offsets, low) == place;
}

void mark_segments(uint place)
{
    bool head = begins_segment(place);
    U32_AT(work.order, place) = place;
    store_byte(work.heads, place, head);
    if (work.segment_heads != 0)
        store_byte(work.segment_heads, place, head);
}

uint sorted_entry(uint entry)
{
    return min(U32_AT(work.sorted, entry), work.limit - 1);
}

// `limit` is the number of words, of which the first `count` were sorted.
void mark_round(uint entry)
{
    uint place = place_of(entry), own = sorted_entry(entry);
    if (work.order != work.sorted)
        U32_AT(work.order, place) = packed_position(own);
    if (work.heads == 0)
        return;
    uint64_t difference = entry != 0 ? word_of(own) ^ word_of(sorted_entry(entry - 1)) : ~0ul;
    store_byte(work.heads, place, difference != 0);
    if (work.group_shift < 64)
        store_byte(work.segment_heads, place, difference >> work.group_shift != 0);
    else if (work.places == 0 && work.segment_heads != 0)
        store_byte(work.segment_heads, place, entry == 0);
}

void do_work()
{
    uint index = group * THREADS + THREAD;
    if (index >= work.count)
        return;
    if (work.action == GPU_MARK_SEGMENTS)
        mark_segments(index);
    else
        mark_round(index);
}
