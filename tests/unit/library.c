// The library as its callers see it, through argsortd.h alone.
#include "api/library/handle.h"
#include "tests/unit/arrow_sample.h"
#include "tests/unit/caller.h"
#include "tests/unit/suites.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct argsortd_info info_now(void)
{
    struct argsortd_info info = {.size = sizeof info};
    ASSERT_DONE(argsortd_info(context, &info));
    return info;
}

static bool is_stable_order(const uint32_t *keys, const uint32_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (order[i] >= count || (i && ((uint64_t)keys[order[i - 1]] << 32 | order[i - 1]) >=
                                           ((uint64_t)keys[order[i]] << 32 | order[i])))
            return false;
    return true;
}

// It asserts nothing, and so suits any thread or process.
static bool sorts(const uint32_t *keys, size_t count, const char *option, const char *engine)
{
    struct argsortd_call call = call_of("argsort", OPTIONS(option));
    struct argsortd_array array = rows_of("uint32", keys, 1, count);
    struct argsortd_result *own;
    bool right = argsortd_run_array(context, &call, &array, &own) && own->count == count &&
                 is_stable_order(keys, own->values, count) &&
                 (!engine || strcmp(own->engine, engine) == 0);
    argsortd_result_free(own);
    return right;
}

static const float floats[] = {3, 1, 3, 2, 8, 6, 7, 6};

START_TEST(every_operation_works_on_rows)
{
    struct argsortd_array array = rows_of("float32", floats, 2, 4);
    ASSERT_DONE(run_array("argsort", NULL, array));
    ASSERT_VALUES(uint32_t, 1, 3, 0, 2, 1, 3, 2, 0);
    ck_assert(result->rows == 2 && result->length == 4 && !result->offsets && !result->part_count);
    ck_assert_str_eq(result->dtype, "uint32");
    ck_assert_str_eq(result->engine, "cpu");

    ASSERT_DONE(run_array("sort", OPTIONS("order=desc", "offset=1", "limit=2"), array));
    ASSERT_VALUES(float, 3, 2, 7, 6);
    ck_assert_str_eq(result->dtype, "float32");
    ck_assert_uint_eq(result->length, 2);

    ASSERT_DONE(run_array("rank", OPTIONS("ties=average"), array));
    ASSERT_VALUES(double, 2.5, 0, 2.5, 1, 3, 0.5, 2, 0.5);

    ASSERT_DONE(run_array("unique", NULL, rows_of("float32", floats, 1, 4)));
    ASSERT_VALUES(uint32_t, 1, 1, 2);
    ASSERT_ARE(result->indices, result->index_count, uint32_t, 1, 3, 0);

    ASSERT_DONE(run_array("quantile", OPTIONS("q=0.5", "q=1"), array));
    ASSERT_VALUES(double, 2.5, 3, 6.5, 8);
    ck_assert(result->rows == 2 && result->length == 2);
}
END_TEST

START_TEST(every_operation_works_on_ragged_rows)
{
    uint32_t offsets[] = {0, 3, 3, 8};
    struct argsortd_array array = {sizeof array, "float32", floats, 3, .offsets = offsets};
    ASSERT_DONE(run_array("argsort", NULL, array));
    ASSERT_VALUES(uint32_t, 1, 0, 2, 0, 2, 4, 3, 1);
    ck_assert_ptr_ne(result->offsets, offsets);
    ASSERT_ARE(result->offsets, result->rows + 1, uint32_t, 0, 3, 3, 8);

    ASSERT_DONE(run_array("sort", OPTIONS("limit=4"), array));
    ASSERT_VALUES(float, 1, 3, 3, 2, 6, 6, 7);
    ASSERT_ARE(result->offsets, result->rows + 1, uint32_t, 0, 3, 3, 7);

    ASSERT_DONE(run_array("rank", OPTIONS("ties=dense"), array));
    ASSERT_VALUES(uint32_t, 1, 0, 1, 0, 3, 1, 2, 1);

    ASSERT_DONE(run_array("unique", NULL, array));
    ASSERT_VALUES(uint32_t, 1, 2, 1, 2, 1, 1);
    ASSERT_ARE(result->indices, result->index_count, uint32_t, 1, 0, 0, 2, 3, 1);
    ASSERT_ARE(result->offsets, result->rows + 1, uint32_t, 0, 2, 2, 6);

    ASSERT_DONE(run_array("quantile", OPTIONS("q=0"), array));
    const double *least = result->values;
    ck_assert(result->count == 3 && least[0] == 1 && isnan(least[1]) && least[2] == 2);
}
END_TEST

