#include "api/json/split.h"

#include "core/numbers.h"

#define LEAST_PART (64 * KIB)

enum { COUNTABLE = 192 }; // bytes whose commas can be counted in bytes, as SIMD does best

// A part has the items that follow its commas; the opening bracket stands for one.
static void count_part(void *context, struct grain grain)
{
    struct split *split = context;
    const char *text = split->scanner.at;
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
    split->firsts[grain.index] = items;
    if (others)
        split->failed = true;
}

bool split_count(struct split *split, const struct scanner *scanner, struct workers *workers)
{
    const char *end = scanner->body.bytes + scanner->body.length;
    const char *close = memchr(scanner->at, ']', (size_t)(end - scanner->at));
    if (!close || (size_t)(close - scanner->at) < 4 * LEAST_PART)
        return false;
    size_t size = (size_t)(close - scanner->at);
    *split = (struct split){*scanner, size,
                            .step = max_size(LEAST_PART, divide_up(size, SPLIT_MOST_PARTS))};
    workers_for(workers, size, split->step, count_part, split);
    for (size_t part = 0; part < SPLIT_MOST_PARTS; part++) {
        size_t first = split->count;
        split->count += split->firsts[part];
        split->firsts[part] = (uint32_t)first;
    }
    return !split->failed;
}

static void scan_part(void *context, struct grain grain)
{
    struct split *split = context;
    const char *text = split->scanner.at, *end = text + grain.end;
    const char *comma =
        grain.begin ? memchr(text + grain.begin, ',', grain.end - grain.begin) : text;
    struct span *span = split->spans + split->firsts[grain.index];
    struct scanner scanner = {split->scanner.body, comma, NULL, false};
    while (comma && scanner.at < end && !split->failed) {
        scanner_move(&scanner, scanner.at + 1);
        if (!scanner_value(&scanner, 0, span++) || (*scanner.at != ',' && *scanner.at != ']'))
            split->failed = true;
    }
}

bool split_scan(struct split *split, struct scanner *scanner, struct span *spans,
                struct workers *workers)
{
    split->spans = spans;
    workers_for(workers, split->size, split->step, scan_part, split);
    if (!split->failed)
        scanner_move(scanner, scanner->at + split->size + 1);
    return !split->failed;
}
