// What the library gives back as Arrow: taken rows, streams and exported values.
#include "tests/unit/arrow_sample.h"
#include "tests/unit/caller.h"
#include "tests/unit/suites.h"

#include <math.h>
#include <stdlib.h>

START_TEST(the_matches_of_a_search_are_taken_with_null_rows)
{
    struct sample s;
    sample_open(&s);
    ASSERT_DONE(run_table("search", OPTIONS("by=price", "among=3", "find=forward"), &s.part, 1));
    ASSERT_VALUES(uint32_t, 1, 1, ARGSORTD_NO_ROW);
    ASSERT_ARE(result->nulls, result->count, bool, false, false, true);
    uint32_t positions[3];
    memcpy(positions, result->values, sizeof positions);
    ASSERT_DONE(take(&s.part, positions, 3));
    ck_assert_str_eq(text_of_part(0), "a:10: a:10: -:-:-");
    ck_assert_int_eq(result->parts->chunks->null_count, 0);
    ASSERT_FAILS(take(&s.part, (uint32_t[]){ARGSORTD_NO_ROW, 6}, 2), "invalid_data",
                 "6 is outside");
    s.batch = slice(s.batch, 0, 0);
    ASSERT_DONE(take(&s.part, positions + 2, 1));
    ck_assert_str_eq(text_of_part(0), "-:-:-");
}
END_TEST

START_TEST(rows_are_taken_from_a_slice)
{
    struct sample s;
    sample_open(&s);
    s.batch = slice(s.batch, 1, 4);
    ASSERT_DONE(take(&s.part, (uint32_t[]){3, 1, 3, 0}, 4));
    ck_assert_str_eq(text_of_part(0), "a:10:978 -:20:- a:10:978 a:10:");
    ck_assert_int_eq(result->parts->chunks->children[0]->null_count, 1);
    ASSERT_DONE(take(&s.part, NULL, 0));
    ck_assert_str_eq(text_of_part(0), "");
    ASSERT_FAILS(take(&s.part, (uint32_t[]){0, 4}, 2), "invalid_data", "position 4 is outside");
    ASSERT_FAILS(take(&s.part, NULL, 2), "invalid_data", "positions");
}
END_TEST

START_TEST(a_column_too_large_for_the_cache_is_taken)
{
    enum { ROWS = 2 * MIB };
    uint32_t *values = malloc(sizeof *values * 2 * ROWS), *positions = values + ROWS;
    for (uint32_t i = 0; i < ROWS; i++) {
        values[i] = ~i;
        positions[i] = i * 2654435761U % ROWS;
    }
    struct ArrowArray whole = array_of(ROWS, 2, (const void *[]){NULL, values}),
                      chunks[] = {slice(whole, 0, 7), slice(whole, 7, ROWS - 7)};
    struct ArrowSchema schema = {"I", .release = keep_schema};
    struct argsortd_chunked part = part_of(&schema, chunks, 2);
    ASSERT_DONE(take(&part, positions, ROWS / 2));
    const uint32_t *taken = result->parts->chunks->buffers[1];
    size_t wrong = 0;
    for (size_t i = 0; i < ROWS / 2; i++)
        wrong += taken[i] != ~positions[i];
    free(values);
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

static bool run_and_take(const char *operation, const char *const *options,
                         const struct argsortd_chunked *keys, const struct argsortd_chunked *part)
{
    struct argsortd_call call = call_of(operation, options);
    forget_result();
    return argsortd_run_and_take(context, &call, keys, keys != NULL, part, 1, &result);
}

START_TEST(rows_are_taken_by_an_order_or_by_distinct_keys)
{
    struct sample s;
    sample_open(&s);
    struct argsortd_chunked prices = part_of(&s.price, &s.prices, 1),
                            cities = part_of(&s.city, &s.cities, 1),
                            tags = part_of(&s.tags, &s.lists, 1);
    ASSERT_DONE(run_and_take("argsort", OPTIONS("limit=4"), &prices, &cities));
    ck_assert_str_eq(text_of_part(0), "a b a -");
    ASSERT_VALUES(uint32_t, 1, 3, 4, 2);
    ASSERT_DONE(run_and_take("unique", OPTIONS("by=city", "keep=last"), NULL, &s.part));
    ck_assert_str_eq(text_of_part(0), "a:10:978 b:10:5 c:50:4 -:20:-");
    ASSERT_VALUES(uint32_t, 2, 2, 1, 1);
    ASSERT_FAILS(run_and_take("rank", NULL, &prices, &cities), "invalid_option", "picks no rows");
    ASSERT_FAILS(run_and_take("argsort", NULL, &tags, &cities), "invalid_data", "lists");
    s.prices.length--;
    ASSERT_FAILS(run_and_take("argsort", NULL, &prices, &cities), "invalid_data", "keys have 5");
}
END_TEST

// The sample's prices, a row at a time. It counts what it has given and is yet to be released.
static struct {
    struct sample sample;
    int64_t next, fails_at, live;
} source;

static void release_counted_schema(struct ArrowSchema *schema)
{
    source.live--;
    schema->release = NULL;
}

static void release_counted_array(struct ArrowArray *array)
{
    source.live--;
    array->release = NULL;
}

static void release_counted_stream(struct ArrowArrayStream *stream)
{
    source.live--;
    stream->release = NULL;
}

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    (void)stream;
    *schema = (struct ArrowSchema){"i", "price", .release = release_counted_schema};
    source.live++;
    return 0;
}