static const char *const operations[] = {"argsort", "sort", "rank", "unique"};

START_TEST(no_keys_give_no_values)
{
    struct sample s;
    sample_open(&s);
    ASSERT_DONE(run_array(operations[_i], NULL, rows_of("int8", NULL, 0, 5)));
    ck_assert_uint_eq(result->count, 0);
    ASSERT_DONE(run_array(operations[_i], NULL, rows_of("int8", NULL, 5, 0)));
    ck_assert(result->count == 0 && result->rows == 5);
    s.part = part_of(&s.schema, NULL, 0);
    ASSERT_DONE(run_table(operations[_i], OPTIONS("by=city"), &s.part, 1));
    ck_assert_uint_eq(result->count, 0);
}
END_TEST

START_TEST(the_least_time_is_missing)
{
    const int64_t times[] = {5, INT64_MIN, -5};
    ASSERT_DONE(run_array("sort", NULL, rows_of("time", times, 1, 3)));
    ASSERT_VALUES(int64_t, -5, 5, INT64_MIN);
    ck_assert_str_eq(result->dtype, "time");
}
END_TEST

// The same table as a batch, as slices of it, and as columns that are cut in different places.
START_TEST(every_operation_works_on_a_table_however_it_is_cut)
{
    struct sample s;
    sample_open(&s);
    struct ArrowArray batches[] = {slice(s.batch, 0, 1), slice(s.batch, 1, 0),
                                   slice(s.batch, 1, 5)},
                      cities[] = {slice(s.cities, 0, 3), slice(s.cities, 3, 3)},
                      prices[] = {slice(s.prices, 0, 5), slice(s.prices, 5, 1)};
    struct ArrowSchema unnamed = {"i", .release = keep_schema};
    struct argsortd_chunked forms[][2] = {
        {s.part},
        {part_of(&s.schema, batches, 3)},
        {part_of(&s.city, cities, 2), part_of(&unnamed, prices, 2)}};
    forms[2][1].name = "price";
    const struct argsortd_chunked *parts = forms[_i];
    size_t count = _i == 2 ? 2 : 1;

    ASSERT_DONE(run_table("argsort", OPTIONS("by=city", "by=price"), parts, count));
    ASSERT_VALUES(uint32_t, 1, 4, 3, 0, 5, 2);
    ASSERT_DONE(run_table("rank", OPTIONS("by=price", "ties=min"), parts, count));
    ASSERT_VALUES(uint32_t, 4, 0, 3, 0, 0, 5);
    ASSERT_DONE(run_table("unique", OPTIONS("by=city", "nulls=first"), parts, count));
    ASSERT_VALUES(uint32_t, 1, 2, 2, 1);
    ASSERT_ARE(result->indices, result->index_count, uint32_t, 2, 1, 0, 5);
    ASSERT_DONE(run_table("quantile", OPTIONS("by=price", "group=city", "q=0.5"), parts, count));
    ASSERT_VALUES(double, 10, 20, 50, 20);
    ASSERT_ARE(result->indices, result->index_count, uint32_t, 1, 0, 5, 2);

    ASSERT_DONE(run_table("sort", OPTIONS("by=price", "order=desc", "limit=5"), parts, count));
    ASSERT_VALUES(uint32_t, 5, 0, 2, 1, 3);
    ck_assert_uint_eq(result->part_count, count);
    ck_assert_str_eq(text_of_part(0),
                     count == 1 ? "c:50:4 b:30:21 -:20:- a:10: b:10:5" : "c b - a b");
    if (count == 2)
        ck_assert_str_eq(text_of_part(1), "50 30 20 10 10");
}
END_TEST

START_TEST(each_list_of_a_sole_key_is_a_row)
{
    struct sample s;
    sample_open(&s);
    ASSERT_DONE(run_table("argsort", OPTIONS("by=tags"), &s.part, 1));
    ASSERT_VALUES(uint32_t, 1, 0, 0, 1, 2, 0, 0);
    ASSERT_ARE(result->offsets, result->rows + 1, uint32_t, 0, 2, 2, 2, 3, 6, 7);
    ASSERT_FAILS(run_table("sort", OPTIONS("by=tags"), &s.part, 1), "invalid_data", "lists");
}
END_TEST

