// A task-parallel radix sort, from the most significant bits: a histogram for each chunk, a scan,
// and a scatter into buckets that fit a cache. Threads then sort the buckets independently.
#include "core/cpu/long_indices.h"

#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/cpu/scratch.h"

enum {
    BLOCK = 2048, // keys that are encoded at a time
    BIN_BITS = 15,
    KEYS_A_BIN = 16, // or more, as one thread joins the bins
    MAX_BUCKETS = 4096,
    CLUSTER = 4, // neighbouring keys in a sample, which share a cache line
    SAMPLES_A_BUCKET = 32,
};

struct long_segment {
    const struct cpu_kernels *kernels;
    struct thread_pool *threads;
    struct account *account;
    const struct cancel_token *token;
    struct key_code code;

    const char *keys; // the caller's, until they have been encoded into `part`
    struct part part;
    size_t limit;
    uint32_t *sorted;

    struct part buckets; // where the split puts the part
    struct split split;
    size_t bucket_count;
    size_t chunk;
    uint32_t *cursors; // for each chunk, a count and then a place for each bucket
    uint32_t *starts;  // of the buckets, and the end of the last
    struct range *ranges;
    struct scratch scratch;
    atomic_bool keys_changed;
};

_Static_assert(MAX_BUCKETS <= UINT16_MAX, "a bin names its bucket in 16 bits");

static bool sort_long(struct long_segment *segment, struct part spare);

static struct part slice(const struct long_segment *segment, struct part part, size_t at,
                         size_t count)
{
    return part_slice(part, segment->kernels->word_size, at, count);
}

static bool alloc_part(const struct long_segment *segment, size_t count, struct part *part)
{
    *part = (struct part){.count = count};
    part->words = account_alloc(segment->account, count * segment->kernels->word_size);
    part->indices = part->words ? account_alloc(segment->account, count * sizeof(uint32_t)) : NULL;
    return part->indices != NULL;
}

static void free_part(const struct long_segment *segment, struct part part)
{
    account_free(segment->account, part.words);
    account_free(segment->account, part.indices);
}

// Some of the input as words, which are put in `room` if they have yet to be encoded.
static struct part read_words(const struct long_segment *segment, size_t at, size_t count,
                              void *room)
{
    if (!segment->keys)
        return slice(segment, segment->part, at, count);
    segment->kernels->encode(segment->code, segment->keys + at * segment->code.size, count, room);
    return (struct part){room, NULL, (uint32_t)at, count};
}

