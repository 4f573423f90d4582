// libFuzzer's entry: one request, from bytes through the CPU engine to its reply, whose answer
// is checked against the reference.
// An input is a byte that picks the route and the framing, a query string, a newline and the body.
// $FUZZ_TARGET names the format; for "options", two more lines give the content type and encoding.
#include "api/codec/codec.h"
#include "api/exchange.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/cpu/cpu.h"
#include "core/table/collation.h"
#include "tests/support/reference.h"
#include "tests/support/values.h"

#include <stdlib.h>

enum { LONGEST_LINE = 4096, MAX_KEYS = 20000 };

static const char *const targets[][2] = {
    {"json", "application/json"},
    {"lines", "application/x-ndjson"},
    {"raw", "application/octet-stream"},
    {"npy", "application/x-npy"},
    {"arrow", "application/vnd.apache.arrow.stream"},
    {"feather", "application/vnd.apache.arrow.file"},
    {"options", NULL},
};

static struct context context;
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
    if (!context_open(&context, 1, 64 * MIB, &(struct error){0}))
        abort();
    service = (struct service){&context, ENGINE_CPU, MIB, MAX_KEYS};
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
    if (!error->code || !rest.length)
        abort();
    for (size_t length; rest.length;
         rest = (struct text){rest.bytes + length, rest.length - length})
        if (!(length = text_character_length(rest)) || (uint8_t)rest.bytes[0] < ' ')
            abort();
}

static bool read_all(struct exchange *exchange)
{
    while (exchange->progress != ALL_READ)
        if (!exchange_read(exchange))
            return false;
    return true;
}

// Integers by their digits, and all else as doubles. Each is followed by a comma or a bracket.
static int compare_numerals(const char *a, const char *b)
{
    size_t a_length = strspn(a, "-0123456789"), b_length = strspn(b, "-0123456789");
    double x = strtod(a, NULL), y = strtod(b, NULL);
    if (x != y || x == 0 || !strchr(",]", a[a_length]) || !strchr(",]", b[b_length]))
        return (x > y) - (x < y);
    int sign = a_length == b_length ? memcmp(a, b, a_length) : a_length > b_length ? 1 : -1;
    return x < 0 ? -sign : sign;
}

// The reference sees only what was decoded, so a plain array of numbers is checked by its text too.
static void check_numerals(const struct exchange *exchange)
{
    static const char *numerals[MAX_KEYS + 1];
    const struct job *job = &exchange->job;
    const char *text = exchange->text.bytes;
    if (exchange->codec != &json_codec || exchange->options.count || !job->operation->primitive ||
        strspn(text + 1, "0123456789,.-+eE") + 2 != exchange->text.length)
        return;
    size_t count = 0;
    for (; text; text = strchr(text + 1, ','))
        numerals[count++] = text + 1;
    const uint32_t *order = job->answer.values;
    for (size_t i = 1; i < segments_total(&job->answer.segments); i++)
        if (compare_numerals(numerals[order[i - 1]], numerals[order[i]]) > 0)
            abort();
}

// Keys that were decoded and are sound must be sorted. The reference reads neither the entries of a
// dictionary that no code names, nor the offsets of nulls, by which strings can overlap.
static void check_refusal(const struct job *job, bool has_faults)
{
    for (size_t i = 0; i < job->query.column_count; i++) {
        const struct column *column = &job->query.columns[i];
        const struct dictionary *dictionary = column->dictionary;
        for (size_t entry = 0; dictionary && entry < dictionary->size; entry++)
            has_faults |= value_at(dictionary->entries, entry).kind == VALUE_FAULT;
    }
    if (error_is_callers(&job->error) && job->error.code != ERROR_INEXACT && !has_faults &&
        !strstr(job->error.detail, "overlap"))
        abort();
}

// The reference compares bytes, so it is shown the sort keys of collated columns.
static bool collate_early(struct job *job)
{
    for (size_t i = 0; i < job->query.column_count; i++) {
        const struct dictionary *dictionary = job->query.columns[i].dictionary;
        if (dictionary && !collation_apply(&(struct query){.segments = {1, dictionary->size, NULL},
                                                           .columns = dictionary->entries,
                                                           .column_count = 1},
                                           &job->schedule, &job->account))
            return false;
    }
    return collation_apply(&job->query, &job->schedule, &job->account);
}

static bool perform_and_check(struct exchange *exchange)
{
    // The reference knows only orders, ranks, distinct keys and counts. The API tests check the
    // rest against numpy and pandas.
    const struct answer *answer = &exchange->job.answer;
    if (answer->nullable || answer->scaled)
        return job_run(&exchange->job);
    if (!operation_check(exchange->job.operation, &exchange->job.query, &exchange->job.error) ||
        !collate_early(&exchange->job))
        return false;
    struct expectation expectation = reference_expect(&exchange->job);
    if (!job_run(&exchange->job)) {
        free(expectation.results);
        check_refusal(&exchange->job, expectation.has_faults);
        return false;
    }
    // A value that points nowhere has no place in the order, but the answer keeps its length.
    if (reference_check(expectation, &exchange->job.answer) != SIZE_MAX &&
        (!expectation.has_faults ||
         (!answer->indexing && segments_total(&answer->segments) != expectation.count)))
        abort();
    check_numerals(exchange);
    return true;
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

    exchange_open(&exchange, &service, &operations[data[0] % OPERATIONS]);
    if (add_options(&exchange, query) &&
        exchange_expect(&exchange, type, encoding,
                        data[0] & 0x80 ? LENGTH_UNKNOWN : input.length) &&
        body_append(&exchange.body, input.bytes, input.length) && read_all(&exchange) &&
        perform_and_check(&exchange) && exchange_encode(&exchange)) {
        for (size_t part = 0; part < exchange.reply_parts; part++)
            memcpy(copy, exchange.reply[part].iov_base, exchange.reply[part].iov_len);
        __asm__ volatile("" : : "r"(copy) : "memory"); // so that the sanitizer sees the reply read
    } else {
        check_error(&exchange.job.error);
    }
    exchange_close(&exchange);
    if (pool_stats(context.pool).charged)
        abort();
    return 0;
}
