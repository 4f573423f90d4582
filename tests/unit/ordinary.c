// Tables as they really are: in order, with few distinct values, or with common prefixes. How many
// keys the engines were given tells whether a shortcut was taken.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "tests/support/reference.h"
#include "tests/unit/columns.h"
#include "tests/unit/suites.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = TUNE_SHORTCUT_ROWS + 333, FEW_KEYS = ROWS / 3 };

// Each is one of `stems` prefixes of this length, and then a number below `bound`.
static struct column make_numbered(struct job *job, size_t count, size_t stems, size_t prefix,
                                   size_t bound)
{
    size_t each = prefix + 24;
    char *bytes = memset(job_alloc(job, count * each), '/', count * each);
    struct text *strings = job_alloc(job, count * sizeof *strings);
    for (size_t i = 0; i < count; i++) {
        char *own = bytes + i * each;
        own[0] = (char)random_below(stems);
        strings[i] =
            (struct text){own, prefix + (size_t)sprintf(own + prefix, "%zu", random_below(bound))};
    }
    struct column column =
        make_string_column(job, random_below(2) ? LAYOUT_VIEWS : LAYOUT_OFFSET_BYTES,
                           (struct text){bytes, count * each}, strings, count);
    column.order = random_order();
    return column;
}

static struct column make_integers(struct job *job, uint64_t bound)
{
    uint64_t *keys = job_alloc(job, ROWS * sizeof *keys), step = random_below(2) ? 1 : 1000003;
    for (size_t i = 0; i < ROWS; i++)
        keys[i] = (random_below(bound) - bound / 2) * step;
    return (struct column){DTYPE_INT64, random_order(), .only.values = (const char *)keys};
}

// With as many entries as rows.
static struct column make_huge_dictionary(struct job *job)
{
    struct dictionary *dictionary = job_alloc(job, sizeof *dictionary);
    *dictionary = (struct dictionary){job_alloc(job, sizeof(struct column)), .size = ROWS};
    *dictionary->entries =
        random_below(2) ? make_numbered(job, ROWS, 1, 9, ROWS) : make_column(job, ROWS);
    uint32_t *codes = job_alloc(job, ROWS * sizeof *codes);
    for (size_t i = 0; i < ROWS; i++)
        codes[i] = (uint32_t)random_below(ROWS);
    return (struct column){
        DTYPE_INT32, random_order(),
        .only = {(const char *)codes, make_bits(job, ROWS, 9), .child_size = ROWS},
        .dictionary = dictionary};
}

static struct column make_distinct(struct job *job)
{
    return random_below(2) ? make_numbered(job, ROWS, 2, random_below(40), (size_t)ROWS * ROWS)
                           : make_integers(job, (size_t)ROWS * ROWS);
}

static void open_table(struct job *job, size_t columns)
{
    rig_job(job, columns);
    job->query.segments = (struct segments){1, ROWS, NULL};
    for (size_t c = 0; c < columns; c++)
        job->query.columns[c] = make_whole_column(job, ROWS);
}

// Returns how many keys the engines sorted.
static size_t check_and_close(struct job *job)
{
    for (size_t c = 0; c < job->query.column_count; c++)
        if (random_below(3) == 0 && !job->query.columns[c].chunks)
            cut_into_chunks(job, &job->query.columns[c], job->query.segments.length);
    job_check(job);
    size_t keys = job->schedule.keys_sorted_by[rig.engine];
    job_close(job);
    return keys;
}

static void choose_operation(struct job *job, size_t operation)
{
    job->operation = &operations[operation];
    if (operation == OPERATION_RANK)
        job->query.ties = (enum ties)random_below(TIES_AVERAGE + 1);
    job->query.keeps_last = operation == OPERATION_UNIQUE && random_below(2);
    if (operation != OPERATION_RANK && random_below(3) == 0) {
        job->query.limit = ROWS / 2;
        job->query.offset = random_below(3);
    }
}

static const size_t table_operations[] = {OPERATION_ARGSORT, OPERATION_RANK, OPERATION_UNIQUE};

