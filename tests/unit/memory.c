// The pool, accounts and bodies.
#include "api/codec/body.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/threads.h"
#include "tests/unit/suites.h"

#include <unistd.h>

#define LIMIT (64 * MIB)

static struct pool *pool;
static struct error error;
static struct account account;
static struct thread_pool *threads;

static void open_pool(void)
{
    pool = pool_create(LIMIT);
    threads = thread_pool_create(2);
    error = (struct error){0};
    account = (struct account){pool, .error = &error};
}

static void close_pool(void)
{
    account_close(&account);
    ck_assert_uint_eq(pool_stats(pool).charged, 0);
    pool_trim(pool, 0);
    ck_assert_uint_eq(pool_stats(pool).resident, 0);
    pool_destroy(pool);
    thread_pool_destroy(threads);
}

START_TEST(a_capacity_wastes_little)
{
    for (size_t size = MIB; size < 8 * GIB; size += size / 7) {
        ck_assert_uint_ge(pool_capacity(size), size);
        ck_assert_uint_le(pool_capacity(size), size + size / 16);
    }
}
END_TEST

START_TEST(a_buffer_is_reused_until_it_has_idled)
{
    size_t size = (size_t)1 << _i;
    for (int i = 0; i < 3; i++) {
        buffer_release(pool_take(pool, SLAB_PRIVATE, size));
        pool_trim(pool, 100 * SECOND);
    }
    ck_assert_uint_eq(pool_stats(pool).slabs_mapped, 1);
}
END_TEST

// Or its ends could not be unmapped. Only a system with pages over 4 KiB can fail this.
START_TEST(a_slab_is_whole_pages)
{
    struct pool *small = pool_create(3 * MIB);
    struct buffer *buffer = pool_take(small, SLAB_PRIVATE, 1);
    ck_assert_uint_eq(buffer->slab->size % (size_t)getpagesize(), 0);
    buffer_release(buffer);
    pool_destroy(small);
}
END_TEST

START_TEST(idle_slabs_make_room)
{
    buffer_release(pool_take(pool, SLAB_PRIVATE, 40 * MIB));
    buffer_release(pool_take(pool, SLAB_PRIVATE, 100));
    struct buffer *all = pool_take(pool, SLAB_PRIVATE, LIMIT);
    ck_assert_ptr_nonnull(all);
    ck_assert_uint_eq(pool_stats(pool).resident, LIMIT);
    ck_assert_ptr_null(pool_take(pool, SLAB_PRIVATE, 1));
    buffer_release(all);
}
END_TEST

START_TEST(a_buffer_lasts_until_its_last_release)
{
    struct buffer *buffer = pool_take(pool, SLAB_PRIVATE, MIB);
    buffer_hold(buffer);
    buffer_release(buffer);
    ck_assert_uint_eq(pool_stats(pool).charged, MIB);
    buffer_release(buffer);
}
END_TEST

START_TEST(never_is_told_from_not_now)
{
    struct buffer *rival = pool_take(pool, SLAB_PRIVATE, 40 * MIB);
    ck_assert_ptr_null(account_alloc(&account, 40 * MIB));
    ck_assert_int_eq(error.code, ERROR_MEMORY_BUSY);
    ck_assert_ptr_null(account_alloc(&account, LIMIT));
    ck_assert_int_eq(error.code, ERROR_MEMORY_LIMIT);
    buffer_release(rival);
}
END_TEST

START_TEST(a_body_is_charged_as_it_arrives_and_is_not_copied_again)
{
    static const char part[64 * KIB];
    struct body body = {&account, threads, LIMIT, .expected = 32 * MIB};
    ck_assert(body_append(&body, part, sizeof part));
    ck_assert_uint_le(pool_stats(pool).charged, 2 * MIB);
    while (body.size < body.expected)
        ck_assert(body_append(&body, part, sizeof part));
    struct text whole;
    ck_assert(body_finish(&body, &whole));
    ck_assert_uint_eq(pool_stats(pool).resident, 32 * MIB);
    ck_assert_uint_eq(pool_stats(pool).slabs_mapped, 1);
}
END_TEST

