// A task-parallel sample sort. Each chunk is divided within the cache into a piece for each bucket.
// Each bucket then collects its pieces, and is sorted straight into the results.
#include "core/cpu/long_keys.h"

#include "core/base/machine.h"
#include "core/base/tuning.h"

enum { MAX_BUCKETS = 4096, SAMPLES_A_BUCKET = 32 };

struct long_keys {
    const struct cpu_kernels *kernels;
    struct thread_pool *threads;
    const struct sort *sort;
    const char *keys;
    char *results;
    size_t size; // of a key, and of its word
    size_t count, limit;
    size_t chunk, chunks, buckets;

    char *pivots;            // the greatest word that each bucket but the last may hold
    char *pieces;            // each chunk's words, bucket by bucket
    uint32_t *ends;          // for each chunk, those of its pieces
    uint32_t *starts;        // of the buckets in the results, and the end of the last
    struct census *censuses; // of the keys before each chunk, and of them all

    char *sides; // two for each slot of a loop
    size_t side_length;
};

static bool alloc_sides(struct long_keys *segment, size_t slots, size_t length)
{
    // The odd cache lines keep the arrays out of each other's cache sets.
    segment->side_length = round_up(length, 16) + 80;
    account_free(segment->sort->account, segment->sides);
    segment->sides =
        account_alloc(segment->sort->account, 2 * slots * segment->side_length * segment->size);
    return segment->sides != NULL;
}

static char *side_of(const struct long_keys *segment, size_t slot, size_t side)
{
    return segment->sides + (2 * slot + side) * segment->side_length * segment->size;
}

static uint64_t pivot_at(const struct long_keys *segment, size_t bucket)
{
    return key_load(segment->pivots, segment->sort->code.size, bucket);
}

// Takes them from a sample, at positions that no caller can foresee and arrange its keys by.
static bool choose_pivots(struct long_keys *segment, size_t shares)
{
    struct key_code code = segment->sort->code;
    size_t count = shares * SAMPLES_A_BUCKET, step = segment->count / count;
    if (!alloc_sides(segment, 2, count))
        return false;
    char *sample = side_of(segment, 0, 0), *words = side_of(segment, 1, 0);
    for (size_t i = 0; i < count; i++)
        key_store(sample, code.size, i,
                  key_load(segment->keys, code.size, i * step + thread_random() % step));
    segment->kernels->encode(code, sample, count, words);
    segment->kernels->sort_words(code, (struct part){words, NULL, 0, count}, side_of(segment, 1, 1),
                                 count, sample);

    // A word that fills a share gets a bucket to itself, which needs no sorting however long it is.
    size_t pivots = 0;
    for (size_t share = 1; share < segment->buckets; share++) {
        uint64_t pivot = key_encode(code, key_load(sample, code.size, share * SAMPLES_A_BUCKET));
        uint64_t next =
            key_encode(code, key_load(sample, code.size, (share + 1) * SAMPLES_A_BUCKET - 1));
        if (pivots && pivot == pivot_at(segment, pivots - 1))
            continue;
        if (pivot == next && pivot > 0)
            key_store(segment->pivots, code.size, pivots++, pivot - 1);
        key_store(segment->pivots, code.size, pivots++, pivot);
    }
    segment->buckets = pivots + 1;
    return true;
}

static void divide_chunk(void *context, struct grain grain)
{
    struct long_keys *segment = context;
    const char *keys = segment->keys + grain.begin * segment->size;
    struct part part = {side_of(segment, grain.slot, 0), NULL, 0, grain.end - grain.begin};
    if (sort_is_cancelled(segment->sort))
        return;
    segment->kernels->encode(segment->sort->code, keys, part.count, part.words);
    segment->censuses[grain.index + 1] =
        segment->kernels->take_census(segment->sort->code, keys, part.count);
    segment->kernels->divide(part, side_of(segment, grain.slot, 1), segment->pivots,
                             segment->buckets - 1, segment->pieces + grain.begin * segment->size,
                             segment->ends + grain.index * segment->buckets);
}

static void add_up_chunks(struct long_keys *segment)
{
    memset(segment->starts, 0, (segment->buckets + 1) * sizeof *segment->starts);
    segment->censuses[0] = (struct census){0};
    for (size_t chunk = 0; chunk < segment->chunks; chunk++) {
        const uint32_t *ends = segment->ends + chunk * segment->buckets;
        for (size_t bucket = 0; bucket < segment->buckets; bucket++)
            segment->starts[bucket + 1] += ends[bucket];
        segment->censuses[chunk + 1] =
            census_sum(segment->censuses[chunk], segment->censuses[chunk + 1]);
    }
}

static struct range bounds_of(const struct long_keys *segment, size_t bucket)
{
    uint64_t greatest = UINT64_MAX >> (64 - 8 * segment->size);
    return (struct range){bucket ? pivot_at(segment, bucket - 1) + 1 : 0,
                          bucket + 1 < segment->buckets ? pivot_at(segment, bucket) : greatest};
}

// The number of words that must be sorted for this bucket's results.
static size_t work_of(const struct long_keys *segment, size_t bucket)
{
    struct range bounds = bounds_of(segment, bucket);
    bool needless = segment->starts[bucket] >= segment->limit || bounds.low == bounds.high;
    return needless ? 0 : segment->starts[bucket + 1] - segment->starts[bucket];
}