// With a `stray`, two neighbours change places, which no sample is likely to see.
static void put_in_order(struct job *job, bool reversed, bool stray)
{
    struct expectation sorted = reference_expect(job);
    uint32_t *order = job_alloc(job, ROWS * sizeof *order);
    size_t swapped = stray ? 2 * random_below(ROWS / 2) : ROWS + 1;
    for (size_t i = 0; i < ROWS; i++)
        order[reversed ? ROWS - 1 - i : i] =
            ((uint32_t *)sorted.results)[i / 2 == swapped / 2 ? i ^ 1 : i];
    free(sorted.results);
    for (size_t c = 0; c < job->query.column_count; c++)
        reorder_column(job, &job->query.columns[c], order, ROWS);
}

START_TEST(tables_in_order_or_in_reverse_are_not_sorted)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 1 + (rig.engine == ENGINE_VULKAN) + random_below(3)); // it gets plain keys
    if (random_below(2))
        job.query.columns[job.query.column_count - 1] = make_distinct(&job);
    job.query.group_count = random_below(job.query.column_count);
    put_in_order(&job, _i % 2, false);
    choose_operation(&job, table_operations[_i % 3]);
    if (job.query.column_count == 1) // or plain keys would go to an engine
        job.query.limit = NO_LIMIT;
    ck_assert_uint_lt(check_and_close(&job), ROWS);
}
END_TEST

START_TEST(one_stray_row_has_the_table_sorted)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 1);
    job.query.columns[0] = make_distinct(&job);
    put_in_order(&job, _i % 2, true);
    ck_assert_uint_ge(check_and_close(&job), ROWS);
}
END_TEST

START_TEST(few_classes_are_counted_and_not_sorted)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 1 + random_below(2));
    uint32_t *rows = job_alloc(&job, ROWS * sizeof *rows);
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = (uint32_t)random_below(200);
    for (size_t c = 0; c < job.query.column_count; c++)
        reorder_column(&job, &job.query.columns[c], rows, ROWS);
    job.query.group_count = random_below(job.query.column_count + 1);
    choose_operation(&job, _i % 2 ? OPERATION_RANK : OPERATION_UNIQUE);
    job.query.ties = _i % 2 ? TIES_MIN + random_below(TIES_AVERAGE) : TIES_ORDINAL;
    ck_assert_uint_lt(check_and_close(&job), ROWS);
}
END_TEST

// The first string seldom changes, and then only in its last byte. The second key is mostly narrow.
START_TEST(a_steady_string_and_a_narrow_number_are_counted)
{
    enum { LENGTH = 70 };
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 2);
    char *bytes = memset(job_alloc(&job, 2UL * LENGTH), 's', LENGTH + 1);
    struct text *strings = job_alloc(&job, ROWS * sizeof *strings);
    bytes[LENGTH] = 't';
    for (size_t i = 0; i < ROWS; i++)
        strings[i] = (struct text){bytes + (i > ROWS / 2 || i % 3000 == 1), LENGTH};
    job.query.columns[_i % 2] = make_views(&job, (struct text){bytes, LENGTH + 1}, strings, ROWS);
    int64_t *numbers = job_alloc(&job, ROWS * sizeof *numbers);
    for (size_t i = 0; i < ROWS; i++)
        numbers[i] = (int64_t)random_below(i % 100 ? 7 : 99) - 3;
    job.query.columns[!(_i % 2)] =
        (struct column){DTYPE_INT64, random_order(), .only.values = (const char *)numbers};
    choose_operation(&job, OPERATION_UNIQUE);
    ck_assert_uint_lt(check_and_close(&job), ROWS);
}
END_TEST

// Most rows have one of a few keys, and the rest are too few for a sample to meet many.
START_TEST(more_classes_than_the_sample_showed_are_sorted)
{
    struct job job;
    random_seed(0);
    open_table(&job, 1);
    job.query.columns[0] = make_integers(&job, 1500);
    for (size_t i = 0; i < ROWS; i += 9)
        ((uint64_t *)job.query.columns[0].only.values)[i] = random_next();
    job.operation = &operations[OPERATION_UNIQUE];
    ck_assert_uint_ge(check_and_close(&job), ROWS);
}
END_TEST