// The keys are the only array that the device need not be sent again.
static void check_residence(void)
{
    struct sample s;
    sample_open(&s);
    const struct scheduler *scheduler = &handle_runtime(context)->context.scheduler;
    size_t before = scheduler->arrays_resident;
    ASSERT_DONE(run_table("sort", OPTIONS("by=city", "by=price", "engine=vulkan"), &s.part, 1));
    ck_assert_str_eq(text_of_part(0), "a:10: a:10:978 b:10:5 b:30:21 c:50:4 -:20:-");
    ck_assert_uint_eq(scheduler->arrays_resident - before, 2);
    ASSERT_DONE(run_table("sort", OPTIONS("by=price", "engine=vulkan"), &s.part, 1));
    ck_assert_str_eq(text_of_part(0), "a:10: b:10:5 a:10:978 -:20:- b:30:21 c:50:4");
    ck_assert_uint_eq(scheduler->arrays_resident - before, 3);
}

START_TEST(values_go_to_an_output_that_is_large_enough)
{
    struct argsortd_array array = rows_of("uint32", large_keys, 1, _i % 2 ? LARGE : 9);
    struct argsortd_call call = call_of(operations[_i / 2], NULL);
    struct argsortd_result *plain;
    ASSERT_DONE(argsortd_run_array(context, &call, &array, &plain));
    size_t size = call.output_size = plain->count * sizeof(uint32_t);
    char *output = call.output = calloc(1, size); // exact, for the sanitizer
    ASSERT_DONE(argsortd_run_array(context, &call, &array, NULL));
    ck_assert(memcmp(output, plain->values, size) == 0);
    ASSERT_DONE(call_array(call, array));
    ck_assert_ptr_eq(result->values, output);

    call.output_size--;
    ASSERT_FAILS(call_array(call, array), "too_large", "output");
    call.output = output + 1;
    ASSERT_FAILS(call_array(call, array), "invalid_data", "aligned");
    argsortd_result_free(plain);
    free(output);
}
END_TEST

START_TEST(an_older_struct_is_read_and_written_no_further_than_its_size)
{
    struct argsortd_call call = call_of("argsort", OPTIONS("order=desc"));
    struct argsortd_array array = rows_of("float32", floats, 1, 4);
    call.size = offsetof(struct argsortd_call, options);
    array.size = offsetof(struct argsortd_array, offsets);
    array.offsets = (uint32_t[]){9, 9};
    ASSERT_DONE(call_array(call, array));
    ASSERT_VALUES(uint32_t, 1, 3, 0, 2);

    struct argsortd_info info = {offsetof(struct argsortd_info, memory), .memory = 7};
    ASSERT_DONE(argsortd_info(context, &info));
    ck_assert(info.threads == 3 && info.memory == 7);

    call.size = info.size = 0;
    ASSERT_FAILS(call_array(call, array), "invalid_data", "argsortd_call");
    ASSERT_FAILS(argsortd_info(context, &info), "invalid_data", "argsortd_info");
    ASSERT_FAILS(argsortd_open(&(struct argsortd_config){0}), "invalid_data", "argsortd_config");
}
END_TEST

START_TEST(a_newer_struct_will_do_unless_it_sets_what_is_new)
{
    struct sample s;
    sample_open(&s);
    struct {
        struct argsortd_chunked part;
        size_t added;
    } parts[] = {{.part = part_of(&s.city, &s.cities, 1)},
                 {.part = part_of(&s.price, &s.prices, 1)}};
    parts[0].part.size = parts[1].part.size = sizeof *parts;
    ASSERT_DONE(run_table("argsort", OPTIONS("by=price"), &parts->part, 2));
    ASSERT_VALUES(uint32_t, 1, 3, 4, 2, 0, 5);
    parts[1].added = 1;
    ASSERT_FAILS(run_table("argsort", OPTIONS("by=price"), &parts->part, 2), "unsupported_format",
                 "argsortd_chunked");

    struct {
        struct argsortd_info info;
        size_t added;
    } newer = {{.size = sizeof newer}, 7};
    ASSERT_DONE(argsortd_info(context, &newer.info));
    ck_assert(newer.info.threads == 3 && newer.added == 7);
}
END_TEST

