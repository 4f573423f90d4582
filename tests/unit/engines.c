// One seeded property suite, run on Vulkan and on the CPU with each instruction set.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "tests/unit/rig.h"
#include "tests/unit/suites.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

// On every device and on the CPU, size classes end at powers of two, and the tiles of passes and
// the levels of their scan at the tile's items times one.
enum { LONGEST_POWER = 18, MIN_KEYS = 3000 };

static const enum dtype numeric[] = {DTYPE_FLOAT32,  DTYPE_INT64,  DTYPE_INT16, DTYPE_UINT8,
                                     DTYPE_FLOAT64,  DTYPE_INT32,  DTYPE_BOOL,  DTYPE_UINT64,
                                     DTYPE_FLOAT16,  DTYPE_UINT32, DTYPE_TIME,  DTYPE_INT8,
                                     DTYPE_BFLOAT16, DTYPE_UINT16};

// A length in each family of kernels, on any device.
static const size_t family_lengths[] = {3, 200, 700, 20000};

static void fill_column(struct job *job, enum dtype dtype, enum pattern pattern)
{
    job->query.columns[0] = (struct column){
        dtype, random_order(),
        .only.values = make_keys(job, dtype, pattern, segments_total(&job->query.segments))};
    job->operation = &operations[random_below(3) ? OPERATION_ARGSORT : OPERATION_SORT];
    job_name_answer(job);
}

static void check_rows(enum dtype dtype, enum pattern pattern, size_t count, size_t length,
                       size_t limit)
{
    struct job job;
    rig_job(&job, 1);
    job.query.segments = (struct segments){count, length, NULL};
    job.query.limit = limit;
    fill_column(&job, dtype, pattern);
    job_check(&job);
    job_close(&job);
}

static void check_each_side(size_t boundary, const enum dtype types[4])
{
    random_seed(boundary);
    for (size_t length = boundary - 1; length <= boundary + 1; length++) {
        size_t count = length < 20000 ? MIN_KEYS / (length + 1) + 2 : 1;
        check_rows(types[random_below(2)], EXTREMES, count, length, NO_LIMIT);
        check_rows(types[2 + random_below(2)], EXTREMES, count, length, NO_LIMIT);
    }
}

START_TEST(each_side_of_each_size_class)
{
    static const enum dtype wide[] = {DTYPE_FLOAT32, DTYPE_INT32, DTYPE_FLOAT64, DTYPE_UINT64};
    check_each_side((size_t)1 << _i, wide);
}
END_TEST

START_TEST(each_side_of_each_tile_and_scan_level)
{
    static const enum dtype narrow[] = {DTYPE_FLOAT16, DTYPE_INT16, DTYPE_BOOL, DTYPE_INT8};
    check_each_side((size_t)families[FAMILY_OTHER].pass.items << _i, narrow);
}
END_TEST

START_TEST(each_type_and_pattern_in_each_family)
{
    random_seed((uint64_t)_i);
    for (enum pattern pattern = 0; pattern < PATTERNS; pattern++) {
        for (size_t f = 0; f < COUNT_OF(family_lengths); f++) {
            size_t length = family_lengths[f] - random_below(family_lengths[f] / 3);
            check_rows(numeric[_i], pattern, length < 1000 ? 5 : 1, length, NO_LIMIT);
        }
    }
}
END_TEST

START_TEST(a_limit_gives_the_head)
{
    static const size_t lengths[] = {20, 257, 1024, 1025, 5000, 40000};
    random_seed((uint64_t)_i);
    for (size_t l = 0; l < COUNT_OF(lengths); l++) {
        size_t length = lengths[l];
        const size_t limits[] = {0, 1, 10, 64, 256, 257, 1024, 1025, length / 4, length - 1};
        for (size_t i = 0; i < COUNT_OF(limits); i++)
            if (random_below(3) == 0)
                check_rows(numeric[random_below(COUNT_OF(numeric))], (enum pattern)_i,
                           length < 10000 ? 3 : 2, length, limits[i]);
    }
}
END_TEST

