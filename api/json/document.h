// A JSON request, scanned: where each of its keys, values, cells or records lies in the text.
#ifndef API_JSON_DOCUMENT_H
#define API_JSON_DOCUMENT_H

#include "api/codec/exchange_state.h"
#include "api/json/scanner.h"

enum shape { SHAPE_NONE, SHAPE_FLAT, SHAPE_ROWS, SHAPE_COLUMNS, SHAPE_RECORDS };

struct list {
    void *items;
    size_t count, capacity;
};

struct document {
    struct exchange *exchange;
    struct scanner scanner;
    char *spare; // as large as the body, for span_string; NULL if no string has an escape
    enum shape shape;
    struct segments segments;

    // The data is one or more arrays, each in the shape of `rows`: keys and perhaps values, or
    // columns, or records.
    size_t array_count;
    struct list spans;     // struct span: the arrays, one after another
    struct list names;     // struct span: of the columns
    struct list offsets;   // uint32_t: of nested rows
    struct list null_rows; // bool
};

// Checks the whole body, and adds its options to the exchange's.
bool document_scan(struct document *document, struct exchange *exchange, struct text body);

// For JSON Lines, which make one array of keys or of records.
bool document_scan_lines(struct document *document, struct exchange *exchange, struct text body);

static inline const struct span *document_array(const struct document *document, size_t array)
{
    return (const struct span *)document->spans.items + array * segments_total(&document->segments);
}

// The line that a key or a record begins on. It takes a pass over the text, so it is for errors.
static inline size_t document_line(const struct document *document, size_t position)
{
    return scanner_line(&document->scanner, document_array(document, 0)[position].begin);
}

static inline struct text document_string(const struct document *document, struct span span)
{
    struct text string;
    span_string(document->scanner.body.bytes, span, document->spare, &string);
    return string;
}

#endif