START_TEST(a_bad_call_on_an_array_is_explained)
{
    struct argsortd_array array = rows_of("float32", floats, 2, 4);
    ASSERT_FAILS(run_array("shuffle", NULL, array), "unknown_route", "shuffle");
    ASSERT_FAILS(run_array(NULL, NULL, array), "unknown_route", "operation");
    ASSERT_FAILS(run_array("sort", OPTIONS("colour=red"), array), "invalid_option", "colour");
    ASSERT_FAILS(run_array("sort", OPTIONS("order"), array), "invalid_option", "asc");
    ck_assert(argsortd_last_error()->status == 400 && !result);
    ASSERT_FAILS(run_array("sort", NULL, rows_of("string", floats, 1, 1)), "invalid_data", "dtype");
    ASSERT_FAILS(run_array("sort", NULL, rows_of(NULL, floats, 1, 1)), "invalid_data", "dtype");
    ASSERT_FAILS(run_array("sort", NULL, rows_of("int8", NULL, 1, 1)), "invalid_data", "given");
    ASSERT_FAILS(run_array("sort", NULL, rows_of("int32", (const char *)floats + 1, 1, 1)),
                 "invalid_data", "aligned");
    ASSERT_FAILS(run_array("sort", NULL, rows_of("int8", floats, 4, SIZE_MAX / 2)), "too_large",
                 "at most");
    ASSERT_FAILS(run_array("sort", NULL, rows_of("int8", floats, 1, (size_t)1 << 32)), "too_large",
                 "");
    array.offsets = (uint32_t[]){0, 5, 4};
    ASSERT_FAILS(run_array("sort", NULL, array), "invalid_data", "never fall");
    array.offsets = (uint32_t[]){0, 5, UINT32_MAX};
    ASSERT_FAILS(run_array("sort", NULL, array), "too_large", "");
    struct argsortd_call call = call_of("sort", NULL);
    ASSERT_FAILS(argsortd_run_array(context, &call, NULL, &result), "invalid_data", "array");
    ASSERT_FAILS(argsortd_run_array(context, NULL, &array, &result), "invalid_data", "call");
}
END_TEST

START_TEST(a_bad_table_is_explained)
{
    struct sample s;
    sample_open(&s);
    const char *const *by = OPTIONS("by=price");
    ASSERT_FAILS(run_table("sort", OPTIONS("by=cost"), &s.part, 1), "unknown_column", "cost");
    struct argsortd_chunked named = s.part;
    named.name = "price";
    ASSERT_FAILS(run_table("sort", by, &named, 1), "invalid_data", "struct");
    ASSERT_FAILS(run_table("sort", by, NULL, 0), "invalid_data", "at least one part");
    struct ArrowArray fewer = slice(s.cities, 0, 5);
    struct argsortd_chunked parts[] = {s.part, part_of(&s.city, &fewer, 1)};
    ASSERT_FAILS(run_table("sort", by, parts, 2), "invalid_data", "part 1 has 5 rows");
    parts[1].schema = NULL;
    ASSERT_FAILS(run_table("sort", by, parts, 2), "invalid_data", "no schema");
    parts[1] = part_of(&s.city, NULL, 1);
    ASSERT_FAILS(run_table("sort", by, parts, 2), "invalid_data", "chunks");

    struct ArrowArray wrapping[] = {slice(s.batch, 0, 6), slice(s.batch, 0, -6)};
    parts[0] = part_of(&s.schema, wrapping, 2);
    ASSERT_FAILS(run_table("argsort", OPTIONS("by=tags"), parts, 1), "invalid_data", "negative");

    s.cities.length = 5;
    ASSERT_FAILS(run_table("sort", by, &s.part, 1), "invalid_data", "shorter");
    s.prices.release = NULL;
    ASSERT_FAILS(run_table("argsort", by, &s.part, 1), "invalid_data", "released");
    s.lists.release = NULL;
    ASSERT_FAILS(run_table("argsort", OPTIONS("by=tags"), &s.part, 1), "invalid_data", "tags");
}
END_TEST

START_TEST(a_batch_with_null_rows_has_no_keys_even_if_they_are_not_counted)
{
    struct sample s;
    sample_open(&s);
    s.batch.buffers = (const void *[]){third_is_null};
    s.batch.null_count = _i ? 1 : -1;
    ASSERT_FAILS(run_table("argsort", OPTIONS("by=price"), &s.part, 1), "invalid_data", "null");
    s.batch = slice(s.batch, 3, 3);
    s.batch.null_count = -1;
    ASSERT_DONE(run_table("argsort", OPTIONS("by=price"), &s.part, 1));
}
END_TEST

START_TEST(a_list_key_with_no_offsets_is_refused)
{
    struct sample s;
    sample_open(&s);
    s.lists.buffers = (const void *[]){NULL, NULL};
    ASSERT_FAILS(run_table("argsort", OPTIONS("by=tags"), &s.part, 1), "invalid_data", "tags");
}
END_TEST

