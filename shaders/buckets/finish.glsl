// What the kernels that sort the last split's buckets share. A bucket goes to ties.comp if the sample has
// flagged it, and otherwise to bucket.comp. What is too hard for either is left to remainder.comp.
#include "../long/split.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer FixedFlag { uint value; };
#define IS_TIED(number) FixedFlag(work.flags + uint64_t(number) * 4).value

shared uint pending[GPU_LEFT_BUCKETS], pending_count;

// Those that have a flag. A workgroup's buckets lie far apart, as hard ones come together.
void list_pending(uint64_t flags)
{
    if (THREAD == 0)
        pending_count = 0;
    barrier();
    for (uint number = THREAD * work.tile_count + group; number < work.segments; number += THREADS * work.tile_count) {
        if (U32_AT(flags, number) != 0)
            pending[atomicAdd(pending_count, 1)] = number;
    }
    barrier();
}

bool fits_tile(Bucket bucket)
{
    return bucket.kept != 0 && bucket.size <= TILE;
}

Records records_of(Bucket bucket)
{
    return records_at(work.keys, work.origins, bucket.start, INDEXED);
}

// The flags of the buckets that are left come after those of the tied.
uint64_t flags_of_left()
{
    return work.flags + uint64_t(work.segments) * 4;
}

void sign_off(uint number, Bucket bucket, bool is_sorted)
{
    if (THREAD == 0)
        U32_AT(flags_of_left(), number) = uint(bucket.kept != 0 && !is_sorted);
}

// An origin or a key, once a bucket is sorted. The place may be just past the tile.
word result_at(int place);

// Subgroups write whole lines, as the results may lie across the bus.
void store_tile(Bucket bucket)
{
    const uint size = INDEXED ? 4 : 4 * KEY_WORDS;
    uint skew = (uint(work.results) / size + bucket.result) % LANES;
    uint64_t to = work.results + (uint64_t(bucket.result) + THREAD - skew) * size;
    int first = int(THREAD - skew), left = int(bucket.kept) - first;
    Decoder decoder = load_decoder();
    UNROLLED(i, ITEMS + 1) {
        if (i == ITEMS * 3 / 4 + 1 && bucket.kept + skew <= i * THREADS)
            return;
        word result = result_at(i == 0 ? max(first, 0) : i == ITEMS ? min(first, 0) + int(TILE) : first + int(i * THREADS));
        result = INDEXED ? result : decode(decoder, result);
        bool is_kept = int(i * THREADS) < left && (i != 0 || first >= 0);
        if (is_kept && INDEXED)
            U32_AT(to, i * THREADS) = uint(result);
        else if (is_kept)
            WORD_AT(to, i * THREADS) = result;
    }
}
