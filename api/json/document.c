#include "api/json/document.h"

#include "api/codec/codec.h"
#include "api/json/commas.h"
#include "api/text/text.h"
#include "core/base/numbers.h"

enum { FIRST_CAPACITY = 4 * KIB, MAX_GROWTH = 32 };

// Grows to what the rest of the body promises at the rate so far, which makes for few copies and
// little waste.
static bool grow(struct document *document, struct list *list, size_t size, size_t least)
{
    const struct scanner *scanner = &document->scanner;
    size_t count = list->count, passed = (size_t)(scanner->at - scanner->body.bytes);
    size_t promised = (size_t)((double)count * (double)scanner->body.length / (double)(passed + 1));
    size_t wanted =
        min_size(max_size(promised + promised / 16, count + count / 4), count * MAX_GROWTH);
    size_t bytes = pool_capacity(max_size(max_size(wanted, least) * size, FIRST_CAPACITY));
    list->items =
        account_resize(&document->exchange->job.account, list->items, count * size, bytes);
    list->capacity = bytes / size;
    return list->items != NULL;
}

static inline bool push(struct document *document, struct list *list, const void *item, size_t size)
{
    if (list->count == list->capacity && !grow(document, list, size, 0))
        return false;
    memcpy((char *)list->items + list->count++ * size, item, size);
    return true;
}

static bool provide_spare(struct document *document)
{
    if (!document->scanner.saw_escape || document->spare)
        return true;
    document->spare =
        account_alloc(&document->exchange->job.account, document->scanner.body.length);
    return document->spare != NULL;
}

static bool read_name(struct document *document, struct span *span, struct text *name)
{
    if (!scanner_name(&document->scanner, span) || !provide_spare(document))
        return false;
    *name = document_string(document, *span);
    return true;
}

static bool expect(const struct scanner *scanner, char bracket)
{
    return *scanner->at == bracket ||
           scanner_fail(scanner, bracket == '[' ? "expected an array" : "expected an object");
}

enum items { ITEMS_ANY, ITEMS_SCALAR, ITEMS_RECORD };

// False if the array is left to be scanned item by item, which is how faults are found and named.
static bool scan_in_parallel(struct document *document, size_t most)
{
    struct thread_pool *threads = codec_threads(document->exchange);
    struct list *spans = &document->spans;
    struct commas commas;
    if (!commas_count(&commas, &document->scanner, threads))
        return false;
    size_t count = spans->count + commas.count;
    if (count > most ||
        (count > spans->capacity && !grow(document, spans, sizeof(struct span), count)) ||
        !commas_scan(&commas, &document->scanner, (struct span *)spans->items + spans->count,
                     threads))
        return false;
    spans->count = count;
    return true;
}

// Keys count toward the limit from the span at `first`.
static bool scan_items(struct document *document, unsigned depth, enum items items, size_t first)
{
    struct scanner *scanner = &document->scanner;
    size_t most = first + document->exchange->service->max_keys;
    if (!expect(scanner, '['))
        return false;
    if (items != ITEMS_RECORD && scan_in_parallel(document, most))
        return true;
    if (scanner->error->code)
        return false;
    for (bool more = scanner_enter(scanner, ']'); more;) {
        char lead = *scanner->at;
        if (items == ITEMS_SCALAR && (lead == '[' || lead == '{'))
            return scanner_fail(scanner, "a key must be a number, a string, true, false or null; "
                                         "keys are one array, or an array of such rows");
        if (items == ITEMS_RECORD && lead != 'n' && !expect(scanner, '{'))
            return false;
        if (document->spans.count == most)
            return codec_check_keys(document->exchange, SIZE_MAX);
        struct span span;
        if (!scanner_value(scanner, depth + 1, &span) ||
            !push(document, &document->spans, &span, sizeof span) ||
            !scanner_next(scanner, ']', &more))
            return false;
    }
    return true;
}

static bool scan_row(struct document *document, unsigned depth, enum items items, size_t first,
                     bool *null)
{
    struct span span;
    *null = *document->scanner.at == 'n';
    return *null ? scanner_value(&document->scanner, depth, &span)
                 : scan_items(document, depth, items, first);
}

static bool scan_key_rows(struct document *document, unsigned depth)
{
    struct scanner *scanner = &document->scanner;
    if (!push(document, &document->offsets, &(uint32_t){0}, sizeof(uint32_t)))
        return false;
    for (bool more = scanner_enter(scanner, ']'), null; more;)
        if (!codec_check_rows(document->exchange, document->offsets.count) ||
            !scan_row(document, depth + 1, ITEMS_SCALAR, 0, &null) ||
            !push(document, &document->offsets, &(uint32_t){(uint32_t)document->spans.count},
                  sizeof(uint32_t)) ||
            !push(document, &document->null_rows, &null, sizeof null) ||
            !scanner_next(scanner, ']', &more))
            return false;
    document->segments = segments_from_offsets(document->offsets.items, document->null_rows.count);
    return true;
}