static int give_chunk(struct ArrowArrayStream *stream, struct ArrowArray *chunk)
{
    (void)stream;
    if (source.next == source.fails_at)
        return 5;
    *chunk = slice(source.sample.prices, source.next, 1);
    chunk->release = source.next++ < source.sample.prices.length ? release_counted_array : NULL;
    source.live += chunk->release != NULL;
    return 0;
}

static const char *give_cause(struct ArrowArrayStream *stream)
{
    (void)stream;
    return "the disk fell off";
}

START_TEST(a_stream_becomes_its_rows_and_nothing_of_it_is_kept)
{
    struct ArrowArrayStream stream = {give_schema, give_chunk, give_cause,
                                      .release = release_counted_stream};
    struct argsortd_chunked part = {sizeof part, .stream = &stream};
    sample_open(&source.sample);
    source.next = 0;
    source.fails_at = _i == 1 ? 3 : -1;
    source.live = 1;
    if (_i == 1) {
        ASSERT_FAILS(run_table("sort", NULL, &part, 1), "invalid_data", "the disk fell off");
    } else if (_i == 2) {
        ASSERT_FAILS(run_table("sort", OPTIONS("by=age"), &part, 1), "unknown_column", "age");
    } else {
        struct ArrowSchema schema;
        struct ArrowArray chunk, end;
        ASSERT_DONE(run_table("sort", NULL, &part, 1));
        forget_result();
        ck_assert(!stream.get_schema(&stream, &schema) && !stream.get_next(&stream, &chunk) &&
                  !stream.get_next(&stream, &end) && !end.release);
        ck_assert_str_eq(text_of_rows(&schema, &chunk), "10 10 10 20 30 50");
        schema.release(&schema);
        chunk.release(&chunk);
    }
    ck_assert_int_eq(source.live, 1);
    stream.release(&stream);
    ck_assert_int_eq(source.live, 0);
    ASSERT_FAILS(run_table("sort", NULL, &part, 1), "invalid_data", "released");
    part = source.sample.part;
    part.shares_strings = true;
    ASSERT_FAILS(run_table("sort", NULL, &part, 1), "invalid_data", "no stream");
}
END_TEST

START_TEST(a_type_that_cannot_be_taken_is_named)
{
    struct sample s;
    sample_open(&s);
    ck_assert(argsortd_can_take(&s.schema));
    s.tag.format = "+us:0";
    ck_assert(!argsortd_can_take(&s.schema));
    ASSERT_FAILS(take(&s.part, NULL, 0), "unsupported_format", "union");
    ASSERT_FAILS(run_table("sort", OPTIONS("by=city"), &s.part, 1), "unsupported_format", "union");
    ASSERT_DONE(run_table("argsort", OPTIONS("by=city"), &s.part, 1));
}
END_TEST

START_TEST(what_is_moved_out_outlives_its_result_and_the_context)
{
    struct sample s;
    sample_open(&s);
    ASSERT_DONE(run_table("sort", OPTIONS("by=price"), &s.part, 1));
    struct ArrowArray batch = *result->parts->chunks, lists = *batch.children[2];
    result->parts->chunks->release = NULL;
    ASSERT_DONE(run_table("sort", OPTIONS("by=city"), &s.part, 1));
    close_context();
    ASSERT_VALUES(uint32_t, 1, 4, 0, 3, 5, 2);
    ck_assert_str_eq(text_of_part(0), "a:10: a:10:978 b:30:21 b:10:5 c:50:4 -:20:-");
    forget_result();

    ck_assert_str_eq(text_of_rows(&s.schema, &batch),
                     "a:10: b:10:5 a:10:978 -:20:- b:30:21 c:50:4");
    batch.children[2]->release = NULL;
    batch.release(&batch);
    ck_assert(!batch.release);
    ck_assert_str_eq(text_of_rows(&s.tags, &lists), " 5 978 - 21 4");
    lists.release(&lists);
}
END_TEST

