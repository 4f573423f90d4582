#include "core/vulkan/known_answers.h"

#include "core/vulkan/table/moves.h"
#include "core/vulkan/table/table.h"

#include <stdlib.h>

enum { STRIDE = 1000003, LIMIT = 5 }; // the stride is a prime beyond every length

// One segment whose key of rank r lies at r * stride. Every byte varies.
struct known_segment {
    unsigned key_size;
    size_t length, limit, stride;
    size_t clustered; // of its greatest keys, which splits find harder
    size_t twinned;   // 1 if each key comes twice
};

static bool sorts_known_segment(struct batcher *batcher, struct known_segment known,
                                struct error *error)
{
    unsigned key_size = known.key_size;
    size_t length = known.length, limit = known.limit, stride = known.stride,
           twinned = known.twinned;
    size_t size = round_up(length * key_size, sizeof(uint32_t));
    char *keys = malloc(size + length * sizeof(uint32_t));
    if (!keys)
        return error_out_of_memory(error);
    uint32_t *results = memset(keys + size, 0xff, length * sizeof *results);
    uint64_t step = (UINT64_MAX >> (64 - 8 * key_size)) / length;
    for (size_t rank = 0; rank < length; rank++)
        key_store(keys, key_size, rank * stride % length,
                  (min_size(rank, length - known.clustered) >> twinned) * (step - 1) +
                      (rank >> twinned));

    struct sort sort = {
        .account = &(struct account){0},
        .code = key_code_of(dtype_find(KIND_UNSIGNED, key_size), (struct order){0}),
        .keys = keys,
        .segments = {1, length, NULL},
        .kept = {1, limit, NULL},
        .results = results,
    };
    bool right = batcher_perform(batcher, &(struct attempt){.sort = &sort}, error);
    for (size_t rank = 0; right && rank < min_size(limit, length); rank++) {
        size_t own = rank * stride % length;
        size_t twin = (rank ^ twinned) < length ? (rank ^ twinned) * stride % length : own;
        if (results[rank] != (rank % 2 ? max_size(own, twin) : min_size(own, twin)))
            right = error_set(error, ERROR_BUSY, "the device sorted %zu known %u-bit keys wrongly",
                              length, 8 * key_size);
    }
    free(keys);
    return right;
}

// Of a type whose keys from 0 up rise with their bits. A float's zero is negative.
static uint64_t known_key(struct key_code code, size_t rank, size_t length)
{
    return rank == 0 ? code.sign : (uint64_t)((double)code.ceiling / (double)length * (double)rank);
}

// Sorted keys, placed as in sorts_known_segment.
static bool gives_known_keys(struct batcher *batcher, enum dtype dtype, size_t length,
                             struct error *error)
{
    struct key_code code = key_code_of(dtype, (struct order){0});
    char *keys = malloc(2 * length * code.size);
    if (!keys)
        return error_out_of_memory(error);
    for (size_t rank = 0; rank < length; rank++)
        key_store(keys, code.size, rank * STRIDE % length, known_key(code, rank, length));
    struct sort sort = {
        .account = &(struct account){0},
        .code = code,
        .keys = keys,
        .segments = {1, length, NULL},
        .kept = {1, length, NULL},
        .wants_keys = true,
        .results = memset(keys + length * code.size, 0xff, length * code.size),
    };
    bool right = batcher_perform(batcher, &(struct attempt){.sort = &sort}, error);
    for (size_t rank = 0; right && rank < length; rank++)
        if (key_load(sort.results, code.size, rank) != known_key(code, rank, length))
            right = error_set(error, ERROR_BUSY, "the device gave %zu known %u-bit keys wrongly",
                              length, 8 * code.size);
    free(keys);
    return right;
}

static bool passes_with(struct batcher *batcher, unsigned key_size, struct error *error)
{
    const struct kernel_set *set = &batcher->kernels.sets[key_size == 8];
    struct known_segment whole = {key_size, .stride = STRIDE, .twinned = 1};
    for (size_t kind = 0; kind < set->segment_classes; kind++) {
        whole.length = whole.limit = set->segments[kind].segment - 1;
        if (!sorts_known_segment(batcher, whole, error))
            return false;
    }
    size_t length = whole.length + kernel_tile(set->splits[1].scatter);
    size_t buckets = kernel_tile(set->small_sample) / GPU_OVERSAMPLING + 1;
    size_t longer = length + buckets * set->splits[1].bucket_size; // than a small sample serves
    const struct known_segment others[] = {
        {key_size, length, length, STRIDE, 0, 1},
        {key_size, longer, longer, STRIDE, longer / 2, 0},
        {key_size, kernel_tile(set->select_large) + 1, LIMIT, STRIDE, 0, 1},
        {key_size, kernel_tile(set->select_small) - 1, LIMIT, STRIDE, 0, 1},
        {2, length, length, STRIDE, 0, 1},
        {2, length, length, 1, 0, 1},
    };
    for (const struct known_segment *each = others; each < others + COUNT_OF(others); each++)
        if ((each->key_size == 8) == (key_size == 8) && !sorts_known_segment(batcher, *each, error))
            return false;
    return gives_known_keys(batcher, dtype_find(KIND_FLOAT, key_size), length, error) &&
           (key_size == 8 || gives_known_keys(batcher, DTYPE_UINT8, length, error));
}

