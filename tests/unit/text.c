// Decimal numbers, callers' text, and collators.
#include "api/text/text.h"
#include "api/text/decimal.h"
#include "core/base/numbers.h"
#include "core/base/threads.h"
#include "core/text/collator.h"
#include "tests/unit/rig.h"
#include "tests/unit/suites.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void check_against_strtod(const char *text)
{
    struct decimal decimal;
    if (!decimal_read(text_of(text), &decimal) ||
        float_bits(decimal_double(&decimal), DTYPE_FLOAT64) !=
            float_bits(strtod(text, NULL), DTYPE_FLOAT64))
        ck_abort_msg("%s is misread", text);
}

START_TEST(doubles_are_read_as_strtod_reads_them)
{
    char text[64];
    random_seed(0);
    for (int i = 0; i < 500000; i++) {
        snprintf(text, sizeof text, "%" PRIu64 "e%d", random_next() >> random_below(64),
                 (int)random_below(70) - 35);
        check_against_strtod(text);
    }
}
END_TEST

// These are where rounding twice goes wrong.
START_TEST(so_are_numbers_next_to_halfway)
{
    char text[64];
    random_seed(1);
    for (int i = 0; i < 200000; i++) {
        double low =
            ldexp((double)(random_next() >> 11 | UINT64_C(1) << 52), (int)random_below(80) - 70);
        long double halfway = ((long double)low + nextafter(low, INFINITY)) / 2;
        snprintf(text, sizeof text, "-%.*Le", 17 + (int)random_below(8), halfway);
        check_against_strtod(text);
    }
    const char *const edges[] = {
        "4.9e-324", "2e-324", "1.7976931348623159e308", "1e99999999999999999999",
        "-0",       "0e999",  "9007199254740993",       "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_against_strtod(edges[i]);
}
END_TEST

static const struct whole {
    const char *text;
    bool fits;
    uint64_t magnitude;
} wholes[] = {
    {"18446744073709551615", true, UINT64_MAX},
    {"18446744073709551616", false, 0},
    {"18446744073709551615.000", true, UINT64_MAX},
    {"184467440737095516150e-1", true, UINT64_MAX},
    {"1.8446744073709551615e19", true, UINT64_MAX},
    {"9007199254740993.0", true, 9007199254740993},
    {"1.0000000000000000000000001", false, 0},
    {"1e20", false, 0},
    {"0e99999999999999", true, 0},
    {"1e-99999999999999", false, 0},
    {"Infinity", false, 0},
};

START_TEST(whole_numbers_are_exact)
{
    struct decimal decimal;
    uint64_t magnitude = 0;
    ck_assert(decimal_read(text_of(wholes[_i].text), &decimal));
    ck_assert_int_eq(decimal_magnitude(&decimal, &magnitude), wholes[_i].fits);
    ck_assert_uint_eq(magnitude, wholes[_i].magnitude);
}
END_TEST

START_TEST(other_text_is_no_number)
{
    const char *const texts[] = {"",      "-",  ".",   "1e",    "1e+", "0x10",
                                 "1,000", "1 ", "--1", "1.2.3", "nana"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(!decimal_read(text_of(texts[i]), &(struct decimal){0}), "%s", texts[i]);
}
END_TEST

static double value_of(uint64_t bits, int fraction, int bias)
{
    int exponent = (int)(bits >> fraction);
    uint64_t significand = bits % (1U << fraction) + (exponent ? 1U << fraction : 0);
    return ldexp((double)significand, (exponent ? exponent : 1) - bias - fraction);
}

START_TEST(every_narrow_float_rounds_to_nearest_even)
{
    enum dtype dtype = _i ? DTYPE_BFLOAT16 : DTYPE_FLOAT16;
    int fraction = _i ? 7 : 10, bias = _i ? 127 : 15;
    size_t wrong = 0;
    for (uint64_t bits = 0; bits < (_i ? 0x7f80 : 0x7c00); bits++) {
        double low = value_of(bits, fraction, bias);
        double halfway = (low + value_of(bits + 1, fraction, bias)) / 2;
        wrong += float_bits(-low, dtype) != (bits | 0x8000);
        wrong += float_bits(nextafter(halfway, 0), dtype) != bits;
        wrong += float_bits(halfway, dtype) != bits + bits % 2;
        wrong += float_bits(nextafter(halfway, INFINITY), dtype) != bits + 1;
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

static void check_quoted(struct text text, const char *right)
{
    struct quoted quoted = quote(text);
    ck_assert_str_eq(quoted.text, right);
}

START_TEST(quoted_text_is_one_line_of_valid_utf8)
{
    check_quoted(text_of("Zürich"), "\"Zürich\"");
    check_quoted((struct text){"a\n\"\0\xff", 5}, "\"a\\x0a\\x22\\x00\\xff\"");
    check_quoted(text_of("\xed\xa0\x80\xc0\x80"), "\"\\xed\\xa0\\x80\\xc0\\x80\"");
    check_quoted(text_of("\u2028"), "\"\\xe2\\x80\\xa8\"");
    char long_text[300];
    for (size_t at = 0; at < sizeof long_text; at += strlen("東"))
        memcpy(long_text + at, "東", sizeof "東" - 1);
    struct quoted cut = quote((struct text){long_text, sizeof long_text});
    ck_assert_ptr_nonnull(strstr(cut.text, "東...\""));
}
END_TEST

// There are more tags than collators are kept, so it is forever opening and closing them.
static void *open_collators(void *stopping)
{
    static const char tags[] = "desvdafifresitnlplcsskhurotretlvltisnbpt";
    for (size_t at = 0; !*(atomic_bool *)stopping; at = (at + 2) % strlen(tags))
        collator_release(collator_hold((struct text){tags + at, 2}, &(struct error){0}));
    return NULL;
}

START_TEST(a_child_that_is_forked_while_others_collate_can_collate)
{
    atomic_bool stopping = false;
    pthread_t thread;
    ck_assert(thread_start(&thread, open_collators, &stopping));
    int status = 0;
    for (size_t i = 0; i < 200 && !status; i++) {
        if (!fork()) {
            signal(SIGALRM, SIG_DFL);
            alarm(10);
            _exit(!collator_hold(text_of("hr"), &(struct error){0}));
        }
        wait(&status);
    }
    stopping = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(status, 0);
}
END_TEST

Suite *text_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *tests = tcase_create("text");
    tcase_add_test(tests, doubles_are_read_as_strtod_reads_them);
    tcase_add_test(tests, so_are_numbers_next_to_halfway);
    tcase_add_loop_test(tests, whole_numbers_are_exact, 0, COUNT_OF(wholes));
    tcase_add_test(tests, other_text_is_no_number);
    tcase_add_loop_test(tests, every_narrow_float_rounds_to_nearest_even, 0, 2);
    tcase_add_test(tests, quoted_text_is_one_line_of_valid_utf8);
    suite_add_tcase(suite, tests);
    TCase *forks = tcase_create("forks");
    tcase_set_timeout(forks, 60);
    tcase_add_test(forks, a_child_that_is_forked_while_others_collate_can_collate);
    suite_add_tcase(suite, forks);
    return suite;
}
