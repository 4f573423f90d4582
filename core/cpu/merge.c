// Keys are ordered by word and then by position, so no two tie. They may be exposed and change, so
// every count and bound is private, and the results are a permutation whatever the keys do.
#include "core/cpu/merge.h"

#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/cpu/long_indices.h"
#include "core/cpu/scratch.h"

#include <stdlib.h>

enum {
    BLOCK = 1024, // keys that are encoded at a time, and that lie between two fences
    MARK_BITS = 64,
    SAMPLES_A_PIECE = 64,
};

struct entry {
    uint64_t word;
    size_t position;
};

struct merging {
    const struct cpu_kernels *kernels;
    struct thread_pool *threads;
    const struct sort *sort;
    const char *keys;
    size_t count;
    uint32_t *sorted;
    atomic_bool is_given_up;

    // Of runs.
    atomic_size_t run_count;
    uint32_t run_starts[TUNE_MERGE_RUNS + 1];
    const uint32_t *samples; // their positions, in their order
    size_t piece_count;
    uint32_t *cuts; // where each piece begins in each run, and the last ends
    struct scratch scratch;

    // Of strays.
    size_t block_count;
    uint64_t *fences; // the least word that each block keeps, and the greatest of the one before
    uint64_t *marks;  // a bit for each key that strays
    uint32_t *before; // for each block, the strays that come from earlier ones,
    uint32_t *landed; // and those that go to earlier ones
    atomic_size_t stray_count;
    struct part strays;
    uint32_t *stray_order;
};

#define BY_WORD_SIZE(function, merging, ...)                                                       \
    ((merging)->kernels->word_size == 8 ? function(merging, __VA_ARGS__, 8)                        \
                                        : function(merging, __VA_ARGS__, 4))

static bool precedes(struct entry a, struct entry b)
{
    return a.word < b.word || (a.word == b.word && a.position < b.position);
}

static void encode(const struct merging *merging, size_t at, size_t count, void *words)
{
    struct key_code code = merging->sort->code;
    merging->kernels->encode(code, merging->keys + at * code.size, count, words);
}

static struct entry entry_at(const struct merging *merging, size_t position)
{
    struct key_code code = merging->sort->code;
    return (struct entry){key_encode(code, key_load(merging->keys, code.size, position)), position};
}

static bool goes_on(const struct merging *merging)
{
    return !merging->is_given_up && !sort_is_cancelled(merging->sort);
}

// How many of some pairs of neighbours, at places that no order can foresee, are out of order.
static size_t sample_falls(const struct merging *merging, size_t most)
{
    size_t falls = 0, stride = (merging->count - 1) / TUNE_MERGE_SAMPLE;
    for (size_t i = 0; i < TUNE_MERGE_SAMPLE && falls <= most; i++) {
        size_t at = i * stride + thread_random() % stride;
        falls += entry_at(merging, at + 1).word < entry_at(merging, at).word;
    }
    return falls;
}

SPECIALIZED void note_falls(struct merging *merging, const void *words, size_t at, size_t count,
                            unsigned size)
{
    unsigned falls = 0;
    for (size_t i = 1; i < count; i++)
        falls += key_load(words, size, i) < key_load(words, size, i - 1);
    for (size_t i = 1; falls && i < count && goes_on(merging); i++) {
        if (key_load(words, size, i) >= key_load(words, size, i - 1))
            continue;
        size_t run = merging->run_count++;
        if (run < TUNE_MERGE_RUNS)
            merging->run_starts[run] = (uint32_t)(at + i);
        else
            merging->is_given_up = true;
    }
}

WIDE_VECTORS static void find_runs(void *context, struct grain grain)
{
    struct merging *merging = context;
    uint64_t words[BLOCK + 1];
    for (size_t at = grain.begin; at < grain.end && goes_on(merging); at += BLOCK) {
        size_t count = min_size(BLOCK, grain.end - at) + 1;
        encode(merging, at, count, words);
        BY_WORD_SIZE(note_falls, merging, words, at, count);
    }
}

static void cut_runs(void *context, struct grain grain)
{
    const struct merging *merging = context;
    size_t runs = merging->run_count;
    for (size_t piece = max_size(grain.begin, 1); piece < grain.end; piece++) {
        struct entry splitter = entry_at(merging, merging->samples[piece * SAMPLES_A_PIECE]);
        for (size_t run = 0; run < runs; run++) {
            size_t low = merging->run_starts[run], high = merging->run_starts[run + 1];
            while (low < high) {
                size_t middle = (low + high) / 2;
                if (precedes(entry_at(merging, middle), splitter))
                    low = middle + 1;
                else
                    high = middle;
            }
            merging->cuts[piece * runs + run] = (uint32_t)low;
        }
    }
}

