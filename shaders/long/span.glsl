// What a split's count and scatter both do. A workgroup takes one of a parent's tile_count spans, a tile
// at a time, and finds the digits of its records.
#include "../common/tile.glsl"

#include "records.glsl"
#include "scale.glsl"
#include "split.glsl"

shared uint guide[GPU_GUIDE_WORDS];
shared uint counts[GPU_DIGITS];

// These are read for each tile, which leaves their registers free between.
shared Scale scale;
shared uint cell_bits, depth;

#define GUIDE guide
#include "guide.glsl"

Bucket parent;
uint source;               // of the parent, in work.keys
uint span_start, span_end; // in the parent

uint parent_number()
{
    return group / work.tile_count;
}

// The address of the span's own set.
uint64_t find_cursors()
{
    return cursors_of(parent_number(), group % work.tile_count % CURSOR_SETS);
}

// False if there is nothing to do in it.
bool open_span()
{
    parent = find_parent(parent_number(), source);
    uvec2 span = find_span(parent.size);
    span_start = span.x;
    span_end = span.y;
    return parent.kept != 0 && span_start < span_end;
}

// Also clears the counts. A barrier must come before either is used.
void load_guide(Division division)
{
    uint bits = min(division.cell_bits, MAX_CELL_BITS);
    if (THREAD == 0) {
        scale = division.scale;
        cell_bits = bits;
        depth = min(division.depth, MAX_DEPTH);
    }
    for (uint at = THREAD, one = opaque_one(); 4 * at < guide_words(bits); at += THREADS * one) {
        uvec4 words = QUAD_AT(uint64_t(division), at);
        UNROLLED(w, 4) guide[4 * at + w] = words[w];
    }
    EACH_BUCKET(own, digit) counts[digit] = 0;
}

void number_records(uint first)
{
    UNROLLED(i, ITEMS) origins[i] = first + position(0) + i * LANES;
}

// Items past the end are zeros. A whole tile is much the quicker for having no tests.
void load_items(Records from)
{
    if (tile_length == TILE) {
        UNROLLED(i, ITEMS) load_record(from, int(i * LANES), keys[i], origins[i]);
        return;
    }
    UNROLLED(i, ITEMS) keys[i] = 0;
    UNROLLED(i, ITEMS) if (holds(i)) load_record(from, int(i * LANES), keys[i], origins[i]);
}

// A first split finds bits, which are yet to be encoded, and its origins are positions.
void load_records(uint first, bool with_origins)
{
    open_tile(span_end - first);
    if (INDEXED)
        number_records(first);
    if (work.level != 0 && with_origins)
        load_items(records_at(work.keys, work.origins, source + first + position(0), true));
    else
        load_items(records_at(work.keys, 0, source + first + position(0), false));
}

// Items past the end get digits past every bucket's, so that what follows needs no branches.
void find_digits(uint first)
{
    if (!INDEXED) // only now, which leaves their registers free while the tile before is stored
        number_records(first);
    uint bits = cell_bits;
    if (bits == 0) {
        search_tree(depth);
    } else {
        find_coordinates(scale);
        UNROLLED(i, ITEMS) digits[i] = interpolate(digits[i], bits);
    }
    if (tile_length < TILE)
        UNROLLED(i, ITEMS) digits[i] = holds(i) ? digits[i] : MAX_BUCKETS + LANE % (GPU_DIGITS - MAX_BUCKETS);
}
