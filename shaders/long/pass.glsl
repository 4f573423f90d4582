// A pass sorts long segments stably by one byte of their keys, which have up to four. Its steps are
// pass_count, pass_scan and pass_scatter.
//
// Between passes a segment is its origins and its `digits`, which are the bytes yet to be sorted by, and
// so narrow and then are gone. Where keys are wanted, their bits stand in for their origins.
#include "disorder.glsl"

gpu_segment segment; // with the keys before this workgroup's tile
uint segment_number, tile_number;

void open_own_tile()
{
    segment_number = work.list != 0 ? group : group / work.tile_count;
    segment = find_segment(segment_number);
    if (work.list == 0)
        segment.before = group % work.tile_count * TILE;
    tile_number = segment.before / TILE;
    open_tile(segment.size - segment.before);
}

// Of the elements of `digits`, as a pass reads them.
uint digits_size(uint level)
{
    uint left = work.key_size - level;
    return left == 3 ? 4 : left;
}

#define LOAD_WORDS(AT, type) UNROLLED(i, ITEMS) words[i] = holds(i) ? uint(AT(address, i * LANES)) : ~0u

// Words whose low bytes are this pass's digits. The first pass takes them from the keys themselves.
void load_digits(out uint words[ITEMS])
{
    uint size = digits_size(work.level);
    uint64_t address = work.digits + uint64_t(segment.start + segment.before + position(0)) * size;
    if (work.level == 0) {
        load_tile(segment.start + segment.before);
        encode_tile();
        UNROLLED(i, ITEMS) words[i] = uint(keys[i]);
    } else {
        BY_SIZE(size, LOAD_WORDS);
    }
}