// Some are common and many are rare, as with the words of a language.
START_TEST(classes_may_outnumber_short_codes)
{
    enum { COUNT = 1 << 20, RARE = 70000 };
    struct job job;
    random_seed(0);
    rig_job(&job, 1);
    uint32_t *keys = job_alloc(&job, COUNT * sizeof *keys);
    for (size_t i = 0; i < COUNT; i++)
        keys[i] = (uint32_t)((i % 4 ? random_below(1000) : i / 4 % RARE) * 99);
    job.query.segments = (struct segments){1, COUNT, NULL};
    job.query.columns[0] = (struct column){DTYPE_UINT32, .only.values = (const char *)keys};
    job.schedule.engine = ENGINE_CPU;
    job.operation = &operations[OPERATION_RANK];
    job.query.ties = TIES_DENSE;
    ck_assert(job_run(&job));
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT; i++)
        wrong += ((const uint32_t *)job.answer.values)[i] != keys[i] / 99;
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(job.schedule.keys_sorted_by[ENGINE_CPU], RARE);
    job_close(&job);
}
END_TEST

START_TEST(long_strings_with_few_values_take_one_round)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 2);
    job.query.columns[_i] = make_numbered(&job, ROWS, 3, 100, 20);
    job.query.columns[!_i] = make_integers(&job, 7);
    ck_assert_uint_lt(check_and_close(&job), ROWS + FEW_KEYS);
}
END_TEST

// However many rows tie with those of the page, on however many keys.
START_TEST(a_page_is_selected_by_all_its_keys)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 1 + random_below(3));
    if (_i % 3)
        job.query.columns[random_below(job.query.column_count)] =
            _i % 3 == 1 ? make_huge_dictionary(&job) : make_distinct(&job);
    if (column_is_plain(job.query.columns)) // which an engine selects from
        cut_into_chunks(&job, job.query.columns, ROWS);
    job.query.limit = 1 + random_below(100);
    job.query.offset = _i % 4 == 3 ? ROWS - 1 - random_below(100) : 0;
    ck_assert_uint_lt(check_and_close(&job), ROWS);
}
END_TEST

START_TEST(pages_from_anywhere)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 2);
    job.query.columns[_i % 2] = _i % 3 ? make_huge_dictionary(&job) : make_distinct(&job);
    job.query.limit = (size_t[]){1, 300, ROWS / 3, ROWS / 2}[_i % 4];
    job.query.offset = random_below(ROWS);
    check_and_close(&job);
}
END_TEST

// One row in a hundred is in a group that is too small to have a pivot.
START_TEST(the_first_rows_of_few_groups_are_selected)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 3);
    job.query.group_count = 1 + _i % 2;
    job.query.columns[0] = make_integers(&job, 5);
    for (size_t i = 0; i < ROWS; i += 100)
        ((uint64_t *)job.query.columns[0].only.values)[i] = 100 + random_below(5);
    job.query.columns[1] = _i % 2 ? make_numbered(&job, ROWS, 1, 1, 2) : make_distinct(&job);
    job.query.limit = 1 + random_below(3);
    job.query.offset = random_below(2);
    ck_assert_uint_lt(check_and_close(&job), ROWS);
}
END_TEST

START_TEST(the_first_rows_of_many_groups_are_sorted)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 2);
    job.query.group_count = 1;
    job.query.columns[0] = make_integers(&job, _i ? 300 : ROWS);
    job.query.limit = 3;
    ck_assert_uint_ge(check_and_close(&job), ROWS);
}
END_TEST