// Merges `from`, which has a run on each side of `middle`, into the same places of `to`. It works
// from both ends, whose comparisons need not wait for each other. False if they were no runs.
SPECIALIZED bool merge_pair(struct part from, struct part to, size_t begin, size_t middle,
                            size_t end, unsigned size)
{
    size_t a = begin, a_end = middle, b = middle, b_end = end;
    bool overlap =
        a < b && b < end && key_load(from.words, size, b) < key_load(from.words, size, b - 1);
    for (size_t steps; overlap && (steps = min_size(a_end - a, b_end - b));) {
        for (; steps; steps--) {
            size_t of_b = key_load(from.words, size, b) < key_load(from.words, size, a);
            size_t of_a =
                key_load(from.words, size, b_end - 1) < key_load(from.words, size, a_end - 1);
            size_t least = a + ((b - a) & -of_b), greatest = b_end - 1 + ((a_end - b_end) & -of_a);
            key_store(to.words, size, begin, key_load(from.words, size, least));
            to.indices[begin++] = from.indices[least];
            key_store(to.words, size, --end, key_load(from.words, size, greatest));
            to.indices[end] = from.indices[greatest];
            a += 1 - of_b;
            b += of_b;
            a_end -= of_a;
            b_end -= 1 - of_a;
        }
        if (a > a_end || b > b_end)
            return false;
    }
    size_t first = a < a_end ? a : b;
    memcpy((char *)to.words + begin * size, (char *)from.words + first * size,
           (end - begin) * size);
    memcpy(to.indices + begin, from.indices + first, (end - begin) * sizeof *to.indices);
    return true;
}

// The runs lie in the second side, and each pass halves their number.
SPECIALIZED void merge_in_pairs(struct merging *merging, const struct part sides[2],
                                const size_t *starts, size_t runs, uint32_t *sorted, unsigned size)
{
    size_t side = 1;
    for (size_t span = 1; span < runs && goes_on(merging); span *= 2, side = !side)
        for (size_t run = 0; run < runs; run += 2 * span)
            if (!merge_pair(sides[side], sides[!side], starts[run],
                            starts[min_size(run + span, runs)],
                            starts[min_size(run + 2 * span, runs)], size))
                merging->is_given_up = true;
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the scratch has been allocated
    memcpy(sorted, sides[side].indices, starts[runs] * sizeof *sorted);
}

static void merge_piece(void *context, struct grain grain)
{
    struct merging *merging = context;
    size_t runs = merging->run_count, starts[TUNE_MERGE_RUNS + 1] = {0}, present = 0, place = 0;
    const uint32_t *begins = merging->cuts + grain.index * runs, *ends = begins + runs;
    struct workspace space = scratch_slot(&merging->scratch, grain.slot);
    for (size_t run = 0; run < runs && goes_on(merging); run++) {
        size_t count = (size_t)ends[run] - begins[run];
        place += begins[run] - merging->run_starts[run];
        if (count > merging->scratch.capacity - starts[present]) {
            merging->is_given_up = true;
        } else if (count) {
            struct part slice =
                part_slice(space.sides[1], merging->kernels->word_size, starts[present], count);
            encode(merging, begins[run], count, slice.words);
            for (uint32_t i = 0, first = begins[run]; i < count; i++)
                // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the scratch has indices
                slice.indices[i] = first + i;
            starts[present + 1] = starts[present] + count;
            present++;
        }
    }
    if (!goes_on(merging))
        return;
    uint32_t *sorted = merging->sorted + place;
    space.sides[1].count = starts[present];
    if (present <= TUNE_MERGE_PAIRED)
        BY_WORD_SIZE(merge_in_pairs, merging, space.sides, starts, present, sorted);
    else
        merging->kernels->sort(space.sides[1], space.sides, starts[present], sorted);
}

