// A task-parallel sample sort. Each chunk is divided within the cache into a piece for each bucket.
// Each bucket then collects its pieces, and is sorted straight into the results.
#include "core/cpu/long_keys.h"

#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/cpu/pivots.h"

struct long_keys {
    const struct cpu_kernels *kernels;
    struct thread_pool *threads;
    const struct sort *sort;
    const char *keys;
    char *results;
    unsigned size; // of a key, and of its word
    size_t count, limit;
    size_t chunk, chunks;

    struct pivots pivots;
    char *pieces;            // each chunk's words, bucket by bucket
    uint32_t *ends;          // for each chunk, those of its pieces
    uint32_t *starts;        // of the buckets in the results, and the end of the last
    struct census *censuses; // of the keys before each chunk, and of them all

    char *rooms; // for the slots of a loop
    size_t room_size;
};

static bool alloc_rooms(struct long_keys *segment, size_t slots, size_t size)
{
    segment->room_size = round_up(size, CACHE_LINE);
    account_free(segment->sort->account, segment->rooms);
    segment->rooms = account_alloc(segment->sort->account, slots * segment->room_size);
    return segment->rooms != NULL;
}

static char *room_of(const struct long_keys *segment, size_t slot)
{
    return segment->rooms + slot * segment->room_size;
}

static void divide_chunk(void *context, struct grain grain)
{
    struct long_keys *segment = context;
    const struct cpu_kernels *kernels = segment->kernels;
    const struct pivots *pivots = &segment->pivots;
    const char *keys = segment->keys + grain.begin * segment->size;
    char *pieces = segment->pieces + grain.begin * segment->size;
    char *room = room_of(segment, grain.slot);
    uint32_t *ends = segment->ends + grain.index * pivots->buckets;
    struct part part = {pivots->split.buckets ? room : pieces, NULL, 0, grain.end - grain.begin};
    if (sort_is_cancelled(segment->sort))
        return;
    segment->censuses[grain.index + 1] =
        kernels->encode_and_count(segment->sort->code, keys, part.count, part.words);
    if (pivots->split.buckets)
        kernels->split_words(&pivots->split, pivots->buckets, part,
                             (uint32_t *)(room + segment->chunk * segment->size), pieces, ends);
    else
        kernels->divide(part, pivots->words, pivots->buckets - 1, ends);
}

static void add_up_chunks(struct long_keys *segment)
{
    memset(segment->starts, 0, (segment->pivots.buckets + 1) * sizeof *segment->starts);
    segment->censuses[0] = (struct census){0};
    for (size_t chunk = 0; chunk < segment->chunks; chunk++) {
        const uint32_t *ends = segment->ends + chunk * segment->pivots.buckets;
        for (size_t bucket = 0; bucket < segment->pivots.buckets; bucket++)
            segment->starts[bucket + 1] += ends[bucket];
        segment->censuses[chunk + 1] =
            census_sum(segment->censuses[chunk], segment->censuses[chunk + 1]);
    }
}

// The number of words that must be sorted for this bucket's results.
static size_t work_of(const struct long_keys *segment, size_t bucket)
{
    struct range bounds = pivots_bounds(&segment->pivots, segment->size, bucket);
    bool needless = segment->starts[bucket] >= segment->limit || bounds.low == bounds.high;
    return needless ? 0 : segment->starts[bucket + 1] - segment->starts[bucket];
}

static struct part piece_of(const struct long_keys *segment, size_t chunk, size_t bucket)
{
    const uint32_t *ends = segment->ends + chunk * segment->pivots.buckets;
    size_t begin = bucket ? ends[bucket - 1] : 0;
    return (struct part){segment->pieces + (chunk * segment->chunk + begin) * segment->size, NULL,
                         0, ends[bucket] - begin};
}

static struct part collect(const struct long_keys *segment, size_t bucket, char *room)
{
    size_t count = 0, size = segment->size, last = segment->chunks - 1;
    if (segment->pivots.buckets == 1)
        return (struct part){segment->pieces, NULL, 0, segment->count};
    for (size_t chunk = 0; chunk <= last; chunk++) {
        struct part piece = piece_of(segment, chunk, bucket);
        struct part ahead =
            piece_of(segment, min_size(chunk + TUNE_CPU_PIECES_AHEAD, last), bucket);
        for (size_t at = 0; at < min_size(ahead.count, TUNE_CPU_PIECE) * size; at += CACHE_LINE)
            __builtin_prefetch((char *)ahead.words + at);
        memcpy(room + count * size, piece.words, piece.count * size);
        count += piece.count;
    }
    return (struct part){room, NULL, 0, count};
}

static void sort_bucket(void *context, struct grain grain)
{
    const struct long_keys *segment = context;
    size_t bucket = grain.index, start = segment->starts[bucket];
    if (!work_of(segment, bucket) || sort_is_cancelled(segment->sort))
        return;
    struct part part = collect(segment, bucket, room_of(segment, grain.slot));
    segment->kernels->sort_words(segment->sort->code, part,
                                 min_size(part.count, segment->limit - start),
                                 segment->results + start * segment->size);
}

// Writes a grain of the results, wherever they are those of a bucket of one word.
static void write_repeats(void *context, struct grain grain)
{
    const struct long_keys *segment = context;
    struct segments buckets = {segment->pivots.buckets, segment->count, segment->starts};
    EACH_SLICE (slice, &buckets, grain.begin, grain.end) {
        struct range bounds = pivots_bounds(&segment->pivots, segment->size, slice.segment);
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
    size_t room =
        segment->pivots.split.buckets ? segment->chunk * (segment->size + sizeof(uint32_t)) : 0;
    if (!alloc_rooms(segment, parallel_slots(segment->threads, segment->count, segment->chunk),
                     room))
        return false;
    parallel_for(segment->threads, segment->count, segment->chunk, divide_chunk, segment);
    if (sort_is_cancelled(segment->sort))
        return false;
    add_up_chunks(segment);
    return true;
}

static bool sort_buckets(struct long_keys *segment)
{
    size_t largest = 0, buckets = segment->pivots.buckets;
    for (size_t bucket = 0; buckets > 1 && bucket < buckets; bucket++)
        largest = max_size(largest, work_of(segment, bucket));
    if (!alloc_rooms(segment, parallel_slots(segment->threads, buckets, 1),
                     largest * segment->size))
        return false;
    parallel_for(segment->threads, buckets, 1, sort_bucket, segment);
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
    if (!pivots_choose(&segment.pivots, kernels, sort, number, thread_pool_size(threads)))
        return false;
    size_t buckets = segment.pivots.buckets;
    segment.chunk = min_size(max_size(TUNE_CPU_GRAIN, buckets * TUNE_CPU_PIECE), TUNE_CPU_CACHED);
    segment.chunks = divide_up(segment.count, segment.chunk);

    bool sorted =
        (segment.pieces = account_alloc(account, segment.count * segment.size)) &&
        (segment.ends = account_alloc(account, segment.chunks * buckets * sizeof *segment.ends)) &&
        (segment.starts = account_alloc(account, (buckets + 1) * sizeof *segment.starts)) &&
        (segment.censuses =
             account_alloc(account, (segment.chunks + 1) * sizeof *segment.censuses)) &&
        divide_segment(&segment) && sort_buckets(&segment);
    void *held[] = {segment.pivots.words, segment.pieces,   segment.ends,
                    segment.starts,       segment.censuses, segment.rooms};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        account_free(account, held[i]);
    return sorted;
}
