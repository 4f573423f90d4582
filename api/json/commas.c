#include "api/json/commas.h"

#include "core/base/numbers.h"

#define MIN_PART (64 * KIB)

enum { COUNTABLE = 192 }; // bytes whose commas can be counted in bytes, as SIMD does best

// A part has the items that follow its commas; the opening bracket stands for one.
static void count_part(void *context, struct grain grain)
{
    struct commas *commas = context;
    const char *text = commas->scanner.at;
    uint32_t items = grain.begin == 0;
    uint8_t others = 0;
    for (size_t from = max_size(grain.begin, 1); from < grain.end; from += COUNTABLE) {
        uint8_t commas = 0;
        for (size_t i = from, end = min_size(from + COUNTABLE, grain.end); i < end; i++) {
            commas += text[i] == ',';
            others |= (text[i] == '"') | (text[i] == '[') | (text[i] == '{');
        }
        items += commas;
    }
    commas->firsts[grain.index] = items;
    if (others)
        commas->failed = true;
}

bool commas_count(struct commas *commas, const struct scanner *scanner, struct thread_pool *threads)
{
    const char *end = scanner->body.bytes + scanner->body.length;
    const char *close = memchr(scanner->at, ']', (size_t)(end - scanner->at));
    if (!close || (size_t)(close - scanner->at) < 4 * MIN_PART)
        return false;
    size_t size = (size_t)(close - scanner->at);
    *commas = (struct commas){*scanner, size,
                              .step = max_size(MIN_PART, divide_up(size, COMMAS_MAX_PARTS))};
    parallel_for(threads, size, commas->step, count_part, commas);
    for (size_t part = 0; part < COMMAS_MAX_PARTS; part++) {
        size_t first = commas->count;
        commas->count += commas->firsts[part];
        commas->firsts[part] = (uint32_t)first;
    }
    return !commas->failed;
}

static void scan_part(void *context, struct grain grain)
{
    struct commas *commas = context;
    const char *text = commas->scanner.at, *end = text + grain.end;
    const char *comma =
        grain.begin ? memchr(text + grain.begin, ',', grain.end - grain.begin) : text;
    struct span *span = commas->spans + commas->firsts[grain.index];
    struct scanner scanner = {commas->scanner.body, .at = comma};
    while (comma && scanner.at < end && !commas->failed) {
        scanner_move(&scanner, scanner.at + 1);
        if (!scanner_value(&scanner, 0, span++) || (*scanner.at != ',' && *scanner.at != ']'))
            commas->failed = true;
    }
}

bool commas_scan(struct commas *commas, struct scanner *scanner, struct span *spans,
                 struct thread_pool *threads)
{
    commas->spans = spans;
    parallel_for(threads, commas->size, commas->step, scan_part, commas);
    if (!commas->failed)
        scanner_move(scanner, scanner->at + commas->size + 1);
    return !commas->failed;
}
