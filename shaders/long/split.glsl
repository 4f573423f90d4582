// A split divides each of its parents, which are long segments or the buckets of the split before,
// stably into buckets. Keys are whole words. Its steps are sample, count, scan, divide and scatter.
//
// If an earlier batch never ran, this one finds anything at all in its scratch. So what is read from
// there is bounded before it decides an address.

struct Bucket {
    uint start, size; // among the keys of long segments, packed together
    uint result;      // where its first goes
    uint kept;        // of its results; 0 if it needs no more work
};

struct Tile {
    Bucket parent;
    uint source, size;   // of its keys
    uint index;          // of its first, in the parent
    uint division;       // the parent's number
};

layout(buffer_reference, std430, buffer_reference_align = 32) buffer Division {
    uint in_order; // as far as is known, so that the parent need only be copied
    uint depth;    // of a search among the splitters
    uint reach;    // the places in the parent that are of any use
    uint spare[5];
    uint bases[GPU_RADIX];     // to add to the scan's sums, for places in the parent
    word splitters[GPU_RADIX]; // a key goes to the first bucket whose splitter it does not exceed
};

#define QUAD_AT(address, index) Quad((address) + uint64_t(index) * 16).value

Division division_of(uint parent)
{
    return Division(work.divisions + uint64_t(parent) * GPU_DIVISION_SIZE);
}

Bucket load_bucket(uint64_t address, uint index)
{
    uvec4 quad = QUAD_AT(address, index);
    uint start = min(quad.x, work.key_count), size = min(quad.y, work.key_count - start);
    uint result = min(quad.z, work.result_count);
    return Bucket(start, size, result, min(min(quad.w, size), work.result_count - result));
}

void store_bucket(uint64_t address, uint index, Bucket bucket)
{
    QUAD_AT(address, index) = uvec4(bucket.start, bucket.size, bucket.result, bucket.kept);
}

// This workgroup's, and where its keys are.
Bucket find_parent(out uint source)
{
    if (work.buckets != 0) {
        Bucket bucket = load_bucket(work.buckets, group);
        source = bucket.start;
        return bucket;
    }
    gpu_segment segment = find_segment(group);
    source = segment.start;
    return Bucket(segment.before, segment.size, segment.result, min(segment.size, work.limit));
}

// The first and the number of the entries that this workgroup's parent has, in a list of tiles or of
// children. There is one for each `size` keys and one for each parent, so none needs counting.
uvec2 part_of_list(Bucket parent, uint size)
{
    return uvec2(parent.start / size + group, (parent.start + parent.size) / size - parent.start / size + 1);
}

uint fan_out_of(Bucket parent)
{
    return min(part_of_list(parent, work.child_size).y, GPU_RADIX);
}

// Of `count` nearly equal shares of `total`, where one begins.
uint share_start(uint total, uint count, uint number)
{
    return total / count * number + min(number, total % count);
}

void store_tile(uint number, Bucket parent, uint index)
{
    store_bucket(work.tiles, 2 * number, parent);
    QUAD_AT(work.tiles, 2 * number + 1) = uvec4(index, group, 0, 0);
}

// A first split reads the segments where they lie.
Tile find_tile()
{
    uvec4 quad = QUAD_AT(work.tiles, 2 * group + 1);
    Tile tile = Tile(load_bucket(work.tiles, 2 * group), 0, 0, quad.x, min(quad.y, work.segments - 1));
    uint start = tile.parent.start, size = tile.parent.size;
    if (work.level == 0) {
        gpu_segment segment = find_segment(tile.division);
        start = segment.start;
        size = segment.size;
    }
    tile.index = min(tile.index, size);
    tile.source = start + tile.index;
    tile.size = tile.parent.kept != 0 ? min(size - tile.index, TILE) : 0;
    return tile;
}

// Four items' digits make a word.
#define DIGITS_AT(item) U32_AT(work.digits + uint64_t(group) * TILE, (item) / 4 * THREADS + THREAD)

// How many keys with this digit the tiles before this one have: the sum along the scan's tree.
uint scanned(uint tile, uint digit)
{
    uint sum = 0;
    uint64_t level = work.counts;
    for (uint count = work.tile_count + 1;; count = divide_up(count, GPU_SCAN_FAN), tile /= GPU_SCAN_FAN) {
        sum += U32_AT(level, tile * GPU_RADIX + digit);
        if (count <= GPU_SCAN_FAN)
            return sum;
        level += uint64_t(count) * GPU_RADIX * 4;
    }
}
