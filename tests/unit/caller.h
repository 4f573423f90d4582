// What the library's tests share: one context, calls on it, and the latest result.
#ifndef TESTS_UNIT_CALLER_H
#define TESTS_UNIT_CALLER_H

#include "api/library/argsortd.h"

#include <check.h>

#define OPTIONS(...) ((const char *[]){__VA_ARGS__, NULL})

#define ASSERT_ARE(found, count, type, ...)                                                        \
    do {                                                                                           \
        const type right[] = {__VA_ARGS__};                                                        \
        ck_assert_uint_eq(count, sizeof right / sizeof *right);                                    \
        ck_assert_mem_eq(found, right, sizeof right);                                              \
    } while (0)

#define ASSERT_VALUES(type, ...) ASSERT_ARE(result->values, result->count, type, __VA_ARGS__)
#define ASSERT_DONE(call) ck_assert_msg(call, "%s", argsortd_last_error()->message)

#define ASSERT_FAILS(call, wanted_code, words)                                                     \
    do {                                                                                           \
        ck_assert(!(call));                                                                        \
        ck_assert_str_eq(argsortd_last_error()->code, wanted_code);                                \
        ck_assert_msg(strstr(argsortd_last_error()->message, words), "%s",                         \
                      argsortd_last_error()->message);                                             \
    } while (0)

enum { LARGE = 200000, MIB = 1 << 20 }; // enough keys to start threads and a device

extern struct argsortd *context;
extern struct argsortd_result *result;
extern uint32_t large_keys[LARGE];

void forget_result(void);
void close_context(void);
void open_with(struct argsortd_config config);
void set_up(void);
void tear_down(void);
struct argsortd_call call_of(const char *operation, const char *const *options);
struct argsortd_array rows_of(const char *dtype, const void *keys, size_t rows, size_t length);
bool call_array(struct argsortd_call call, struct argsortd_array array);
bool run_array(const char *operation, const char *const *options, struct argsortd_array array);
bool run_table(const char *operation, const char *const *options,
               const struct argsortd_chunked *parts, size_t count);
bool take(const struct argsortd_chunked *part, const uint32_t *positions, size_t count);

#endif
