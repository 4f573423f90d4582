// A pass sorts long segments stably by one byte of their keys, which have one or two. Its steps are
// pass_count, pass_scan and pass_scatter.
//
// Between two passes a segment is its origins and its `digits`, which are the bytes yet to be sorted by.
// Where keys are wanted, their bits stand in for their origins.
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

// Leaves in `keys` the bits of the first pass, or the bytes of the second.
void load_digits()
{
    uint64_t address = work.digits + uint64_t(segment.start + segment.before);
    if (work.level == 0)
        load_tile(segment.start + segment.before);
    else
        UNROLLED(i, ITEMS) keys[i] = word(U8_AT(address, within_tile(i)));
}

// Their low bytes are then this pass's digits.
void encode_digits()
{
    if (work.level == 0)
        encode_all();
    if (tile_length < TILE)
        UNROLLED(i, ITEMS) keys[i] = holds(i) ? keys[i] : PADDING;
}
