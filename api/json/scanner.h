// A strict scanner over JSON text that is followed by zeros. It finds values but does not read
// them.
#ifndef API_JSON_SCANNER_H
#define API_JSON_SCANNER_H

#include "core/base/error.h"
#include "core/data/keys.h"

enum { JSON_PADDING = 16 };

// A value's text, by offsets into the body. An empty span is an absent value.
struct span {
    uint32_t begin, end;
};

// Between calls, `at` is never at white space, but for a line feed if it goes by lines.
struct scanner {
    struct text body;
    const char *at;
    struct error *error; // may be NULL where nothing nests
    bool saw_escape;
    bool by_lines; // no value may run past the end of its line
};

// At the body's first value, past any byte order mark.
struct scanner scanner_open(struct text body, struct error *error);

// The line that a byte of the body is on, counted from 1.
size_t scanner_line(const struct scanner *scanner, size_t offset);

// Fails with the line and column that the scanner is at.
bool scanner_fail(const struct scanner *scanner, const char *problem);

// Passes one value, which lies within `depth` others, and checks all of it.
bool scanner_value(struct scanner *scanner, unsigned depth, struct span *span);

// Passes a member's name and its colon.
bool scanner_name(struct scanner *scanner, struct span *name);

static inline void scanner_move(struct scanner *scanner, const char *to)
{
    while (*to == ' ' || (*to == '\n' && !scanner->by_lines) || *to == '\r' || *to == '\t')
        to++;
    scanner->at = to;
}

static inline void scanner_skip_blank_lines(struct scanner *scanner)
{
    while (*scanner->at == '\n')
        scanner_move(scanner, scanner->at + 1);
}

// Walks an array or an object, from its opening bracket:
//     for (bool more = scanner_enter(s, ']'); more;)
//         if (!scanner_value(s, ...) || !scanner_next(s, ']', &more))
//             return false;
static inline bool scanner_enter(struct scanner *scanner, char close)
{
    scanner_move(scanner, scanner->at + 1);
    if (*scanner->at != close)
        return true;
    scanner_move(scanner, scanner->at + 1);
    return false;
}

static inline bool scanner_next(struct scanner *scanner, char close, bool *more)
{
    *more = *scanner->at == ',';
    if (!*more && *scanner->at != close)
        return scanner_fail(scanner, close == ']' ? "expected , or ]" : "expected , or }");
    scanner_move(scanner, scanner->at + 1);
    return !*more || *scanner->at != close ||
           scanner_fail(scanner, "JSON allows no comma after the last item");
}

static inline struct text span_text(const char *body, struct span span)
{
    return (struct text){body + span.begin, span.end - span.begin};
}

// The bytes of a string that has been checked. If it has escapes, they are written to `spare` at
// the string's own offset. False if it holds a lone surrogate, which is encoded all the same.
bool span_string(const char *body, struct span span, char *spare, struct text *string);

#endif