// What the first item that is not null begins with.
static char peek_item(struct scanner scanner)
{
    scanner_move(&scanner, scanner.at + 1);
    while (memcmp(scanner.at, "null", strlen("null")) == 0) {
        scanner_move(&scanner, scanner.at + strlen("null"));
        scanner_move(&scanner, scanner.at + (*scanner.at == ','));
    }
    return *scanner.at;
}

static bool scan_array(struct document *document, unsigned depth, enum shape shape)
{
    if (!expect(&document->scanner, '['))
        return false;
    document->array_count = 1;
    document->shape =
        shape == SHAPE_FLAT && peek_item(document->scanner) == '[' ? SHAPE_ROWS : shape;
    if (document->shape == SHAPE_ROWS)
        return scan_key_rows(document, depth);
    if (!scan_items(document, depth, shape == SHAPE_FLAT ? ITEMS_SCALAR : ITEMS_RECORD, 0))
        return false;
    document->segments = (struct segments){1, document->spans.count, NULL};
    return true;
}

static bool scan_columns(struct document *document)
{
    struct scanner *scanner = &document->scanner;
    struct error *error = scanner->error;
    if (!expect(scanner, '{'))
        return false;
    document->shape = SHAPE_COLUMNS;
    for (bool more = scanner_enter(scanner, '}'); more; document->array_count++) {
        struct span span;
        struct text name;
        size_t first = document->spans.count;
        if (document->array_count == LIMIT_COLUMNS)
            return error_set(error, ERROR_TOO_LARGE, "there are over %d columns", LIMIT_COLUMNS);
        if (!read_name(document, &span, &name) ||
            !push(document, &document->names, &span, sizeof span) ||
            !scan_items(document, 2, ITEMS_ANY, first) || !scanner_next(scanner, '}', &more))
            return false;
        size_t length = document->spans.count - first;
        if (document->array_count && length != document->segments.length)
            return error_invalid(error, "column %s has %zu values, but those before it have %zu",
                                 quote(name).text, length, document->segments.length);
        document->segments = (struct segments){1, length, NULL};
    }
    return true;
}

static bool refuse_values(struct document *document)
{
    return scanner_fail(&document->scanner, "values must have the shape of keys, and differs here");
}

// Values may come before their keys, so they are scanned again once the shape is known.
static bool scan_values(struct document *document, struct span values)
{
    struct scanner *scanner = &document->scanner;
    const struct segments *rows = &document->segments;
    size_t first = document->spans.count;
    if (!document->exchange->operation->returns_keys || document->shape > SHAPE_ROWS)
        return error_invalid(scanner->error, "values is only for /v1/sort, beside keys");
    scanner->at = scanner->body.bytes + values.begin;
    document->array_count = 2;
    if (document->shape == SHAPE_FLAT)
        return scan_items(document, 1, ITEMS_ANY, first) &&
               (document->spans.count - first == rows->length ||
                error_invalid(scanner->error, "there are %zu keys, but %zu values", rows->length,
                              document->spans.count - first));

    size_t row = 0;
    if (!expect(scanner, '['))
        return false;
    for (bool more = scanner_enter(scanner, ']'), null; more; row++) {
        if (!scan_row(document, 2, ITEMS_ANY, first, &null))
            return false;
        if (row == rows->count || document->spans.count - first != segments_start(rows, row + 1) ||
            null != ((const bool *)document->null_rows.items)[row])
            return refuse_values(document);
        if (!scanner_next(scanner, ']', &more))
            return false;
    }
    return row == rows->count || refuse_values(document);
}

static bool scan_setting(struct document *document, enum option option)
{
    struct scanner *scanner = &document->scanner;
    char lead = *scanner->at;
    struct span span;
    if (lead == '[' || lead == '{')
        return error_invalid(scanner->error, "%s must be a string, a number, or an array of them",
                             option_name(option));
    if (!scanner_value(scanner, 0, &span) || !provide_spare(document))
        return false;
    struct text value =
        lead == '"' ? document_string(document, span) : span_text(scanner->body.bytes, span);
    return options_add(&document->exchange->options, option, value, scanner->error);
}

static bool scan_option(struct document *document, enum option option)
{
    struct scanner *scanner = &document->scanner;
    struct options *options = &document->exchange->options;
    size_t first = options->count;
    if (*scanner->at != '[')
        return scan_setting(document, option) && options_merge(options, first, scanner->error);
    for (bool more = scanner_enter(scanner, ']'); more;)
        if (!scan_setting(document, option) || !scanner_next(scanner, ']', &more))
            return false;
    return options_merge(options, first, scanner->error);
}

static enum shape shape_named(struct text name)
{
    return text_equal(name, text_of("keys"))      ? SHAPE_FLAT
           : text_equal(name, text_of("columns")) ? SHAPE_COLUMNS
           : text_equal(name, text_of("records")) ? SHAPE_RECORDS
                                                  : SHAPE_NONE;
}