START_TEST(results_count_against_the_memory_limit_until_they_are_freed)
{
    open_with((struct argsortd_config){.memory = 8UL * MIB});
    struct argsortd_result *second;
    ASSERT_FAILS(argsortd_allocate(context, 9UL * MIB, &second), "memory_limit", "");
    ASSERT_FAILS(argsortd_allocate(context, SIZE_MAX, &second), "memory_limit", "");
    ASSERT_DONE(argsortd_allocate(context, 5UL * MIB, &result));
    memset(result->values, 1, 5UL * MIB);
    ck_assert_uint_ge(info_now().memory_resident, 5UL * MIB);
    ASSERT_FAILS(argsortd_allocate(context, 5UL * MIB, &second), "memory_busy", "");
    forget_result();
    ASSERT_DONE(argsortd_allocate(context, 5UL * MIB, &result));
}
END_TEST

START_TEST(trimming_gives_back_all_but_what_results_hold)
{
    ASSERT_DONE(argsortd_allocate(context, 4UL * MIB, &result));
    ck_assert(sorts(large_keys, LARGE, "engine=cpu", "cpu"));
    ck_assert_uint_gt(info_now().memory_resident, 4UL * MIB);
    argsortd_trim(context);
    ck_assert_uint_eq(info_now().memory_resident, 4UL * MIB);
}
END_TEST

START_TEST(a_cancelled_token_fails_every_call_that_names_it)
{
    struct sample s;
    sample_open(&s);
    struct argsortd_token *token = argsortd_token_create();
    struct argsortd_call call = call_of("sort", NULL);
    struct argsortd_array array = rows_of("float32", floats, 2, 4);
    call.token = token;
    ASSERT_DONE(call_array(call, array));
    argsortd_token_cancel(token);
    ASSERT_FAILS(call_array(call, array), "cancelled", "");
    call.options = OPTIONS("by=city");
    ASSERT_FAILS(argsortd_run_table(context, &call, &s.part, 1, &result), "cancelled", "");
    ASSERT_FAILS(argsortd_take(
                     context, &(struct argsortd_call){sizeof(struct argsortd_call), .token = token},
                     &s.part, 1, (uint32_t[]){1}, 1, &result),
                 "cancelled", "");
    argsortd_token_free(token);
    ASSERT_DONE(run_array("sort", NULL, array));
}
END_TEST

struct repeater {
    struct argsortd_call call;
    atomic_size_t finished;
    char code[32];
};

static void *repeat_until_failure(void *argument)
{
    struct repeater *repeater = argument;
    struct argsortd_array array = rows_of("uint32", large_keys, 1, LARGE);
    struct argsortd_result *own;
    for (; argsortd_run_array(context, &repeater->call, &array, &own); repeater->finished++)
        argsortd_result_free(own);
    snprintf(repeater->code, sizeof repeater->code, "%s", argsortd_last_error()->code);
    repeater->finished++;
    return NULL;
}

START_TEST(another_thread_cancels_and_each_keeps_its_own_error)
{
    struct argsortd_token *token = argsortd_token_create();
    struct repeater repeater = {.call = call_of("rank", OPTIONS("engine=cpu"))};
    repeater.call.token = token;
    ck_assert(!run_array("shuffle", NULL, rows_of("int8", NULL, 0, 0)));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, repeat_until_failure, &repeater), 0);
    while (!repeater.finished)
        usleep(1000);
    argsortd_token_cancel(token);
    pthread_join(thread, NULL);
    argsortd_token_free(token);
    ck_assert_str_eq(repeater.code, "cancelled");
    ck_assert_str_eq(argsortd_last_error()->code, "unknown_route");
}
END_TEST

START_TEST(with_no_device_the_cpu_sorts_and_info_says_why)
{
    open_with((struct argsortd_config){.device = "no such device"});
    ck_assert(sorts(large_keys, 100, "engine=auto", "cpu"));
    ck_assert_ptr_nonnull(strstr(info_now().no_device, "repay"));
    ASSERT_FAILS(sorts(large_keys, 100, "engine=vulkan", NULL), "engine_unavailable",
                 "no such device");
    ck_assert(sorts(large_keys, LARGE, "engine=auto", "cpu"));
    ck_assert_str_eq(info_now().device, "");
    ck_assert_ptr_nonnull(strstr(info_now().no_device, "no such device"));
}
END_TEST

struct caller {
    pthread_t thread;
    size_t number, wrong;
};