static void sort_bucket(void *context, struct grain grain)
{
    const struct long_keys *segment = context;
    size_t bucket = grain.index, start = segment->starts[bucket];
    if (!work_of(segment, bucket) || sort_is_cancelled(segment->sort))
        return;
    struct part part = {side_of(segment, grain.slot, 0), NULL, 0, 0};
    for (size_t chunk = 0; chunk < segment->chunks; chunk++) {
        const uint32_t *ends = segment->ends + chunk * segment->buckets;
        size_t begin = bucket ? ends[bucket - 1] : 0, length = ends[bucket] - begin;
        memcpy((char *)part.words + part.count * segment->size,
               segment->pieces + (chunk * segment->chunk + begin) * segment->size,
               length * segment->size);
        part.count += length;
    }
    segment->kernels->sort_words(segment->sort->code, part, side_of(segment, grain.slot, 1),
                                 min_size(part.count, segment->limit - start),
                                 segment->results + start * segment->size);
}

// Writes a grain of the results, wherever they are those of a bucket of one word.
static void write_repeats(void *context, struct grain grain)
{
    const struct long_keys *segment = context;
    struct segments buckets = {segment->buckets, segment->count, segment->starts};
    EACH_SLICE (slice, &buckets, grain.begin, grain.end) {
        struct range bounds = bounds_of(segment, slice.segment);
        if (bounds.low == bounds.high)
            segment->kernels->repeat(segment->sort->code, bounds.low, slice.end - slice.begin,
                                     segment->results + slice.begin * segment->size);
    }
}

static void restore_chunk(void *context, struct grain grain)
{
    const struct long_keys *segment = context;
    const struct census *censuses = segment->censuses;
    struct alike_places places =
        alike_places(segment->sort->code, censuses[segment->chunks], censuses[grain.index],
                     censuses[grain.index + 1], segment->count, segment->limit);
    segment->kernels->restore_alike(segment->sort->code,
                                    segment->keys + grain.begin * segment->size,
                                    grain.end - grain.begin, places, segment->results);
}

static bool divide_segment(struct long_keys *segment)
{
    if (!alloc_sides(segment, parallel_slots(segment->threads, segment->count, segment->chunk),
                     segment->chunk))
        return false;
    parallel_for(segment->threads, segment->count, segment->chunk, divide_chunk, segment);
    if (sort_is_cancelled(segment->sort))
        return false;
    add_up_chunks(segment);
    return true;
}

static bool sort_buckets(struct long_keys *segment)
{
    size_t largest = 0;
    for (size_t bucket = 0; bucket < segment->buckets; bucket++)
        largest = max_size(largest, work_of(segment, bucket));
    if (!alloc_sides(segment, parallel_slots(segment->threads, segment->buckets, 1), largest))
        return false;
    parallel_for(segment->threads, segment->buckets, 1, sort_bucket, segment);
    if (sort_is_cancelled(segment->sort))
        return false;
    parallel_for(segment->threads, segment->limit, TUNE_CPU_CACHED, write_repeats, segment);
    if (census_needs_restoring(segment->censuses[segment->chunks]))
        parallel_for(segment->threads, segment->count, segment->chunk, restore_chunk, segment);
    return true;
}

bool long_keys_sort(const struct cpu_kernels *kernels, struct thread_pool *threads,
                    const struct sort *sort, size_t number)
{
    struct account *account = sort->account;
    struct long_keys segment = {
        .kernels = kernels,
        .threads = threads,
        .sort = sort,
        .keys = segment_keys(sort, number),
        .results = segment_results(sort, number),
        .size = kernels->word_size,
        .count = segments_length(&sort->segments, number),
        .limit = segments_length(&sort->kept, number),
    };
    size_t shares = min_size(segment.count / (TUNE_CPU_GRAIN / 2), TUNE_CPU_FAN_OUT);
    shares = min_size(max_size(shares, segment.count / (TUNE_CPU_CACHED / 2)), MAX_BUCKETS);
    // Well beyond the limit, the rest can be one bucket: only a freak of a sample would need it.
    segment.buckets =
        min_size(shares, (segment.limit + segment.limit / 4) / (segment.count / shares) + 5);
    segment.chunk = min_size(max_size(TUNE_CPU_GRAIN, shares * TUNE_CPU_PIECE), TUNE_CPU_CACHED);
    segment.chunks = divide_up(segment.count, segment.chunk);

    bool sorted =
        (segment.pivots = account_alloc(account, 2 * segment.buckets * segment.size)) &&
        choose_pivots(&segment, shares) &&
        (segment.pieces = account_alloc(account, segment.count * segment.size)) &&
        (segment.ends =
             account_alloc(account, segment.chunks * segment.buckets * sizeof *segment.ends)) &&
        (segment.starts = account_alloc(account, (segment.buckets + 1) * sizeof *segment.starts)) &&
        (segment.censuses =
             account_alloc(account, (segment.chunks + 1) * sizeof *segment.censuses)) &&
        divide_segment(&segment) && sort_buckets(&segment);
    void *held[] = {segment.pivots, segment.pieces,   segment.ends,
                    segment.starts, segment.censuses, segment.sides};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        account_free(account, held[i]);
    return sorted;
}
