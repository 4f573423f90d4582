// libFuzzer's entry: one request, from bytes through the CPU engine to its reply.
// An input is a byte that picks the route and the framing, a query string, a newline and the body.
// $FUZZ_TARGET names the format; for "options", two more lines give the content type and encoding.
#include "api/exchange.h"
#include "api/text.h"
#include "core/numbers.h"

#include <stdlib.h>

enum { LONGEST_LINE = 4096 };

static const char *const targets[][2] = {
    {"json", "application/json"},
    {"raw", "application/octet-stream"},
    {"npy", "application/x-npy"},
    {"arrow", "application/vnd.apache.arrow.stream"},
    {"options", NULL},
};

static struct scheduler scheduler;
static struct service service;
static const char *content_type;

int LLVMFuzzerInitialize(void)
{
    const char *name = getenv("FUZZ_TARGET");
    size_t target = 0;
    while (!name || strcmp(name, targets[target][0]) != 0)
        if (++target == COUNT_OF(targets))
            abort();
    content_type = targets[target][1];
    scheduler.cpu = (struct cpu_engine){workers_create(1), cpu_best_instructions()};
    service = (struct service){&scheduler, pool_create(64 * MIB, NULL), ENGINE_CPU, MIB, 20000};
    return 0;
}

static char *take_line(struct text *input, char line[LONGEST_LINE])
{
    size_t length = 0;
    while (length < input->length && length + 1 < LONGEST_LINE && input->bytes[length] != '\n')
        length++;
    memcpy(line, input->bytes, length);
    line[length] = '\0';
    length += length < input->length;
    *input = (struct text){input->bytes + length, input->length - length};
    return line;
}

static bool add_options(struct exchange *exchange, char *query)
{
    for (char *value; (value = strsep(&query, "&"));) {
        struct text name = text_of(strsep(&value, "="));
        enum option option;
        if (name.length && !(option_find(name, &option, &exchange->job.error) &&
                             options_add(&exchange->options, option, text_of(value ? value : ""),
                                         &exchange->job.error)))
            return false;
    }
    return true;
}

// Every refusal must have a cause, in one line of valid UTF-8.
static void check_error(const struct error *error)
{
    struct text rest = text_of(error->detail);
    if (!error->kind || !rest.length)
        abort();
    for (size_t length; rest.length;
         rest = (struct text){rest.bytes + length, rest.length - length})
        if (!(length = text_character_length(rest)) || (uint8_t)rest.bytes[0] < ' ')
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct exchange exchange;
    static char query[LONGEST_LINE], type_line[LONGEST_LINE], encoding_line[LONGEST_LINE];
    static char copy[64 * MIB];
    if (!size)
        return 0;
    struct text input = {(const char *)data + 1, size - 1};
    take_line(&input, query);
    const char *type = content_type ? content_type : take_line(&input, type_line);
    const char *encoding = content_type ? NULL : take_line(&input, encoding_line);

    exchange_open(&exchange, &service, (enum operation)(data[0] % 3));
    if (add_options(&exchange, query) &&
        exchange_expect(&exchange, type, encoding,
                        data[0] & 0x80 ? LENGTH_UNKNOWN : input.length) &&
        body_append(&exchange.body, input.bytes, input.length) && exchange_decode(&exchange) &&
        scheduler_run(&scheduler, &exchange.job) && exchange_encode(&exchange)) {
        for (size_t part = 0; part < exchange.reply_parts; part++)
            memcpy(copy, exchange.reply[part].iov_base, exchange.reply[part].iov_len);
        __asm__ volatile("" : : "r"(copy) : "memory"); // so that the sanitizer sees the reply read
    } else {
        check_error(&exchange.job.error);
    }
    exchange_close(&exchange);
    if (pool_stats(service.pool).charged)
        abort();
    return 0;
}