START_TEST(quantiles_of_times_and_decimals_are_exported_in_their_types)
{
    static const char *const formats[] = {"tsn:Europe/Oslo", "d:20,2"};
    const int64_t keys[] = {9, 0, 4, 0};
    char *format = strdup(formats[_i]);
    struct ArrowSchema given = {format, .release = keep_schema}, schema;
    struct ArrowArray chunk = array_of(_i ? 2 : 4, 2, (const void *[]){NULL, keys}), array;
    struct argsortd_chunked part = {sizeof part, &given, &chunk, 1, .name = "k"};
    ASSERT_DONE(run_table("quantile",
                          _i ? OPTIONS("q=0", "method=lower", "result=key") : OPTIONS("q=0.5"),
                          &part, 1));
    free(format);
    ck_assert_str_eq(result->dtype, _i ? "int128" : "int64");
    ASSERT_DONE(argsortd_result_export(result, &schema, &array));
    tear_down();
    ck_assert_int_eq(*(const int64_t *)array.buffers[1], _i ? 4 : 2);
    array.release(&array);
    ck_assert_str_eq(schema.format, formats[_i]);
    schema.release(&schema);
}
END_TEST

START_TEST(exported_values_are_not_copied_and_have_nulls)
{
    const int32_t keys[] = {7, 5, 9};
    struct argsortd_array ragged = {sizeof ragged, "int32", keys, 3,
                                    .offsets = (uint32_t[]){0, 2, 2, 3}};
    struct ArrowSchema schema;
    struct ArrowArray array;
    ASSERT_DONE(run_array("quantile", OPTIONS("q=0", "method=lower", "result=key"), ragged));
    ASSERT_ARE(result->nulls, result->count, bool, false, true, false);
    ASSERT_DONE(argsortd_result_export(result, &schema, &array));
    ck_assert_ptr_eq(array.buffers[1], result->values);
    tear_down();
    ck_assert_str_eq(text_of_rows(&schema, &array), "5 - 9");
    ck_assert_int_eq(array.null_count, 1);
    array.release(&array);
    schema.release(&schema);
    ck_assert(!array.release && !schema.release);
}
END_TEST

START_TEST(a_missing_rank_is_exported_as_null_but_a_sorted_nan_is_not)
{
    struct argsortd_array keys = rows_of("float64", (double[]){2, NAN, 1}, 1, 3);
    struct ArrowSchema schema;
    struct ArrowArray array;
    ASSERT_DONE(_i ? run_array("rank", OPTIONS("missing=keep"), keys)
                   : run_array("sort", NULL, keys));
    ASSERT_DONE(argsortd_result_export(result, &schema, &array));
    ck_assert_str_eq(schema.format, "g");
    ck_assert_int_eq(array.null_count, _i);
    array.release(&array);
    schema.release(&schema);

    ASSERT_DONE(run_array("sort", NULL, rows_of("bfloat16", (uint16_t[]){2, 1}, 1, 2)));
    ASSERT_FAILS(argsortd_result_export(result, &schema, &array), "unsupported_format", "export");
}
END_TEST

START_TEST(a_column_of_a_fixed_width_goes_to_its_output)
{
    struct sample s;
    sample_open(&s);
    int32_t output[3];
    const uint32_t positions[] = {5, 0, 5};
    struct argsortd_chunked part = part_of(&s.price, &s.prices, 1);
    part.output = output;
    ASSERT_DONE(take(&part, positions, 3));
    ASSERT_ARE(output, 3, int32_t, 50, 30, 50);
    ck_assert_ptr_eq(result->parts->chunks->buffers[1], output);
    ASSERT_DONE(argsortd_take(context, NULL, &part, 1, positions + 1, 2, NULL));
    ASSERT_ARE(output, 3, int32_t, 30, 50, 50);

    part.output = (char *)output + 1;
    ASSERT_FAILS(take(&part, positions, 1), "invalid_data", "aligned");
    part = part_of(&s.city, &s.cities, 1);
    part.output = output;
    ASSERT_FAILS(take(&part, positions, 3), "invalid_data", "no fixed width");
}
END_TEST

void add_library_arrow_tests(TCase *tests)
{
    tcase_add_test(tests, the_matches_of_a_search_are_taken_with_null_rows);
    tcase_add_test(tests, rows_are_taken_from_a_slice);
    tcase_add_test(tests, a_column_too_large_for_the_cache_is_taken);
    tcase_add_test(tests, rows_are_taken_by_an_order_or_by_distinct_keys);
    tcase_add_loop_test(tests, a_stream_becomes_its_rows_and_nothing_of_it_is_kept, 0, 3);
    tcase_add_test(tests, a_type_that_cannot_be_taken_is_named);
    tcase_add_test(tests, what_is_moved_out_outlives_its_result_and_the_context);
    tcase_add_loop_test(tests, quantiles_of_times_and_decimals_are_exported_in_their_types, 0, 2);
    tcase_add_test(tests, exported_values_are_not_copied_and_have_nulls);
    tcase_add_loop_test(tests, a_missing_rank_is_exported_as_null_but_a_sorted_nan_is_not, 0, 2);
    tcase_add_test(tests, a_column_of_a_fixed_width_goes_to_its_output);
}
