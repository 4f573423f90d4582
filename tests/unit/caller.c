#include "tests/unit/caller.h"

struct argsortd *context;
struct argsortd_result *result;
uint32_t large_keys[LARGE];

void forget_result(void)
{
    argsortd_result_free(result);
    result = NULL;
}

void close_context(void)
{
    argsortd_close(context);
    context = NULL;
}

void open_with(struct argsortd_config config)
{
    close_context();
    config.size = sizeof config;
    config.threads = 3;
    ASSERT_DONE(context = argsortd_open(&config));
}

void set_up(void)
{
    for (uint32_t i = 0; i < LARGE; i++)
        large_keys[i] = i * 2654435761U >> 16;
    open_with((struct argsortd_config){0});
}

void tear_down(void)
{
    forget_result();
    close_context();
}

struct argsortd_call call_of(const char *operation, const char *const *options)
{
    return (struct argsortd_call){sizeof(struct argsortd_call), operation, .options = options};
}

struct argsortd_array rows_of(const char *dtype, const void *keys, size_t rows, size_t length)
{
    return (struct argsortd_array){sizeof(struct argsortd_array), dtype, keys, rows,
                                   .length = length};
}

bool call_array(struct argsortd_call call, struct argsortd_array array)
{
    forget_result();
    return argsortd_run_array(context, &call, &array, &result);
}

bool run_array(const char *operation, const char *const *options, struct argsortd_array array)
{
    return call_array(call_of(operation, options), array);
}

bool run_table(const char *operation, const char *const *options,
               const struct argsortd_chunked *parts, size_t count)
{
    struct argsortd_call call = call_of(operation, options);
    forget_result();
    return argsortd_run_table(context, &call, parts, count, &result);
}

bool take(const struct argsortd_chunked *part, const uint32_t *positions, size_t count)
{
    forget_result();
    return argsortd_take(context, NULL, part, 1, positions, count, &result);
}
