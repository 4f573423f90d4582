// Random tables against the reference: nulls, strings, several keys, groups, limits and ranks.
#include "core/base/numbers.h"
#include "tests/unit/columns.h"
#include "tests/unit/suites.h"

static void check_some_operation(struct job *job)
{
    size_t size = segments_total(&job->query.segments);
    if (random_below(3) == 0) {
        job->operation = &operations[OPERATION_RANK];
        job->query.ties = (enum ties)random_below(TIES_AVERAGE + 1);
    } else if (random_below(3)) {
        job->query.limit = random_below(3 + (size >> random_below(12)));
    }
    job_check(job);
    job_close(job);
}

START_TEST(clusters)
{
    random_seed((uint64_t)_i);
    for (size_t i = 0; i < (_i ? 10 : 1); i++) {
        size_t size = _i ? random_below((size_t)1 << random_below(11)) : 40000;
        struct job job;
        rig_job(&job, 2 + random_below(3));
        job.query.segments = (struct segments){1, size, NULL};
        job.query.group_count = random_below(3) == 0;
        job.query.block_rows = 1 + random_below(1 + (size >> (1 + random_below(8))));
        for (size_t c = 0; c < job.query.column_count; c++)
            job.query.columns[c] = make_column(&job, size);
        job_check(&job);
        job_close(&job);
    }
}
END_TEST

static void check_table(size_t size)
{
    struct job job;
    rig_job(&job, 1 + random_below(4));
    job.query.segments = (struct segments){1, size, NULL};
    if (random_below(4) == 0) {
        uint32_t lengths[] = {0, (uint32_t)size / 3, 1, 0, (uint32_t)size / 2, 2, 0};
        job.query.segments = random_below(3) ? make_ragged(&job, lengths, COUNT_OF(lengths))
                                             : (struct segments){7, size / 7, NULL};
    } else if (random_below(2)) {
        job.query.group_count = random_below(job.query.column_count + 1);
    }
    for (size_t c = 0; c < job.query.column_count; c++)
        job.query.columns[c] = make_column(&job, segments_total(&job.query.segments));
    check_some_operation(&job);
}

START_TEST(small_tables)
{
    random_seed((uint64_t)_i);
    for (size_t i = 0; i < 25; i++)
        check_table(random_below((size_t)1 << random_below(10)));
}
END_TEST

START_TEST(tables_that_span_grains)
{
    random_seed((uint64_t)_i);
    check_table(70000);
}
END_TEST

// Whose greatest is 2^bits above its least, or one more or less, in steps of some power of two.
static struct column make_range(struct job *job, size_t count, unsigned bits)
{
    uint64_t width =
        bits == 64 ? UINT64_MAX - random_below(2) : (UINT64_C(1) << bits) - 1 + random_below(3);
    unsigned shift = random_below(2) ? 0 : (unsigned)random_below(65 - bit_width(width | 1));
    uint64_t slack = UINT64_MAX - (width << shift);
    uint64_t low = (uint64_t[]){0, slack, random_next() & slack}[random_below(3)];
    bool is_signed = random_below(2);
    uint64_t *keys = job_alloc(job, count * sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        const uint64_t steps[] = {0, width > 0, width / 2, width - (width > 0), width};
        keys[i] = (low + (steps[random_below(COUNT_OF(steps))] << shift)) ^ (uint64_t)is_signed
                                                                                << 63;
    }
    return (struct column){is_signed ? DTYPE_INT64 : DTYPE_UINT64, random_order(),
                           .only = {(const char *)keys,
                                    .validity = random_below(2) ? make_bits(job, count, 6) : NULL}};
}

// Between such ranges lie floats: both zeros, both infinities, and NaNs of both signs.
START_TEST(ranges_at_the_edges_of_words)
{
    enum { COUNT = 400 };
    static const unsigned widths[] = {0, 1, 7, 8, 16, 24, 31, 32, 33, 56, 57, 63, 64, 64};
    random_seed((uint64_t)_i);
    for (unsigned bits = (unsigned)_i; bits <= 64; bits += 4) {
        struct job job;
        rig_job(&job, 2 + random_below(3));
        job.query.segments = (struct segments){1, COUNT, NULL};
        job.query.group_count = random_below(3) == 0;
        job.query.columns[0] = make_range(&job, COUNT, bits);
        for (size_t c = 1; c < job.query.column_count; c++) {
            enum dtype dtype = DTYPE_FLOAT16 + random_below(4);
            job.query.columns[c] =
                random_below(4)
                    ? make_range(&job, COUNT,
                                 c == 1 && random_below(2) ? 64 - bits
                                                           : widths[random_below(COUNT_OF(widths))])
                    : (struct column){dtype, random_order(),
                                      .only.values = make_keys(&job, dtype, EXTREMES, COUNT)};
        }
        check_some_operation(&job);
    }
}
END_TEST

