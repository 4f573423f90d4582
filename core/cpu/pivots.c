#include "core/cpu/pivots.h"

#include "core/base/machine.h"
#include "core/base/tuning.h"

enum {
    MAX_SHARES = 4096,
    SAMPLES_A_SHARE = 16,
    CLUSTER = 2, // neighbouring keys in a sample, which share a cache line
    MAX_BIN_BITS = 15,
    PIVOTS_A_BIN = 4, // at most, for a split to stand in for them
};

// A partition costs less as vectors widen, and a split does not.
static bool is_worth_splitting(const struct cpu_kernels *kernels, size_t buckets)
{
    return buckets >= (size_t)TUNE_CPU_SPLIT_BUCKETS << kernels->lanes / 2;
}

// A split makes many buckets at the price of a few, so it aims for those that need no partition.
static size_t count_shares(const struct cpu_kernels *kernels, size_t count, size_t threads)
{
    if (threads == 1 && count <= TUNE_CPU_ONE_BUCKET)
        return 1;
    size_t shares =
        min_size(count * kernels->word_size / (TUNE_CPU_BINNED_BYTES * 2 / 3), TUNE_CPU_FAN_OUT);
    if (!is_worth_splitting(kernels, shares))
        shares = count / (TUNE_CPU_GRAIN / 2);
    return min_size(max_size(shares, count / (TUNE_CPU_CACHED / 2)), MAX_SHARES);
}

// Writes `length` sorted keys, from positions that no caller can foresee and arrange its keys by.
// `sample` has room for twice as many.
static void take_sample(const struct cpu_kernels *kernels, const struct sort *sort, size_t segment,
                        size_t length, char *sample)
{
    const char *keys = segment_keys(sort, segment);
    size_t size = kernels->word_size, step = segments_length(&sort->segments, segment) / length;
    for (size_t i = 0; i < length; i += CLUSTER) {
        size_t at = i * step + thread_random() % (CLUSTER * (step - 1));
        memcpy(sample + i * size, keys + at * size, CLUSTER * size);
    }
    struct part part = {sample + length * size, NULL, 0, length};
    kernels->encode(sort->code, sample, length, part.words);
    kernels->sort_words(sort->code, part, length, sample);
}

// A *heavy* word, which fills a share, gets a bucket to itself. That needs no sorting however long
// it is. Returns whether there is one.
static bool cut_sample(struct pivots *pivots, struct key_code code, const void *sample,
                       size_t shares)
{
    size_t count = 0;
    bool heavy = false;
    for (size_t at = SAMPLES_A_SHARE; at < shares * SAMPLES_A_SHARE; at += SAMPLES_A_SHARE) {
        uint64_t pivot = key_encode(code, key_load(sample, code.size, at)),
                 last = key_encode(code, key_load(sample, code.size, at + SAMPLES_A_SHARE - 1));
        heavy |= pivot == last;
        if (count && pivot == key_load(pivots->words, code.size, count - 1))
            continue;
        if (pivot == last && pivot > 0)
            key_store(pivots->words, code.size, count++, pivot - 1);
        key_store(pivots->words, code.size, count++, pivot);
    }
    pivots->buckets = count + 1;
    return heavy;
}

static size_t bin_of(const struct pivots *pivots, unsigned size, size_t pivot)
{
    return (key_load(pivots->words, size, pivot) - pivots->split.range.low) >> pivots->split.shift;
}

// Finds equal bins of which none has many pivots. The fewer they are, the better they are cached.
static bool choose_bins(struct pivots *pivots, unsigned size)
{
    size_t count = pivots->buckets - 1;
    pivots->split.range =
        (struct range){key_load(pivots->words, size, 0), key_load(pivots->words, size, count - 1)};
    for (unsigned bits = bit_width(count) + 3; bits <= MAX_BIN_BITS; bits++) {
        pivots->split.shift = shift_to_fit(pivots->split.range, bits);
        bool crowded = false;
        for (size_t i = PIVOTS_A_BIN; i < count; i++)
            crowded |= bin_of(pivots, size, i - PIVOTS_A_BIN) == bin_of(pivots, size, i);
        if (!crowded)
            return true;
    }
    return false;
}

// Each bin that has a pivot begins a bucket, and the pivot moves to the end of the bin before.
static void align_to_bins(struct pivots *pivots, unsigned size, uint16_t *buckets)
{
    struct split *split = &pivots->split;
    size_t count = 0, bin = 0;
    for (size_t i = 0; i < pivots->buckets - 1; i++) {
        size_t next = bin_of(pivots, size, i);
        if (next == bin)
            continue;
        while (bin < next)
            buckets[bin++] = (uint16_t)count;
        key_store(pivots->words, size, count++, split->range.low + (next << split->shift) - 1);
    }
    buckets[bin] = (uint16_t)count;
    split->buckets = buckets;
    pivots->buckets = count + 1;
}

bool pivots_choose(struct pivots *pivots, const struct cpu_kernels *kernels,
                   const struct sort *sort, size_t segment, size_t threads)
{
    unsigned size = kernels->word_size;
    size_t count = segments_length(&sort->segments, segment),
           limit = segments_length(&sort->kept, segment),
           shares = count_shares(kernels, count, threads), length = shares * SAMPLES_A_SHARE;
    // Well beyond the limit, the rest can be one bucket: only a freak of a sample would need it.
    size_t wanted = min_size(shares, (limit + limit / 4) / (count / shares) + 5 + PIVOTS_A_BIN);

    size_t words_size = 2 * wanted * size;
    *pivots = (struct pivots){
        .words = account_alloc(sort->account, words_size + (sizeof(uint16_t) << MAX_BIN_BITS))};
    char *sample = pivots->words ? account_alloc(sort->account, 2 * length * size) : NULL;
    if (!sample) {
        account_free(sort->account, pivots->words);
        return false;
    }
    take_sample(kernels, sort, segment, length, sample);
    bool heavy = cut_sample(pivots, sort->code, sample, wanted);
    account_free(sort->account, sample);
    if (!heavy && is_worth_splitting(kernels, pivots->buckets) && choose_bins(pivots, size))
        align_to_bins(pivots, size, (uint16_t *)((char *)pivots->words + words_size));
    return true;
}

struct range pivots_bounds(const struct pivots *pivots, unsigned word_size, size_t bucket)
{
    return (struct range){bucket ? key_load(pivots->words, word_size, bucket - 1) + 1 : 0,
                          bucket + 1 < pivots->buckets ? key_load(pivots->words, word_size, bucket)
                                                       : UINT64_MAX >> (64 - 8 * word_size)};
}