START_TEST(ragged_rows)
{
    random_seed((uint64_t)_i);
    uint32_t lengths[60];
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        lengths[i] = (uint32_t)random_below((size_t)1 << random_below(15));
    if (_i < 2)
        lengths[(size_t)_i * 31] = 280000;
    struct job job;
    rig_job(&job, 1);
    job.query.segments = make_ragged(&job, lengths, COUNT_OF(lengths));
    job.query.limit = _i % 2 ? (size_t)1 << random_below(12) : NO_LIMIT;
    fill_column(&job, numeric[_i], EXTREMES);
    job_check(&job);
    job_close(&job);
}
END_TEST

START_TEST(more_ragged_rows_than_one_list_holds)
{
    enum { COUNT = 150000 };
    random_seed(1);
    struct job job;
    rig_job(&job, 1);
    uint32_t *lengths = job_alloc(&job, COUNT * sizeof *lengths);
    for (size_t i = 0; i < COUNT; i++)
        lengths[i] = i > COUNT / 2 ? 0 : (uint32_t)random_below(4);
    job.query.segments = make_ragged(&job, lengths, COUNT);
    fill_column(&job, DTYPE_INT16, FEW);
    job_check(&job);
    job_close(&job);
}
END_TEST

START_TEST(one_long_row)
{
    random_seed((uint64_t)_i);
    size_t limits[] = {NO_LIMIT, 100, NO_LIMIT, 300000};
    check_rows(_i % 3 ? DTYPE_FLOAT32 : DTYPE_INT64, (enum pattern)_i, 1,
               TUNE_CPU_CACHED + 70000 + random_below(1000), limits[_i % 4]);
}
END_TEST

enum { LONG_ROW = 30000, TIE_SHAPES = 7 };

static uint64_t tied_value(int shape, size_t at)
{
    const uint64_t values[TIE_SHAPES] = {
        random_below(LONG_ROW / 2),
        random_below(LONG_ROW / 10),
        random_below(LONG_ROW / 150),
        random_below(12),
        random_below(2) ? random_below(30) : random_next(), // a few common keys among rare ones
        (LONG_ROW - at) / 700,                              // whose ties are neighbours
        at % 2 ? at / 2000 : random_below(40),
    };
    return values[shape];
}

// The values lie far apart, so that no bucket's range has room for their ties.
START_TEST(long_rows_of_tied_keys)
{
    enum dtype dtype = _i % 2 ? DTYPE_UINT64 : DTYPE_UINT32;
    random_seed((uint64_t)_i);
    struct job job;
    rig_job(&job, 1);
    job.query.segments = (struct segments){1, LONG_ROW, NULL};
    job.query.limit = _i % 3 ? NO_LIMIT : LONG_ROW / 2;
    void *keys = job_alloc(&job, LONG_ROW * sizeof(uint64_t));
    for (size_t i = 0; i < LONG_ROW; i++)
        key_store(keys, dtypes[dtype].size, i, mix_bits(tied_value(_i / 2, i)));
    job.query.columns[0] = (struct column){dtype, random_order(), .only.values = keys};
    job.operation = &operations[OPERATION_ARGSORT];
    job_check(&job);
    job_close(&job);
}
END_TEST

// Too few keys are tiny, zero or NaN for a sample to see, and most of the row has none.
START_TEST(doubles_of_both_signs_with_a_few_odd_ones)
{
    static const double odd[] = {0.0, -0.0, 0x1p-1070, -0x1p-500, 0x1p-40, NAN, -NAN};
    random_seed((uint64_t)_i);
    struct job job;
    rig_job(&job, 1);
    job.query.segments = (struct segments){2, LONG_ROW, NULL};
    double *keys = job_alloc(&job, 2UL * LONG_ROW * sizeof *keys);
    for (size_t i = 0; i < 2UL * LONG_ROW; i++)
        keys[i] = random_below(3000) ? (double)(int64_t)random_next() * 0x1p-60
                                     : odd[random_below(COUNT_OF(odd))];
    keys[LONG_ROW - 1] = keys[LONG_ROW] = -0.0;
    job.query.columns[0] =
        (struct column){DTYPE_FLOAT64, random_order(), .only.values = (char *)keys};
    job.operation = &operations[_i ? OPERATION_SORT : OPERATION_ARGSORT];
    job_check(&job);
    job_close(&job);
}
END_TEST

