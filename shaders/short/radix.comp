// Sorts a segment within one workgroup, a byte at a time from the least significant.
// An entry is 16 bits of a key above the key's index, so a pass moves one word whatever the key's
// width. After two passes the keys' owners publish the next 16 bits.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common/rank.glsl"

// A bit for each byte in which the segment's keys differ. The other bytes need no pass.
uint varying_bytes(word first)
{
    word difference = 0;
    UNROLLED(i, ITEMS) difference |= holds(i) ? keys[i] ^ first : 0;
    uint bytes = 0;
    UNROLLED(b, KEY_WORDS * 4) bytes |= (uint(difference >> (8 * b)) & 0xff) != 0 ? 1u << b : 0;
    return workgroup_or(bytes);
}

uint entry_of(uint item, uint byte)
{
    return (uint(keys[item] >> (8 * byte)) << 16) | position(item);
}

void sort_entries(uint shift)
{
    barrier();
    rank_entries(shift, false);
    barrier();
    UNROLLED(i, ITEMS) exchange[places[i]] = entries[i];
    barrier();
    UNROLLED(i, ITEMS) entries[i] = exchange[position(i)];
}

void do_work()
{
    gpu_segment segment = find_segment(group);
    open_tile(segment.size);
    load_tile(segment.start);
    encode_tile();
    uint pending = varying_bytes(encode(load_bits(segment.start)));

    uint low = pending != 0 ? findLSB(pending) : 0; // the lower of the two bytes in the entries
    UNROLLED(i, ITEMS) entries[i] = entry_of(i, low);
    for (; pending != 0; pending &= pending - 1) {
        uint byte = findLSB(pending);
        if (byte > low + 1) {
            low = byte;
            UNROLLED(i, ITEMS) exchange[position(i)] = entry_of(i, low);
            barrier();
            UNROLLED(i, ITEMS) entries[i] = exchange[entries[i] & 0xffff];
        }
        sort_entries(16 + 8 * (byte - low));
    }

    uint to[ITEMS], start[ITEMS];
    bool present[ITEMS];
    tile_length = min(tile_length, work.limit);
    UNROLLED(i, ITEMS) {
        to[i] = segment.result + position(i);
        start[i] = segment.start;
        entries[i] &= 0xffff;
        present[i] = holds(i);
    }
    store_results(to, start, entries, present);
}