static void fill_with_small_integers(struct job *job, size_t count, uint64_t bound)
{
    job->query.segments = (struct segments){1, count, NULL};
    for (size_t c = 0; c < job->query.column_count; c++) {
        uint64_t *keys = job_alloc(job, count * sizeof *keys);
        for (size_t i = 0; i < count; i++)
            keys[i] = random_below(bound) - bound / 2;
        job->query.columns[c] =
            (struct column){DTYPE_INT64, random_order(),
                            .only = {(const char *)keys, .validity = make_bits(job, count, 50)}};
    }
}

// Each column takes seven bits, its nulls included.
START_TEST(narrow_columns_take_one_round)
{
    enum { COUNT = 3000 };
    struct job job;
    random_seed(0);
    rig_job(&job, 9);
    fill_with_small_integers(&job, COUNT, 127);
    job_check(&job);
    ck_assert_uint_eq(job.schedule.keys_sorted_by[rig.engine], COUNT);
    job_close(&job);
}
END_TEST

// Each column leaves about a tenth of the rows that came to it.
START_TEST(a_limit_leaves_later_keys_few_rows)
{
    enum { COUNT = 40000 };
    struct job job;
    random_seed((uint64_t)_i);
    rig_job(&job, 40);
    fill_with_small_integers(&job, COUNT, 10);
    job.query.limit = 1 + random_below(10);
    job_check(&job);
    ck_assert_uint_le(job.schedule.keys_sorted_by[rig.engine], COUNT + COUNT / 4);
    job_close(&job);
}
END_TEST

// Eight bytes a round would take a hundred thousand rounds.
START_TEST(a_shared_prefix_is_skipped)
{
    enum { COUNT = 40, LENGTH = 1 << 20 };
    struct job job;
    rig_job(&job, 1);
    job.query.segments = (struct segments){1, COUNT, NULL};
    char *bytes = memset(job_alloc(&job, LENGTH + COUNT), 'x', LENGTH);
    struct text *strings = job_alloc(&job, COUNT * sizeof *strings);
    for (size_t i = 0; i < COUNT; i++)
        strings[i] = (struct text){bytes + i * 7 % COUNT, LENGTH};
    job.query.columns[0] = make_views(&job, (struct text){bytes, LENGTH + COUNT}, strings, COUNT);
    job_check(&job);
    ck_assert_uint_le(job.schedule.keys_sorted_by[rig.engine], (size_t)COUNT * COUNT / 4);
    job_close(&job);
}
END_TEST

// Each string parts from the rest seven bytes after the last, and some come twice.
START_TEST(a_staircase_of_prefixes_takes_few_rounds)
{
    enum { STEPS = 1500, COUNT = 2 * STEPS, LENGTH = 7 * STEPS };
    random_seed((uint64_t)_i);
    struct job job;
    rig_job(&job, 1);
    job.query.segments = (struct segments){1, COUNT, NULL};
    char *bytes = memset(job_alloc(&job, LENGTH + 1), 'a', LENGTH);
    bytes[LENGTH] = 'b';
    struct text *strings = job_alloc(&job, COUNT * sizeof *strings);
    for (size_t i = 0; i < COUNT; i++) {
        size_t length = 7 * random_below(STEPS);
        strings[i] = (struct text){bytes + LENGTH - length, length + random_below(2)};
    }
    job.query.columns[0] = make_views(&job, (struct text){bytes, LENGTH + 1}, strings, COUNT);
    job.query.columns[0].order.descending = _i;
    job.operation = &operations[OPERATION_RANK];
    job.query.ties = TIES_DENSE;
    job_check(&job);
    ck_assert_uint_le(job.schedule.keys_sorted_by[rig.engine], (size_t)COUNT * 20);
    job_close(&job);
}
END_TEST

void add_table_tests(TCase *tests)
{
    tcase_add_loop_test(tests, small_tables, 0, 20);
    tcase_add_loop_test(tests, clusters, 0, 6);
    tcase_add_loop_test(tests, tables_that_span_grains, 0, 10);
    tcase_add_loop_test(tests, ranges_at_the_edges_of_words, 0, 4);
    tcase_add_test(tests, narrow_columns_take_one_round);
    tcase_add_loop_test(tests, a_limit_leaves_later_keys_few_rows, 0, 3);
    tcase_add_test(tests, a_shared_prefix_is_skipped);
    tcase_add_loop_test(tests, a_staircase_of_prefixes_takes_few_rounds, 0, 2);
}