// Each kind would take a round for every eight bytes. A second key still parts the equal strings.
START_TEST(strings_that_have_ended_or_agree_take_no_rounds)
{
    enum { COUNT = 3 * TUNE_STRING_FEW, LONG = 600 };
    struct job job;
    random_seed((uint64_t)_i);
    rig_job(&job, 2);
    job.query.segments = (struct segments){1, COUNT, NULL};
    job.query.columns[0] = make_numbered(&job, COUNT, 2, LONG, _i % 3 == 2 ? COUNT : 3);
    if (_i % 3 == 0) {
        char *bytes = memset(job_alloc(&job, LONG), 'z', LONG);
        struct text *strings = job_alloc(&job, COUNT * sizeof *strings);
        for (size_t i = 0; i < COUNT; i++)
            strings[i] = (struct text){bytes, i % 1000 ? random_below(9) : LONG};
        job.query.columns[0] = make_views(&job, (struct text){bytes, LONG}, strings, COUNT);
        job.query.columns[0].only.validity = make_bits(&job, COUNT, 5);
    }
    job.query.columns[1] = make_whole_column(&job, COUNT);
    job.query.group_count = random_below(2);
    choose_operation(&job, table_operations[_i / 3]);
    ck_assert_uint_le(check_and_close(&job), (size_t)COUNT * 16);
}
END_TEST

// Each shortcut gives way to the whole sort, which says what is wrong.
START_TEST(an_offset_that_points_nowhere_is_reported)
{
    struct job job;
    random_seed((uint64_t)_i);
    open_table(&job, 1);
    struct column *column = job.query.columns;
    while (column->layout != LAYOUT_OFFSET_BYTES || column->only.validity)
        *column = make_numbered(&job, ROWS, 1, 40, 5);
    if (_i == 0)
        put_in_order(&job, false, false);
    job.operation = &operations[_i == 1 ? OPERATION_UNIQUE : OPERATION_ARGSORT];
    job.query.limit = _i == 2 ? 5 : NO_LIMIT;
    column->name = "c";
    key_store((char *)column->only.values, (unsigned)column->width, 10001, INT32_MAX);
    ck_assert(!job_run(&job));
    ck_assert_str_eq(job.error.detail, "column c at position 10000 points outside its data");
    job_close(&job);
}
END_TEST

// Reading them all would take minutes.
START_TEST(strings_that_overlap_are_refused)
{
    enum { LENGTH = 32 << 20 };
    struct job job;
    random_seed(0);
    open_table(&job, 1);
    char *bytes = memset(job_alloc(&job, LENGTH + ROWS), 'x', LENGTH + ROWS);
    struct text *strings = job_alloc(&job, ROWS * sizeof *strings);
    for (size_t i = 0; i < ROWS; i++)
        strings[i] = (struct text){bytes + i, LENGTH};
    job.query.columns[0] = make_views(&job, (struct text){bytes, LENGTH + ROWS}, strings, ROWS);
    job.query.columns[0].string_bytes = LENGTH;
    job.query.columns[0].name = "c";
    job.operation = &operations[_i == 1 ? OPERATION_UNIQUE : OPERATION_ARGSORT];
    job.query.limit = _i == 2 ? 5 : NO_LIMIT;
    ck_assert(!job_run(&job));
    ck_assert_str_eq(job.error.detail, "the strings of column c overlap, or have changed");
    job_close(&job);
}
END_TEST

void add_ordinary_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tables_in_order_or_in_reverse_are_not_sorted, 0, 12);
    tcase_add_loop_test(tests, one_stray_row_has_the_table_sorted, 0, 4);
    tcase_add_loop_test(tests, few_classes_are_counted_and_not_sorted, 0, 20);
    tcase_add_loop_test(tests, a_steady_string_and_a_narrow_number_are_counted, 0, 4);
    tcase_add_test(tests, more_classes_than_the_sample_showed_are_sorted);
    tcase_add_test(tests, classes_may_outnumber_short_codes);
    tcase_add_loop_test(tests, long_strings_with_few_values_take_one_round, 0, 2);
    tcase_add_loop_test(tests, a_page_is_selected_by_all_its_keys, 0, 20);
    tcase_add_loop_test(tests, pages_from_anywhere, 0, 8);
    tcase_add_loop_test(tests, the_first_rows_of_few_groups_are_selected, 0, 6);
    tcase_add_loop_test(tests, the_first_rows_of_many_groups_are_sorted, 0, 2);
    tcase_add_loop_test(tests, strings_that_have_ended_or_agree_take_no_rounds, 0, 9);
    tcase_add_loop_test(tests, an_offset_that_points_nowhere_is_reported, 0, 3);
    tcase_add_loop_test(tests, strings_that_overlap_are_refused, 0, 3);
}