// Mistakes that other sorting libraries have shipped.
static const struct mistake {
    enum dtype dtype;
    bool descending;
    size_t count;
    uint64_t bits[3];
    uint32_t right[3];
} mistakes[] = {
    {DTYPE_FLOAT32, false, 3, {0xffc00000, 0x3f800000, 0xff800000}, {2, 1, 0}}, // -NaN, 1, -inf
    {DTYPE_INT32, false, 3, {1, INT32_MAX, 2}, {0, 2, 1}},
    {DTYPE_INT32, true, 3, {0, 1, 0}, {1, 0, 2}},
    {DTYPE_INT8, true, 3, {0x80, 0, 127}, {2, 1, 0}},
    {DTYPE_FLOAT32, false, 2, {0, 0x80000000}, {0, 1}},
    {DTYPE_FLOAT64, false, 2, {0, UINT64_C(1) << 63}, {0, 1}},
    {DTYPE_FLOAT32, false, 2, {1, 0}, {1, 0}}, // a subnormal is not zero
    {DTYPE_UINT64, false, 3, {UINT64_MAX, 9007199254740993, 9007199254740992}, {2, 1, 0}},
};

// Each key is repeated to reach the size class, and the right answer follows from the short one.
START_TEST(known_mistakes_in_each_size_class)
{
    const struct mistake *mistake = &mistakes[_i];
    for (size_t repeat = 1; repeat < 200000; repeat = repeat < 8192 ? repeat * 2 : repeat * 17) {
        struct job job;
        rig_job(&job, 1);
        job.query.segments = (struct segments){1, mistake->count * repeat, NULL};
        unsigned size = dtypes[mistake->dtype].size;
        void *keys = job_alloc(&job, job.query.segments.length * size);
        for (size_t i = 0; i < job.query.segments.length; i++)
            key_store(keys, size, i, mistake->bits[i / repeat]);
        job.query.columns[0] = (struct column){
            mistake->dtype, {.descending = mistake->descending}, .only.values = (const char *)keys};
        ck_assert(job_perform(&job));
        size_t wrong = 0;
        for (size_t i = 0; i < job.query.segments.length; i++)
            wrong += ((uint32_t *)job.answer.values)[i] !=
                     mistake->right[i / repeat] * repeat + i % repeat;
        ck_assert_msg(!wrong, "%zu wrong in a row of %zu", wrong, job.query.segments.length);
        job_close(&job);
    }
}
END_TEST

START_TEST(one_key_out_of_order)
{
    enum { LENGTH = 2 * TUNE_CPU_LEAF };
    static const size_t places[] = {1, 256, 257, LENGTH - 1};
    struct job job;
    rig_job(&job, 1);
    job.query.segments = (struct segments){1, LENGTH, NULL};
    uint32_t *keys = job_alloc(&job, LENGTH * sizeof *keys);
    for (uint32_t i = 0; i < LENGTH; i++)
        keys[i] = i == places[_i] ? 0 : i + 1;
    job.query.columns[0] =
        (struct column){.dtype = DTYPE_UINT32, .only.values = (const char *)keys};
    job_check(&job);
    job_close(&job);
}
END_TEST

START_TEST(more_rows_than_a_grid_axis)
{
    random_seed(0);
    check_rows(DTYPE_INT32, FALLING, 65537, 2, NO_LIMIT);
}
END_TEST

static void *perform(void *job)
{
    job_perform(job);
    return NULL;
}

// The same jobs at once, when they share batches and helpers, and then alone and checked.
START_TEST(neighbours_do_not_matter)
{
    enum { JOBS = 24 };
    random_seed((uint64_t)_i);
    struct job together[JOBS];
    pthread_t threads[JOBS];
    for (size_t i = 0; i < JOBS; i++) {
        rig_job(&together[i], 1);
        together[i].query.segments =
            (struct segments){1 + random_below(3), family_lengths[i % 4] + i, NULL};
        together[i].query.limit = i % 5 ? NO_LIMIT : i + 1;
        fill_column(&together[i], numeric[random_below(COUNT_OF(numeric))], EXTREMES);
    }
    for (size_t i = 0; i < JOBS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, perform, &together[i]), 0);
    for (size_t i = 0; i < JOBS; i++)
        pthread_join(threads[i], NULL);
    for (struct job *job = together; job < together + JOBS; job++) {
        ck_assert_msg(!job->error.code, "%s", job->error.detail);
        const void *first = job->answer.values;
        job->sort = (struct sort){0};
        job_check(job);
        ck_assert(memcmp(first, job->answer.values, answer_bytes(&job->answer)) == 0);
        job_close(job);
    }
}
END_TEST