static int compare_starts(const void *a, const void *b)
{
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

// Evenly spaced keys, once sorted, cut the runs into pieces that each fit a cache: a piece has less
// than a stride more of each run than its samples stand for.
static bool merge_runs(struct merging *merging)
{
    struct account *account = merging->sort->account;
    unsigned size = merging->kernels->word_size;
    size_t runs = merging->run_count;
    size_t stride =
        parallel_step(merging->threads, merging->count, TUNE_MERGE_PIECE) / SAMPLES_A_PIECE;
    struct part samples = {.count = divide_up(merging->count, stride)};
    size_t pieces = merging->piece_count = divide_up(samples.count, SAMPLES_A_PIECE);
    samples.words = account_alloc(account, samples.count * (size + 2 * sizeof(uint32_t)) +
                                               (pieces + 1) * runs * sizeof *merging->cuts);
    if (!samples.words)
        return false;
    samples.indices = (uint32_t *)((char *)samples.words + samples.count * size);
    uint32_t *order = samples.indices + samples.count;
    merging->samples = order;
    merging->cuts = order + samples.count;
    for (size_t i = 0; i < samples.count; i++) {
        samples.indices[i] = (uint32_t)(i * stride);
        key_store(samples.words, size, i, entry_at(merging, i * stride).word);
    }
    if (!long_part_sort(merging->kernels, merging->threads, merging->sort, samples, order) ||
        !scratch_alloc(&merging->scratch, account, parallel_slots(merging->threads, pieces, 1),
                       (SAMPLES_A_PIECE + runs) * stride, size))
        return false;

    qsort(merging->run_starts, runs, sizeof *merging->run_starts, compare_starts);
    merging->run_starts[runs] = (uint32_t)merging->count;
    memcpy(merging->cuts, merging->run_starts, runs * sizeof *merging->cuts);
    memcpy(merging->cuts + pieces * runs, merging->run_starts + 1, runs * sizeof *merging->cuts);
    parallel_for(merging->threads, pieces, 8, cut_runs, merging);
    parallel_for(merging->threads, pieces, 1, merge_piece, merging);
    account_free(account, merging->scratch.memory);
    account_free(account, samples.words);
    return true;
}

// Each is the median of the keys around it, which a few strays cannot move far.
static void set_fences(void *context, struct grain grain)
{
    enum { AROUND = 7 };
    const struct merging *merging = context;
    for (size_t block = max_size(grain.begin, 1); block < grain.end; block++) {
        uint64_t words[AROUND];
        size_t first = min_size(block * BLOCK - AROUND / 2, merging->count - AROUND);
        for (size_t i = 0; i < AROUND; i++) {
            uint64_t word = entry_at(merging, first + i).word;
            size_t at = i;
            for (; at && words[at - 1] > word; at--)
                words[at] = words[at - 1];
            words[at] = word;
        }
        merging->fences[block] = words[AROUND / 2];
    }
}

// A key stays if it is within its fences, follows the last that stayed, and does not leap past the
// next two. Returns how many stray.
SPECIALIZED size_t mark_block(const struct merging *merging, size_t block, unsigned size)
{
    size_t first = block * BLOCK, count = min_size(BLOCK, merging->count - first), strays = 0;
    uint64_t words[BLOCK + 2], last = merging->fences[block], most = merging->fences[block + 1];
    uint64_t *marks = memset(merging->marks + first / MARK_BITS, 0, BLOCK / 8);
    encode(merging, first, count, words);
    key_store(words, size, count, most);
    key_store(words, size, count + 1, most);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = key_load(words, size, i), next = key_load(words, size, i + 1);
        if (__builtin_expect(word >= last && word <= most, true) &&
            (word <= next || word <= key_load(words, size, i + 2) ||
             (next < last && key_load(words, size, i + 2) < last))) {
            last = word;
        } else {
            marks[i / MARK_BITS] |= UINT64_C(1) << i % MARK_BITS;
            strays++;
        }
    }
    return strays;
}

static void mark_strays(void *context, struct grain grain)
{
    struct merging *merging = context;
    size_t strays = 0;
    for (size_t block = grain.begin; block < grain.end && goes_on(merging); block++)
        strays += merging->before[block + 1] = (uint32_t)BY_WORD_SIZE(mark_block, merging, block);
    strays += atomic_fetch_add(&merging->stray_count, strays);
    if (strays > merging->count / TUNE_MERGE_STRAY_RATIO)
        merging->is_given_up = true;
}

static void list_strays(void *context, struct grain grain)
{
    const struct merging *merging = context;
    size_t at = merging->before[grain.begin];
    for (size_t i = grain.begin * BLOCK / MARK_BITS; i < grain.end * BLOCK / MARK_BITS; i++) {
        for (uint64_t marks = merging->marks[i]; marks; marks &= marks - 1, at++) {
            struct entry stray = entry_at(merging, i * MARK_BITS + (size_t)__builtin_ctzll(marks));
            merging->strays.indices[at] = (uint32_t)stray.position;
            key_store(merging->strays.words, merging->kernels->word_size, at, stray.word);
        }
    }
}

static void read_sorted_strays(void *context, struct grain grain)
{
    const struct merging *merging = context;
    for (size_t i = grain.begin; i < grain.end; i++)
        key_store(merging->strays.words, merging->kernels->word_size, i,
                  entry_at(merging, merging->stray_order[i]).word);
}

SPECIALIZED struct entry stray_at(const struct merging *merging, size_t index, size_t end,
                                  unsigned size)
{
    return index < end ? (struct entry){key_load(merging->strays.words, size, index),
                                        merging->stray_order[index]}
                       : (struct entry){UINT64_MAX, SIZE_MAX};
}