// The even callers need the device, and the odd ones go on until it has come.
static void *call_meanwhile(void *argument)
{
    struct caller *caller = argument;
    static atomic_size_t waiting = 1;
    bool needs_device = caller->number % 2 == 0;
    for (size_t round = 0; round < 4 || (!needs_device && waiting); round++) {
        struct argsortd_info info = {.size = sizeof info};
        caller->wrong += !argsortd_info(context, &info) || !*info.device == !*info.no_device;
        caller->wrong += needs_device
                             ? !sorts(large_keys + caller->number, 300, "engine=vulkan", "vulkan")
                             : !sorts(large_keys, round ? 3000 : LARGE, "engine=auto", NULL);
        if (needs_device)
            waiting = 0;
        else
            usleep(20000);
    }
    return NULL;
}

// No driver survives a fork, so the child must sort on the CPU.
static bool child_sorts(void)
{
    struct argsortd_info info = {.size = sizeof info};
    bool right = is_stable_order(large_keys, result->values, result->count) &&
                 sorts(large_keys, 3000, "engine=auto", "cpu") && argsortd_info(context, &info) &&
                 strstr(info.no_device, "forked");
#ifndef __SANITIZE_THREAD__ // which lets no child of a process with threads start one
    right = right && sorts(large_keys, LARGE, "engine=auto", "cpu") &&
            !sorts(large_keys, 300, "engine=vulkan", NULL);
#endif
    tear_down();
    return right;
}

// One test, as a device is slow to start under the sanitizers.
START_TEST(many_threads_sort_as_the_device_starts_and_then_a_child_does)
{
    open_with((struct argsortd_config){.device = getenv("TEST_DEVICE")});
    struct caller callers[8];
    for (size_t i = 0; i < 8; i++) {
        callers[i] = (struct caller){.number = i};
        ck_assert_int_eq(pthread_create(&callers[i].thread, NULL, call_meanwhile, &callers[i]), 0);
    }
    size_t wrong = 0;
    for (size_t i = 0; i < 8; i++) {
        pthread_join(callers[i].thread, NULL);
        wrong += callers[i].wrong;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_ge(info_now().batched_jobs, 16);
    check_residence();

    ASSERT_DONE(
        run_array("argsort", OPTIONS("engine=vulkan"), rows_of("uint32", large_keys, 1, LARGE)));
    pid_t child = fork();
    if (!child) {
        alarm(120);
        _exit(!child_sorts());
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    ck_assert(sorts(large_keys, 300, "engine=vulkan", "vulkan"));
    close_context();
    ck_assert(is_stable_order(large_keys, result->values, LARGE));
}
END_TEST

Suite *library_suite(void)
{
    Suite *suite = suite_create("library");
    TCase *tests = tcase_create("library");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, every_operation_works_on_rows);
    tcase_add_test(tests, every_operation_works_on_ragged_rows);
    tcase_add_loop_test(tests, no_keys_give_no_values, 0, 4);
    tcase_add_test(tests, the_least_time_is_missing);
    tcase_add_loop_test(tests, every_operation_works_on_a_table_however_it_is_cut, 0, 3);
    tcase_add_test(tests, each_list_of_a_sole_key_is_a_row);
    tcase_add_loop_test(tests, values_go_to_an_output_that_is_large_enough, 0, 8);
    tcase_add_test(tests, an_older_struct_is_read_and_written_no_further_than_its_size);
    tcase_add_test(tests, a_newer_struct_will_do_unless_it_sets_what_is_new);
    tcase_add_test(tests, a_bad_call_on_an_array_is_explained);
    tcase_add_test(tests, a_bad_table_is_explained);
    tcase_add_loop_test(tests, a_batch_with_null_rows_has_no_keys_even_if_they_are_not_counted, 0,
                        2);
    tcase_add_test(tests, a_list_key_with_no_offsets_is_refused);
    tcase_add_test(tests, results_count_against_the_memory_limit_until_they_are_freed);
    tcase_add_test(tests, trimming_gives_back_all_but_what_results_hold);
    tcase_add_test(tests, a_cancelled_token_fails_every_call_that_names_it);
    tcase_add_test(tests, another_thread_cancels_and_each_keeps_its_own_error);
    add_library_arrow_tests(tests);
    suite_add_tcase(suite, tests);

    tests = tcase_create("library");
    tcase_set_tags(tests, "driver"); // which there is none of under qemu
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, with_no_device_the_cpu_sorts_and_info_says_why);
    tcase_add_test(tests, many_threads_sort_as_the_device_starts_and_then_a_child_does);
    suite_add_tcase(suite, tests);
    return suite;
}