struct performer {
    struct batcher *batcher;
    struct error *error;
};

static void perform_piece(void *argument, struct attempt *attempt)
{
    const struct performer *performer = argument;
    batcher_perform(performer->batcher, attempt, performer->error);
}

// Keys placed as in sorts_known_segment, of which each rank is that of the lesser twin.
static bool ranks_known_keys(struct sorter *sorter, const struct query *query)
{
    enum { BITS = 16 };
    size_t length = query->segments.length;
    struct column_stats stats;
    struct answer answer = {.dtype = DTYPE_UINT32};
    struct round round = {
        {{query->columns, .mask = UINT64_MAX, .bits = BITS}}, 1, BITS, .limit = NO_LIMIT};
    bool right = sorter->methods->measure(sorter, query->columns, 0, &stats) && stats.low == 0 &&
                 stats.high == length / 2 - 1 && sorter->methods->sort(sorter, &round) &&
                 sorter->tied == length && sorter->methods->ranks(sorter, &answer);
    for (size_t rank = 0; right && rank < length; rank++)
        right = ((const uint32_t *)answer.values)[rank * STRIDE % length] == rank / 2 * 2;
    return right;
}

static bool passes_with_table(struct batcher *batcher, struct error *error)
{
    enum { LENGTH = 5000 };
    uint16_t keys[LENGTH];
    for (size_t rank = 0; rank < LENGTH; rank++)
        keys[rank * STRIDE % LENGTH] = (uint16_t)(rank / 2);
    struct column column = {DTYPE_UINT16, .only.values = (const char *)keys};
    struct query query = {{1, LENGTH, NULL}, &column, 1, .limit = NO_LIMIT, .ties = TIES_MIN};
    struct account account = {pool_create(MIB), .error = error};
    if (!account.pool)
        return error_out_of_memory(error);

    error_set(error, ERROR_BUSY, "the device did not rank a known table rightly");
    struct heap *heap = batcher->heap;
    struct sorter *sorter = device_sorter_open(
        (struct workspace){heap, heap_losses(heap), perform_piece,
                           &(struct performer){batcher, error}, .account = &account},
        &query);
    bool right = sorter && ranks_known_keys(sorter, &query);
    if (sorter)
        sorter->methods->close(sorter);
    account_close(&account);
    pool_destroy(account.pool);
    return right;
}

// Strings of 0, 1 and 2 bytes in turn, which are taken in reverse.
static bool passes_with_take(struct batcher *batcher, struct error *error)
{
    enum { LENGTH = 999 };
    uint32_t offsets[LENGTH + 1] = {0}, positions[LENGTH], taken_offsets[LENGTH + 1];
    char bytes[LENGTH], taken_bytes[LENGTH];
    for (uint32_t i = 0; i < LENGTH; i++) {
        offsets[i + 1] = offsets[i] + i % 3;
        positions[i] = LENGTH - 1 - i;
        bytes[i] = (char)mix_bits(i);
    }
    struct chunk chunk = {(const char *)offsets, .data = &(struct text){bytes, LENGTH}, 1};
    struct move move = {{DTYPE_STRING, .layout = LAYOUT_OFFSET_BYTES, sizeof *offsets, chunk},
                        .length = LENGTH,
                        0,
                        LENGTH,
                        .values = (char *)taken_offsets,
                        taken_bytes,
                        sizeof taken_offsets,
                        LENGTH};
    error_set(error, ERROR_BUSY, "the device did not take known rows rightly");
    struct heap *heap = batcher->heap;
    bool right = moves_perform((struct workspace){heap, heap_losses(heap), perform_piece,
                                                  &(struct performer){batcher, error},
                                                  .account = &(struct account){0}},
                               &(struct moves){&move, 1, positions, .rows = LENGTH}) &&
                 move.is_done;
    for (size_t i = 0; right && i < LENGTH; i++)
        right = taken_offsets[i + 1] == LENGTH - offsets[positions[i]] &&
                !memcmp(taken_bytes + LENGTH - offsets[positions[i] + 1],
                        bytes + offsets[positions[i]], positions[i] % 3);
    return right;
}

static bool passes(struct batcher *batcher, struct error *error)
{
    if (!passes_with(batcher, 4, error) || !passes_with(batcher, 8, error) ||
        !passes_with_table(batcher, error) || !passes_with_take(batcher, error))
        return false;
    uint64_t used = 0;
    for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++)
        used |= batcher->batches[i].kernels_used;
    return (size_t)__builtin_popcountll(used) == batcher->kernels.count ||
           error_set(error, ERROR_BUSY, "some of the device's kernels were left untried");
}

struct batcher *known_answers_open_batcher(const struct vulkan_options *options, struct heap *heap,
                                           struct error *error)
{
    struct batcher *batcher = batcher_create(options, heap, error);
    if (!batcher)
        return NULL;
    // Its time is mostly the compiler's, and says nothing of the device.
    double slowness = batcher->slowness;
    struct vulkan_counters uncounted = {0};
    batcher->counters = &uncounted;
    batcher->timeout = KNOWN_ANSWERS_ALLOWANCE;
    bool passed = passes(batcher, error);
    batcher->counters = heap->counters;
    batcher->timeout = options->timeout;
    batcher->slowness = slowness;
    pool_trim(heap->scratch, 0);
    if (passed)
        return batcher;
    batcher_destroy(batcher);
    return NULL;
}