SPECIALIZED void merge_block(const struct merging *merging, size_t block, unsigned size)
{
    size_t first = block * BLOCK, count = min_size(BLOCK, merging->count - first);
    size_t next = merging->landed[block], end = merging->landed[block + 1];
    uint32_t *to = merging->sorted + first - merging->before[block] + next;
    const uint64_t *marks = merging->marks + first / MARK_BITS;
    struct entry stray = stray_at(merging, next, end, size);
    uint64_t words[BLOCK];
    encode(merging, first, count, words);
    for (size_t i = 0; i < count; i++) {
        if (marks[i / MARK_BITS] >> i % MARK_BITS & 1)
            continue;
        struct entry own = {key_load(words, size, i), first + i};
        for (; __builtin_expect(stray.word <= own.word, false) && precedes(stray, own);
             stray = stray_at(merging, ++next, end, size))
            *to++ = (uint32_t)stray.position;
        *to++ = (uint32_t)own.position;
    }
    memcpy(to, merging->stray_order + next, (end - next) * sizeof *to);
}

static void merge_blocks(void *context, struct grain grain)
{
    const struct merging *merging = context;
    for (size_t block = grain.begin; block < grain.end && goes_on(merging); block++)
        BY_WORD_SIZE(merge_block, merging, block);
}

static void each_block(struct merging *merging, grain_function *function)
{
    size_t step = parallel_step(merging->threads, merging->count, TUNE_CPU_GRAIN) / BLOCK;
    parallel_for(merging->threads, merging->block_count, step, function, merging);
}

static bool sort_strays(struct merging *merging)
{
    unsigned size = merging->kernels->word_size;
    size_t count = merging->strays.count = merging->stray_count, blocks = merging->block_count;
    if (!(merging->strays.words =
              account_alloc(merging->sort->account, count * (size + 2 * sizeof(uint32_t)))))
        return false;
    merging->strays.indices = (uint32_t *)((char *)merging->strays.words + count * size);
    merging->stray_order = merging->strays.indices + count;
    merging->before[0] = merging->landed[0] = 0;
    for (size_t block = 0; block < blocks; block++)
        merging->before[block + 1] += merging->before[block];
    each_block(merging, list_strays);
    if (!long_part_sort(merging->kernels, merging->threads, merging->sort, merging->strays,
                        merging->stray_order))
        return false;
    parallel_share(merging->threads, count, TUNE_CPU_GRAIN, read_sorted_strays, merging);
    for (size_t block = 1, at = 0; block < blocks; block++) {
        struct entry fence = {merging->fences[block], block * BLOCK};
        while (precedes(stray_at(merging, at, count, size), fence))
            at++;
        merging->landed[block] = (uint32_t)at;
    }
    merging->landed[blocks] = (uint32_t)count;
    return true;
}

// The keys that stay are in order, as the fences between their blocks are. The rest are sorted, and
// each block merges in those that fall within its fences.
static bool merge_strays(struct merging *merging)
{
    struct account *account = merging->sort->account;
    size_t blocks = merging->block_count = divide_up(merging->count, BLOCK);
    uint64_t *fences = merging->fences =
        account_alloc(account, (blocks + 1) * (BLOCK / 8 + sizeof *fences + 2 * sizeof(uint32_t)));
    if (!fences)
        return false;
    merging->marks = fences + blocks + 1;
    merging->before = (uint32_t *)(merging->marks + blocks * BLOCK / MARK_BITS);
    merging->landed = merging->before + blocks + 1;
    each_block(merging, set_fences);
    // Rows are late more often than early, so a fence that is too low is raised.
    fences[0] = 0;
    for (size_t block = 1; block < blocks; block++)
        fences[block] = max_size(fences[block], fences[block - 1]);
    fences[blocks] = UINT64_MAX;
    each_block(merging, mark_strays);
    if (goes_on(merging)) {
        if (!sort_strays(merging))
            return false;
        each_block(merging, merge_blocks);
        account_free(account, merging->strays.words);
    }
    account_free(account, fences);
    return true;
}

bool merge_segment(const struct cpu_kernels *kernels, struct thread_pool *threads,
                   const struct sort *sort, size_t number, bool *merged)
{
    struct merging merging = {kernels,
                              threads,
                              sort,
                              segment_keys(sort, number),
                              segments_length(&sort->segments, number),
                              segment_results(sort, number),
                              .run_count = 1};
    size_t most = TUNE_MERGE_SAMPLE / TUNE_MERGE_STRAY_RATIO;
    *merged = false;
    if (sort->wants_keys || segments_length(&sort->kept, number) < merging.count ||
        sample_falls(&merging, most) > most)
        return true;
    parallel_share(threads, merging.count - 1, TUNE_CPU_GRAIN, find_runs, &merging);
    bool has_few_runs = !atomic_exchange(&merging.is_given_up, false);
    if (!(has_few_runs ? merge_runs : merge_strays)(&merging))
        return false;
    *merged = !merging.is_given_up;
    return true;
}
