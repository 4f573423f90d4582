// The CPU's ways around its general method: tiny rows, keys that move without indices, and keys
// that are nearly in order.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "tests/support/reference.h"
#include "tests/unit/rig.h"
#include "tests/unit/suites.h"

#include <stdlib.h>

static const enum dtype wide[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT32, DTYPE_INT64,
                                  DTYPE_UINT32,  DTYPE_UINT64,  DTYPE_TIME};

static void check_and_close(struct job *job, size_t operation, enum dtype dtype, struct order order,
                            const void *keys)
{
    job->operation = &operations[operation];
    job->query.columns[0] = (struct column){dtype, order, .only.values = keys};
    job_check(job);
    job_close(job);
}

static void check_rows(size_t operation, enum dtype dtype, enum pattern pattern,
                       struct segments rows, size_t limit)
{
    struct job job;
    rig_job(&job, 1);
    job.query.segments = rows;
    job.query.limit = limit;
    check_and_close(&job, operation, dtype, random_order(),
                    make_keys(&job, dtype, pattern, segments_total(&rows)));
}

START_TEST(tiny_rows_of_each_length)
{
    static const enum dtype sizes[] = {DTYPE_BOOL, DTYPE_FLOAT16, DTYPE_FLOAT32, DTYPE_TIME};
    size_t length = (size_t)_i;
    random_seed(length);
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t operation = i % 2 ? OPERATION_SORT : OPERATION_ARGSORT;
        struct segments rows = {((size_t)2 * TUNE_CPU_TINY_KEYS + random_below(100)) / length,
                                length, NULL};
        check_rows(operation, sizes[i / 2], EXTREMES, rows, NO_LIMIT);
        check_rows(operation, sizes[i / 2], RANDOM, rows, random_below(length + 1));
    }
}
END_TEST

START_TEST(tiny_rows_among_empty_and_longer_ones)
{
    random_seed((uint64_t)_i);
    uint32_t lengths[600];
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        lengths[i] = (uint32_t)random_below(
            random_below(_i % 3 ? 4 : 200) ? TUNE_CPU_TINY_SEGMENT + 1 : 100);
    struct job job;
    rig_job(&job, 1);
    job.query.segments = make_ragged(&job, lengths, COUNT_OF(lengths));
    job.query.limit = _i / 2 % 2 ? 1 + random_below(TUNE_CPU_TINY_SEGMENT) : NO_LIMIT;
    enum dtype dtype = wide[(size_t)_i % COUNT_OF(wide)];
    check_and_close(&job, _i % 2 ? OPERATION_SORT : OPERATION_ARGSORT, dtype, random_order(),
                    make_keys(&job, dtype, EXTREMES, segments_total(&job.query.segments)));
}
END_TEST

START_TEST(sorted_keys_of_each_type_and_pattern)
{
    static const size_t lengths[] = {40, TUNE_CPU_BARE_LEAF, TUNE_CPU_LEAF, 9000};
    random_seed((uint64_t)_i);
    for (enum pattern pattern = 0; pattern < PATTERNS; pattern++) {
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            size_t length = lengths[i] - 8 + random_below(17);
            check_rows(OPERATION_SORT, wide[_i], pattern, (struct segments){2, length, NULL},
                       random_below(3) ? NO_LIMIT : random_below(length));
        }
    }
}
END_TEST

START_TEST(sorted_keys_of_a_long_row)
{
    random_seed((uint64_t)_i);
    size_t length = TUNE_CPU_CACHED + 1 + random_below(70000);
    check_rows(OPERATION_SORT, wide[random_below(COUNT_OF(wide))], (enum pattern)_i,
               (struct segments){1, length, NULL}, _i % 3 ? NO_LIMIT : random_below(length));
}
END_TEST

// Zeros of both signs and NaNs of any payload, among other keys or alone.
static const void *make_alike(struct job *job, enum dtype dtype, size_t one_in, size_t count)
{
    unsigned size = dtypes[dtype].size;
    struct key_code code = key_code_of(dtype, (struct order){0});
    void *keys = job_alloc(job, count * size);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = random_next(), alike = bits & 1 ? bits | code.ceiling : bits & code.sign;
        key_store(keys, size, i, random_below(one_in) ? bits : alike);
    }
    return keys;
}

START_TEST(zeros_and_nans_keep_their_bits_and_their_order)
{
    static const size_t lengths[] = {300, 5000, 5000, 5000, TUNE_CPU_CACHED + 5000};
    static const size_t rarities[] = {1, 3, 500};
    enum dtype dtype = _i & 4 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    struct order order = {.descending = _i & 1, .nan_first = _i & 2};
    random_seed((uint64_t)_i);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct job job;
        rig_job(&job, 1);
        job.query.segments = (struct segments){1, lengths[i] + random_below(16), NULL};
        job.query.limit = random_below(2) ? NO_LIMIT : random_below(lengths[i]);
        size_t one_in = rarities[(i + (size_t)_i) % COUNT_OF(rarities)];
        check_and_close(&job, OPERATION_SORT, dtype, order,
                        make_alike(&job, dtype, one_in, job.query.segments.length));
    }
}
END_TEST