// The flag is set before the sort begins, so every engine finds it at its first step.
// It has one key to search, and so no sort that would notice.
START_TEST(a_cancelled_search_stops)
{
    random_seed(0);
    struct job job;
    rig_job(&job, 1);
    job.operation = &operations[OPERATION_SEARCH];
    job.schedule.token = &(struct cancel_token){true};
    job.query.segments = (struct segments){1, 100, NULL};
    job.query.among = 1;
    fill_column(&job, DTYPE_INT32, RANDOM);
    ck_assert(!job_run(&job));
    ck_assert_int_eq(job.error.code, ERROR_CANCELLED);
    job_close(&job);
}
END_TEST

START_TEST(a_cancelled_job_fails_and_holds_nothing)
{
    random_seed(0);
    struct job job;
    rig_job(&job, 1);
    job.schedule.token = &(struct cancel_token){true};
    job.query.segments = (struct segments){1, _i ? TUNE_CPU_CACHED * 2 : 100, NULL};
    fill_column(&job, DTYPE_INT32, RANDOM);
    ck_assert(!job_perform(&job));
    ck_assert_int_eq(job.error.code, ERROR_CANCELLED);
    job_close(&job);
    ck_assert_uint_eq(pool_stats(rig.context.pool).charged, 0);
}
END_TEST

#define DEFINE_CHOOSER(set)                                                                        \
    static void use_set_##set(void)                                                                \
    {                                                                                              \
        rig.context.cpu.instructions = set;                                                        \
    }

DEFINE_CHOOSER(0)
DEFINE_CHOOSER(1)
DEFINE_CHOOSER(2)

static void add_case(Suite *suite, const char *name, SFun choose_engine)
{
    TCase *tests = tcase_create(name);
    tcase_add_unchecked_fixture(tests, rig_open, rig_close);
    tcase_add_unchecked_fixture(tests, choose_engine, NULL);
    tcase_add_loop_test(tests, each_side_of_each_size_class, 0, LONGEST_POWER + 1);
    tcase_add_loop_test(tests, each_side_of_each_tile_and_scan_level, 7, 15);
    tcase_add_loop_test(tests, each_type_and_pattern_in_each_family, 0, COUNT_OF(numeric));
    tcase_add_loop_test(tests, a_limit_gives_the_head, 0, PATTERNS);
    tcase_add_loop_test(tests, ragged_rows, 0, 8);
    tcase_add_test(tests, more_ragged_rows_than_one_list_holds);
    tcase_add_loop_test(tests, one_long_row, 0, PATTERNS);
    tcase_add_loop_test(tests, long_rows_of_tied_keys, 0, 2 * TIE_SHAPES);
    tcase_add_loop_test(tests, doubles_of_both_signs_with_a_few_odd_ones, 0, 5);
    tcase_add_loop_test(tests, known_mistakes_in_each_size_class, 0, COUNT_OF(mistakes));
    tcase_add_loop_test(tests, one_key_out_of_order, 0, 4);
    tcase_add_test(tests, more_rows_than_a_grid_axis);
    tcase_add_loop_test(tests, neighbours_do_not_matter, 0, 2);
    tcase_add_test(tests, a_cancelled_search_stops);
    tcase_add_loop_test(tests, a_cancelled_job_fails_and_holds_nothing, 0, 2);
    add_table_tests(tests);
    add_shortcut_tests(tests);
    if (strcmp(name, "vulkan") != 0) {
        add_merge_tests(tests);
        add_bare_key_tests(tests);
    }
    if (strcmp(name, "vulkan") == 0 || strcmp(name, "portable") == 0) // one CPU engine will do
        add_ordinary_tests(tests);
    suite_add_tcase(suite, tests);
}

Suite *engines_suite(void)
{
    static const SFun choosers[] = {use_set_0, use_set_1, use_set_2};
    _Static_assert(COUNT_OF(choosers) >= INSTRUCTION_SETS, "each set has a chooser");
    Suite *suite = suite_create("engines");
    for (enum instructions set = 0; set < INSTRUCTION_SETS; set++) {
        if (set <= cpu_best_instructions())
            add_case(suite, instruction_names[set], choosers[set]);
        else
            printf("Not tested: %s, which this processor lacks\n", instruction_names[set]);
    }
    add_case(suite, "vulkan", rig_open_vulkan);
    return suite;
}