START_TEST(a_body_of_unknown_length_is_joined_in_order)
{
    enum { COUNT = 1000000, LEAD = 12 };
    struct body body = {&account,       threads, LIMIT,
                        LENGTH_UNKNOWN, LEAD,    .padding = sizeof(uint32_t)};
    for (uint32_t i = 1; i <= COUNT; i++)
        body_append(&body, (const char *)&i, 3);
    struct text whole;
    ck_assert(body_finish(&body, &whole));
    ck_assert_uint_eq(whole.length, 3UL * COUNT);
    ck_assert_uint_eq((uintptr_t)whole.bytes % (4 * KIB), LEAD);
    size_t wrong = memcmp(whole.bytes + whole.length, &(uint32_t){0}, body.padding) != 0;
    for (uint32_t i = 1; i <= COUNT; i++)
        wrong += memcmp(whole.bytes + 3UL * (i - 1), &i, 3) != 0;
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(a_warm_slab_is_charged_as_it_fills_and_gives_up_the_rest)
{
    buffer_release(pool_take(pool, SLAB_PRIVATE, 40 * MIB));
    struct buffer *upload = pool_take_unfilled(pool, SLAB_PRIVATE, 40 * MIB);
    ck_assert(pool_fill(pool, upload, 3 * MIB));
    memset(buffer_data(upload), 7, 3 * MIB);
    ck_assert_uint_eq(pool_stats(pool).charged, 4 * MIB);
    ck_assert_uint_eq(pool_stats(pool).resident, 40 * MIB);

    struct buffer *rival = pool_take(pool, SLAB_PRIVATE, 56 * MIB);
    ck_assert_ptr_nonnull(rival);
    ck_assert_uint_eq(pool_stats(pool).resident, 60 * MIB);
    ck_assert_int_eq(buffer_data(upload)[3 * MIB - 1], 7);
    ck_assert(!pool_fill(pool, upload, 40 * MIB));
    buffer_release(rival);
    ck_assert(pool_fill(pool, upload, 40 * MIB));
    buffer_release(upload);
}
END_TEST

START_TEST(a_streamed_body_is_whole_however_it_was_cut)
{
    char bytes[1000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * i / 7);
    struct body body = {
        &account, threads, LIMIT, sizeof bytes, .lead = (size_t)_i * 12, .kind = SLAB_IMPORTABLE};
    for (size_t at = 0, step = (size_t)_i * 67 + 1; at < sizeof bytes; at += step)
        body_append(&body, bytes + at, min_size(step, sizeof bytes - at));
    struct text whole;
    ck_assert(body_finish(&body, &whole));
    ck_assert(text_equal(whole, (struct text){bytes, sizeof bytes}));
}
END_TEST

Suite *memory_suite(void)
{
    Suite *suite = suite_create("memory");
    TCase *tests = tcase_create("memory");
    tcase_add_checked_fixture(tests, open_pool, close_pool);
    tcase_add_test(tests, a_capacity_wastes_little);
    tcase_add_loop_test(tests, a_buffer_is_reused_until_it_has_idled, 10, 24);
    tcase_add_test(tests, a_slab_is_whole_pages);
    tcase_add_test(tests, idle_slabs_make_room);
    tcase_add_test(tests, a_buffer_lasts_until_its_last_release);
    tcase_add_test(tests, never_is_told_from_not_now);
    tcase_add_test(tests, a_body_is_charged_as_it_arrives_and_is_not_copied_again);
    tcase_add_test(tests, a_body_of_unknown_length_is_joined_in_order);
    tcase_add_test(tests, a_warm_slab_is_charged_as_it_fills_and_gives_up_the_rest);
    tcase_add_loop_test(tests, a_streamed_body_is_whole_however_it_was_cut, 0, 5);
    suite_add_tcase(suite, tests);
    return suite;
}