static bool scan_field(struct document *document, struct text name, struct span *values)
{
    struct scanner *scanner = &document->scanner;
    enum shape shape = shape_named(name);
    enum option option = OPTION_COUNT;
    bool is_values = text_equal(name, text_of("values"));
    if (!shape && !is_values && !option_find(name, &option, scanner->error))
        return false;
    if (*scanner->at == 'n')
        return scanner_value(scanner, 1, &(struct span){0});
    if (is_values ? values->end != 0 : shape && document->shape)
        return error_invalid(scanner->error,
                             "%s repeats the data; send keys, columns or records, once",
                             quote(name).text);
    if (is_values)
        return scanner_value(scanner, 1, values);
    if (!shape)
        return scan_option(document, option);
    return shape == SHAPE_COLUMNS ? scan_columns(document) : scan_array(document, 1, shape);
}

static bool scan_fields(struct document *document, struct span *values)
{
    struct scanner *scanner = &document->scanner;
    for (bool more = scanner_enter(scanner, '}'); more;) {
        struct span span;
        struct text name;
        if (!read_name(document, &span, &name) || !scan_field(document, name, values) ||
            !scanner_next(scanner, '}', &more))
            return false;
    }
    return document->shape ||
           error_invalid(scanner->error, "there are no keys, columns or records");
}

static bool scan_bare_array(struct document *document)
{
    char lead = peek_item(document->scanner);
    bool records =
        lead == '{' || (lead == ']' && options_count(&document->exchange->options, OPTION_BY));
    return scan_array(document, 0, records ? SHAPE_RECORDS : SHAPE_FLAT);
}

static bool open_document(struct document *document, struct exchange *exchange, struct text body)
{
    *document = (struct document){exchange, .scanner = scanner_open(body, &exchange->job.error)};
    return grow(document, &document->spans, sizeof(struct span),
                1); // gives empty arrays an address
}

bool document_scan(struct document *document, struct exchange *exchange, struct text body)
{
    struct scanner *scanner = &document->scanner;
    if (!open_document(document, exchange, body))
        return false;
    if (*scanner->at != '[' && *scanner->at != '{')
        return scanner_fail(scanner, "expected [ or {, in UTF-8 (other formats need their own "
                                     "Content-Type)");

    struct span values = {0};
    if (!(*scanner->at == '[' ? scan_bare_array(document) : scan_fields(document, &values)))
        return false;
    if (scanner->at != body.bytes + body.length)
        return scanner_fail(scanner, *scanner->at == ',' ? "a comma follows the end of the JSON"
                                                         : "more text follows the end of the JSON");
    return (!values.end || scan_values(document, values)) && provide_spare(document);
}

static bool expect_line_end(const struct scanner *scanner)
{
    if (*scanner->at == '\n' || scanner->at == scanner->body.bytes + scanner->body.length)
        return true;
    if (*scanner->at == ',')
        return scanner_fail(scanner, "a line has one value, and no comma after it");
    return scanner_fail(scanner, scanner->at[-1] == '\r'
                                     ? "lines end in LF or CRLF, not in CR alone"
                                     : "expected the end of the line");
}

// The first line that is not null says whether all are records or keys.
static bool scan_line(struct document *document)
{
    struct scanner *scanner = &document->scanner;
    char lead = *scanner->at;
    enum shape shape = lead == '{' ? SHAPE_RECORDS : SHAPE_FLAT;
    if (lead == '[')
        return scanner_fail(scanner, "a line must be a record or a key, and not an array");
    if (document->spans.count == document->exchange->service->max_keys)
        return codec_check_keys(document->exchange, SIZE_MAX);
    if (lead != 'n' && document->shape && shape != document->shape)
        return scanner_fail(scanner, shape == SHAPE_FLAT
                                         ? "expected a record, as on the lines before"
                                         : "expected a key, as on the lines before");
    document->shape = lead == 'n' ? document->shape : shape;
    struct span span;
    if (!scanner_value(scanner, 0, &span) || !push(document, &document->spans, &span, sizeof span))
        return false;
    return expect_line_end(scanner);
}

// Files that were joined may each begin with a byte order mark. False at the end of the body.
static bool find_line(struct scanner *scanner)
{
    const char *end = scanner->body.bytes + scanner->body.length;
    for (const char *before = NULL; before != scanner->at;) {
        before = scanner->at;
        scanner_move(scanner,
                     *before == '\n'
                         ? before + 1
                         : text_past_mark((struct text){before, (size_t)(end - before)}).bytes);
    }
    return scanner->at != end;
}

bool document_scan_lines(struct document *document, struct exchange *exchange, struct text body)
{
    struct scanner *scanner = &document->scanner;
    if (!open_document(document, exchange, body))
        return false;
    if (text_starts_with(body, "\xff\xfe") || text_starts_with(body, "\xfe\xff"))
        return scanner_fail(scanner, "expected UTF-8, not UTF-16");
    scanner->by_lines = true;
    while (find_line(scanner))
        if (!scan_line(document))
            return false;
    if (!document->shape)
        document->shape = options_count(&exchange->options, OPTION_BY) ? SHAPE_RECORDS : SHAPE_FLAT;
    document->array_count = 1;
    document->segments = (struct segments){1, document->spans.count, NULL};
    return provide_spare(document);
}