static struct range range_union(struct range a, struct range b)
{
    return (struct range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

static void measure_chunk(void *context, struct grain grain)
{
    struct long_segment *segment = context;
    uint64_t room[BLOCK];
    struct range range = {UINT64_MAX, 0};
    for (size_t at = grain.begin; at < grain.end; at += BLOCK) {
        struct part block = read_words(segment, at, min_size(BLOCK, grain.end - at), room);
        range = range_union(range, segment->kernels->range(block));
    }
    segment->ranges[grain.index] = range;
}

static void tally_chunk(void *context, struct grain grain)
{
    struct long_segment *segment = context;
    uint64_t room[BLOCK];
    uint32_t counts[MAX_BUCKETS];
    memset(counts, 0, segment->bucket_count * sizeof *counts);
    for (size_t at = grain.begin; at < grain.end; at += BLOCK)
        segment->kernels->tally(&segment->split,
                                read_words(segment, at, min_size(BLOCK, grain.end - at), room),
                                counts);
    memcpy(segment->cursors + grain.index * segment->bucket_count, counts,
           segment->bucket_count * sizeof *counts);
}

static void scatter_chunk(void *context, struct grain grain)
{
    struct long_segment *segment = context;
    uint64_t room[BLOCK];
    uint32_t cursors[MAX_BUCKETS];
    memcpy(cursors, segment->cursors + grain.index * segment->bucket_count,
           segment->bucket_count * sizeof *cursors);
    for (size_t at = grain.begin; at < grain.end; at += BLOCK)
        segment->kernels->scatter(&segment->split,
                                  read_words(segment, at, min_size(BLOCK, grain.end - at), room),
                                  cursors, segment->buckets);
    // Exposed keys may have changed since they were counted, and would then leave holes.
    const uint32_t *ends = grain.end < segment->part.count
                               ? segment->cursors + (grain.index + 1) * segment->bucket_count
                               : segment->starts + 1;
    if (memcmp(cursors, ends, segment->bucket_count * sizeof *cursors) != 0)
        segment->keys_changed = true;
}

static void copy_order(void *context, struct grain grain)
{
    struct long_segment *segment = context;
    const uint32_t *indices = segment->keys ? NULL : segment->part.indices;
    for (size_t i = grain.begin; i < grain.end; i++)
        segment->sorted[i] = indices ? indices[i] : (uint32_t)i;
}

static void sort_bucket(void *context, struct grain grain)
{
    struct long_segment *segment = context;
    size_t start = segment->starts[grain.index], count = segment->starts[grain.index + 1] - start;
    if (count == 0 || count > TUNE_CPU_CACHED || start >= segment->limit ||
        is_cancelled(segment->token))
        return;
    struct workspace space = scratch_slot(&segment->scratch, grain.slot);
    segment->kernels->sort(slice(segment, segment->buckets, start, count), space.sides,
                           min_size(count, segment->limit - start), segment->sorted + start);
}

static struct range measure(struct long_segment *segment)
{
    parallel_for(segment->threads, segment->part.count, segment->chunk, measure_chunk, segment);
    struct range range = segment->ranges[0];
    for (size_t i = 1; i < divide_up(segment->part.count, segment->chunk); i++)
        range = range_union(range, segment->ranges[i]);
    return range;
}

// Keys from all over the part, at positions that no caller can foresee and arrange its keys by.
static struct part take_sample(const struct long_segment *segment, size_t clusters, char *words)
{
    size_t step = segment->part.count / clusters,
           cluster_size = (size_t)CLUSTER * segment->kernels->word_size;
    for (size_t i = 0; i < clusters; i++) {
        uint64_t room[CLUSTER];
        size_t at = i * step + thread_random() % (step - CLUSTER + 1);
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a segment has keys or words
        memcpy(words + i * cluster_size, read_words(segment, at, CLUSTER, room).words,
               cluster_size);
    }
    return (struct part){words, NULL, 0, clusters * CLUSTER};
}

// Joins bins into about `wanted` buckets of equal size. The first and last bins are never in one
// bucket, so every bucket is smaller than the part.
static void choose_buckets(struct long_segment *segment, struct part sample, size_t wanted,
                           uint32_t *counts, uint16_t *buckets)
{
    struct split *split = &segment->split;
    unsigned bits = (unsigned)min_size(BIN_BITS, bit_width(segment->part.count / KEYS_A_BIN));
    split->shift = shift_to_fit(split->range, bits);
    size_t bins = ((split->range.high - split->range.low) >> split->shift) + 1;
    memset(counts, 0, bins * sizeof *counts);
    segment->kernels->tally(split, sample, counts);

    size_t last = 0, filled = 0, quota = sample.count / wanted;
    for (size_t bin = 0; bin < bins; bin++) {
        if ((filled && counts[bin] && filled + counts[bin] > quota) || bin == bins - 1) {
            last++;
            filled = 0;
        }
        filled += counts[bin];
        buckets[bin] = (uint16_t)last;
    }
    split->buckets = buckets;
    segment->bucket_count = last + 1;
}

// Turns the chunks' counts into places, and returns the size of the largest bucket that fits a
// cache.
static size_t scan(struct long_segment *segment, size_t chunks)
{
    size_t buckets = segment->bucket_count, largest = 0;
    uint32_t *starts = memset(segment->starts, 0, (buckets + 1) * sizeof *starts);
    for (uint32_t *counts = segment->cursors; counts < segment->cursors + chunks * buckets;) {
        for (size_t b = 0; b < buckets; b++, counts++) {
            uint32_t count = *counts;
            *counts = starts[b + 1];
            starts[b + 1] += count;
        }
    }
    for (size_t b = 0; b < buckets; b++) {
        if (starts[b + 1] <= TUNE_CPU_CACHED)
            largest = max_size(largest, starts[b + 1]);
        starts[b + 1] += starts[b];
    }
    for (uint32_t *places = segment->cursors; places < segment->cursors + chunks * buckets;)
        for (size_t b = 0; b < buckets; b++)
            *places++ += starts[b];
    return largest;
}

static struct long_segment nested(const struct long_segment *segment, struct part part,
                                  size_t start)
{
    return (struct long_segment){
        .kernels = segment->kernels,
        .threads = segment->threads,
        .account = segment->account,
        .token = segment->token,
        .part = part,
        .limit = min_size(part.count, segment->limit - start),
        .sorted = segment->sorted + start,
    };
}

static bool sort_buckets(struct long_segment *segment, size_t largest)
{
    size_t slots = parallel_slots(segment->threads, segment->bucket_count, 1);
    if (!scratch_alloc(&segment->scratch, segment->account, slots, largest,
                       segment->kernels->word_size))
        return false;
    parallel_for(segment->threads, segment->bucket_count, 1, sort_bucket, segment);
    account_free(segment->account, segment->scratch.memory);
    if (is_cancelled(segment->token))
        return false;

    // Skewed keys leave buckets that are still long. The part has been read, and lends them its
    // room.
    for (size_t b = 0; b < segment->bucket_count && segment->starts[b] < segment->limit; b++) {
        size_t start = segment->starts[b], count = segment->starts[b + 1] - start;
        if (count <= TUNE_CPU_CACHED)
            continue;
        struct long_segment bucket =
            nested(segment, slice(segment, segment->buckets, start, count), start);
        if (!sort_long(&bucket, segment->keys ? (struct part){0}
                                              : slice(segment, segment->part, start, count)))
            return false;
    }
    return true;
}

static bool split_and_sort(struct long_segment *segment, struct part spare, size_t chunks)
{
    segment->buckets = spare;
    segment->cursors =
        account_alloc(segment->account, chunks * segment->bucket_count * sizeof(uint32_t));
    if (!segment->cursors ||
        (!spare.words && !alloc_part(segment, segment->part.count, &segment->buckets)))
        return false;
    parallel_for(segment->threads, segment->part.count, segment->chunk, tally_chunk, segment);
    if (is_cancelled(segment->token))
        return false;
    size_t largest = scan(segment, chunks);
    parallel_for(segment->threads, segment->part.count, segment->chunk, scatter_chunk, segment);
    account_free(segment->account, segment->cursors);
    if (segment->keys_changed)
        return error_invalid(segment->account->error,
                             "the keys changed while they were being sorted");

    bool sorted = sort_buckets(segment, largest);
    if (!spare.words)
        free_part(segment, segment->buckets);
    return sorted;
}

// `spare` has room for the part, or is empty.
static bool sort_long(struct long_segment *segment, struct part spare)
{
    struct plan {
        uint64_t sample[MAX_BUCKETS / 2 * SAMPLES_A_BUCKET];
        uint32_t counts[1 << BIN_BITS];
        uint16_t buckets[1 << BIN_BITS];
        uint32_t starts[MAX_BUCKETS + 1];
        struct range ranges[SEGMENTS_MAX_KEYS / TUNE_CPU_CACHED];
    } *plan = account_alloc(segment->account, sizeof *plan);
    if (!plan)
        return false;

    size_t count = segment->part.count;
    size_t bucket =
        max_size(parallel_step(segment->threads, count / 2, TUNE_CPU_GRAIN / 4), TUNE_CPU_LEAF / 2);
    size_t wanted = min_size(count / bucket, TUNE_CPU_FAN_OUT);
    wanted = min_size(max_size(wanted, count / (TUNE_CPU_CACHED / 2)), MAX_BUCKETS / 2 - 2);
    size_t share = parallel_step(segment->threads, 2 * count, TUNE_CPU_GRAIN);
    segment->chunk = min_size(max_size(share, count / 256), TUNE_CPU_CACHED);
    segment->starts = plan->starts;
    segment->ranges = plan->ranges;

    // The sample's range saves a pass over the keys, unless it is a single value. Below the first
    // split the true range is taken, so that each further one uses up a bin's bits of the words.
    struct part sample =
        take_sample(segment, wanted * SAMPLES_A_BUCKET / CLUSTER, (char *)plan->sample);
    segment->split.range = segment->kernels->range(sample);
    if (!segment->keys || segment->split.range.low == segment->split.range.high)
        segment->split.range = measure(segment);

    bool sorted = true;
    if (segment->split.range.low == segment->split.range.high) {
        parallel_for(segment->threads, segment->limit, segment->chunk, copy_order, segment);
    } else {
        choose_buckets(segment, sample, wanted, plan->counts, plan->buckets);
        sorted = split_and_sort(segment, spare, divide_up(count, segment->chunk));
    }
    account_free(segment->account, plan);
    return sorted;
}

// For a segment that has a part, of any length, and no keys.
static bool sort_words(struct long_segment *segment)
{
    if (segment->part.count > TUNE_CPU_SHARED)
        return sort_long(segment, (struct part){0});
    if (!scratch_alloc(&segment->scratch, segment->account, 1, segment->part.count,
                       segment->kernels->word_size))
        return false;
    segment->kernels->sort(segment->part, scratch_slot(&segment->scratch, 0).sides, segment->limit,
                           segment->sorted);
    account_free(segment->account, segment->scratch.memory);
    return true;
}

bool long_part_sort(const struct cpu_kernels *kernels, struct thread_pool *threads,
                    const struct sort *sort, struct part part, uint32_t *sorted)
{
    return sort_words(&(struct long_segment){kernels, threads, sort->account, sort->token,
                                             .part = part, part.count, sorted});
}

// Puts the head of one chunk's order in `buckets`.
static void select_from_chunk(void *context, struct grain grain)
{
    struct long_segment *segment = context;
    struct workspace space = scratch_slot(&segment->scratch, grain.slot);
    struct part chunk =
        read_words(segment, grain.begin, grain.end - grain.begin, space.sides[1].words);
    struct part head = slice(segment, segment->buckets, grain.index * segment->limit,
                             min_size(segment->limit, chunk.count));
    segment->kernels->sort(chunk, space.sides, head.count, head.indices);
    keys_gather(space.order, segment->keys, segment->code.size, head.indices, head.count);
    segment->kernels->encode(segment->code, space.order, head.count, head.words);
}

// For a small limit: only each chunk's first keys can be among the segment's.
static bool select_long(struct long_segment *segment)
{
    size_t count = segment->part.count, chunk = TUNE_CPU_GRAIN;
    size_t survivors = count / chunk * segment->limit + min_size(count % chunk, segment->limit);
    size_t slots = parallel_slots(segment->threads, count, chunk);
    unsigned word_size = segment->kernels->word_size;
    if (!alloc_part(segment, survivors, &segment->buckets) ||
        !scratch_alloc(&segment->scratch, segment->account, slots, chunk, word_size))
        return false;
    parallel_for(segment->threads, count, chunk, select_from_chunk, segment);
    account_free(segment->account, segment->scratch.memory);

    struct long_segment rest = nested(segment, segment->buckets, 0);
    bool sorted = sort_words(&rest);
    free_part(segment, segment->buckets);
    return sorted;
}

struct gathering {
    const struct long_segment *segment;
    char *results;
};

static void gather_keys(void *context, struct grain grain)
{
    const struct gathering *gathering = context;
    const struct long_segment *segment = gathering->segment;
    keys_gather(gathering->results + grain.begin * segment->code.size, segment->keys,
                segment->code.size, segment->sorted + grain.begin, grain.end - grain.begin);
}

bool long_segment_sort(const struct cpu_kernels *kernels, struct thread_pool *threads,
                       const struct sort *sort, size_t number)
{
    void *results = segment_results(sort, number);
    struct long_segment segment = {
        .kernels = kernels,
        .threads = threads,
        .account = sort->account,
        .token = sort->token,
        .code = sort->code,
        .keys = segment_keys(sort, number),
        .part.count = segments_length(&sort->segments, number),
        .limit = segments_length(&sort->kept, number),
    };
    segment.sorted =
        sort->wants_keys ? account_alloc(sort->account, segment.limit * sizeof(uint32_t)) : results;
    bool selects = segment.limit <= TUNE_CPU_LEAF / 2;
    if (!segment.sorted ||
        !(selects ? select_long(&segment) : sort_long(&segment, (struct part){0})))
        return false;

    if (sort->wants_keys) {
        parallel_for(threads, segment.limit, TUNE_CPU_GRAIN, gather_keys,
                     &(struct gathering){&segment, results});
        account_free(sort->account, segment.sorted);
    }
    return true;
}