// Any keys, of which each of `runs` stretches is then put in order.
static char *open_runs(struct job *job, size_t runs, enum pattern pattern)
{
    static const enum dtype narrow[] = {DTYPE_UINT16, DTYPE_FLOAT16};
    enum dtype dtype =
        random_below(4) ? wide[random_below(COUNT_OF(wide))] : narrow[random_below(2)];
    unsigned size = dtypes[dtype].size;
    size_t count = TUNE_CPU_SHARED + 1 + random_below(20000);
    uint32_t lengths[2 * TUNE_MERGE_RUNS];
    for (size_t i = 0, left = count; i < runs; left -= lengths[i++])
        lengths[i] = (uint32_t)(i + 1 < runs ? 1 + random_below(2 * left / (runs - i + 1)) : left);
    rig_job(job, 1);
    job->operation = &operations[OPERATION_SORT];
    job->query.segments = make_ragged(job, lengths, runs);
    char *keys = (char *)make_keys(job, dtype, pattern, count);
    job->query.columns[0] = (struct column){dtype, random_order(), .only.values = keys};
    job_name_answer(job);
    struct expectation sorted = reference_expect(job);
    memcpy(keys, sorted.results, count * size);
    free(sorted.results);
    job->operation = &operations[OPERATION_ARGSORT];
    job->query.segments = (struct segments){1, count, NULL};
    return keys;
}

// Narrow keys may be so few that they are nearly in order, whatever was done to them.
static void check_merge(struct job *job, enum pattern pattern, bool is_due)
{
    size_t before = rig.context.cpu.merges;
    job_check(job);
    if (pattern != NARROW)
        ck_assert_uint_eq(rig.context.cpu.merges - before, is_due);
    job_close(job);
}

START_TEST(a_few_sorted_runs_are_merged)
{
    static const size_t counts[] = {
        2, 3, TUNE_MERGE_PAIRED, 9, TUNE_MERGE_RUNS, 2UL * TUNE_MERGE_RUNS};
    static const enum pattern patterns[] = {RANDOM, EXTREMES, NARROW};
    struct job job;
    random_seed((uint64_t)_i);
    size_t runs = counts[(size_t)_i % COUNT_OF(counts)];
    enum pattern pattern = patterns[(size_t)_i / COUNT_OF(counts)];
    open_runs(&job, runs, pattern);
    check_merge(&job, pattern, runs <= TUNE_MERGE_RUNS);
}
END_TEST

// Some are copies of keys from anywhere, and so tie; some are late by a little; some come in
// bursts.
START_TEST(stray_keys_are_merged_unless_they_are_many)
{
    static const size_t rarities[] = {300, 40, 3};
    struct job job;
    random_seed((uint64_t)_i);
    enum pattern pattern = _i % 2 ? RANDOM : NARROW;
    char *keys = open_runs(&job, 1, pattern);
    size_t count = job.query.segments.length, one_in = rarities[_i % 3];
    unsigned size = dtypes[job.query.columns[0].dtype].size;
    for (size_t i = count; i-- > 0;) {
        size_t from = _i / 6 == 1 ? i - min_size(i, random_below(2000)) : random_below(count);
        if (random_below(one_in) == 0)
            key_store(keys, size, i, key_load(keys, size, from));
    }
    for (size_t i = 0, start = 1000 + random_below(30); _i / 6 == 2 && i < 50; i++)
        key_store(keys, size, 8192 + start + i, key_load(keys, size, i));
    check_merge(&job, pattern, one_in > TUNE_MERGE_STRAY_RATIO);
}
END_TEST

void add_merge_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_few_sorted_runs_are_merged, 0, 18);
    tcase_add_loop_test(tests, stray_keys_are_merged_unless_they_are_many, 0, 18);
}

void add_shortcut_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tiny_rows_of_each_length, 1, TUNE_CPU_TINY_SEGMENT + 2);
    tcase_add_loop_test(tests, tiny_rows_among_empty_and_longer_ones, 0, 12);
    tcase_add_loop_test(tests, sorted_keys_of_each_type_and_pattern, 0, COUNT_OF(wide));
    tcase_add_loop_test(tests, sorted_keys_of_a_long_row, 0, PATTERNS);
    tcase_add_loop_test(tests, zeros_and_nans_keep_their_bits_and_their_order, 0, 8);
}
