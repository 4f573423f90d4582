// A split divides each of its parents, which are long segments or the buckets of the split before,
// into buckets. Keys are whole words. Its steps are sample, count, divide and scatter.
//
// If an earlier batch never ran, this one finds anything at all in its scratch. So what is read from
// there is bounded before it decides an address.

struct Bucket {
    uint start, size; // among the keys of long segments, packed together
    uint result;      // where its first goes
    uint kept;        // of its results; 0 if it needs no more work
};

// The digits from this up are left for padding.
const uint MAX_BUCKETS = GPU_DIGITS - 32;

layout(buffer_reference, std430, buffer_reference_align = 128) buffer Division {
    uint guide[GPU_GUIDE_WORDS]; // first, as it is also read in vectors
    Scale scale;       // of the sample
    uint cell_bits;    // of the guide's table; 0 if it is a tree
    uint depth;        // of that tree, and so the bits of a digit
    uint sample_rises; // so that the count looks whether all the keys do
    uint in_order;     // as far as is known, so that the parent need only be copied
    uint reach;        // the places in the parent that are of any use
};

// A cursor is a count of keys, and then the next free place for them in the parent. Spans take turns at the sets.
#define CURSOR_SETS GPU_CURSOR_SETS(work.tile_count)
#define CURSOR_AT(parent, set, digit) U32_AT(cursors_of(parent, set), digit)

#define QUAD_AT(address, index) Quad((address) + uint64_t(index) * 16).value

// The buckets that this invocation looks after.
const uint OWN_BUCKETS = (GPU_DIGITS + THREADS - 1) / THREADS;
#define EACH_BUCKET(own, digit) \
    [[unroll]] for (uint own = 0, digit = THREAD; own < OWN_BUCKETS; own++, digit += THREADS) \
        if (GPU_DIGITS % THREADS == 0 || digit < GPU_DIGITS)

Division division_of(uint parent)
{
    return Division(work.divisions + uint64_t(parent) * GPU_DIVISION_SIZE);
}

uint64_t cursors_of(uint parent, uint set)
{
    return work.counts + uint64_t(parent * CURSOR_SETS + set) * GPU_DIGITS * 4;
}

Bucket load_bucket(uint64_t address, uint index)
{
    uvec4 quad = FixedQuad(address + uint64_t(index) * 16).value;
    uint start = min(quad.x, work.key_count), size = min(quad.y, work.key_count - start);
    uint result = min(quad.z, work.result_count);
    return Bucket(start, size, result, min(min(quad.w, size), work.result_count - result));
}

void store_bucket(uint64_t address, uint index, Bucket bucket)
{
    QUAD_AT(address, index) = uvec4(bucket.start, bucket.size, bucket.result, bucket.kept);
}

// Its keys are at `source`, as a first split reads the segments where they lie.
Bucket find_parent(uint number, out uint source)
{
    if (work.level != 0) {
        Bucket bucket = load_bucket(work.buckets, number);
        source = bucket.start;
        return bucket;
    }
    gpu_segment segment = find_segment(number);
    source = segment.start;
    return Bucket(segment.before, segment.size, segment.result, min(segment.size, work.limit));
}

// The first and the number of the children of this workgroup's parent, in the list of all. There is one for
// each child_size keys and one for each parent, so none needs counting.
uvec2 children_of(Bucket parent)
{
    uint first = parent.start / work.child_size;
    return uvec2(first + group, (parent.start + parent.size) / work.child_size - first + 1);
}
