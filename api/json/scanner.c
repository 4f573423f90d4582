#include "api/json/scanner.h"

#include "api/codec/exchange_state.h"
#include "api/text/text.h"

#include <ctype.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum { ESCAPE_LENGTH = sizeof "\\uXXXX" - 1 };

static const char escapes[] = "\"\\/bfnrt", escaped[] = "\"\\/\b\f\n\r\t";

struct scanner scanner_open(struct text body, struct error *error)
{
    struct scanner scanner = {body, .error = error};
    scanner_move(&scanner, text_past_mark(body).bytes);
    return scanner;
}

size_t scanner_line(const struct scanner *scanner, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += scanner->body.bytes[i] == '\n';
    return line;
}

// What the scanner has come to, where that explains a fault.
static const char *finding(const struct scanner *scanner)
{
    const char *at = scanner->at;
    if (at >= scanner->body.bytes + scanner->body.length)
        return ", but the body ends";
    if (scanner->by_lines && *at == '\n')
        return ", but the line ends";
    if (*at == '#' || (*at == '/' && (at[1] == '/' || at[1] == '*')))
        return ", but found a comment, which JSON does not allow";
    return memcmp(at, "```", strlen("```")) == 0 ? ", but found a Markdown fence" : "";
}

bool scanner_fail(const struct scanner *scanner, const char *problem)
{
    if (!scanner->error)
        return false;
    size_t offset = (size_t)(scanner->at - scanner->body.bytes);
    const char *feed = memrchr(scanner->body.bytes, '\n', offset);
    return error_invalid(
        scanner->error, "JSON line %zu, column %zu: %s%s", scanner_line(scanner, offset),
        feed ? (size_t)(scanner->at - feed) : offset + 1, problem, finding(scanner));
}

static const char *fail_at(struct scanner *scanner, const char *at, const char *problem)
{
    scanner->at = at;
    scanner_fail(scanner, problem);
    return NULL;
}

static uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

// Both of these test eight bytes at once. A carry may spoil the marks after the first, which is
// the only one used.
static const char *skip_digits(const char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t values = load_word(at) ^ EACH_BYTE('0');
        uint64_t marks = ((values + EACH_BYTE(0x80 - 10)) | values) & EACH_BYTE(0x80);
        if (marks)
            return at + __builtin_ctzll(marks) / 8;
    }
}

static const char *skip_plain_characters(const char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word = load_word(at);
        uint64_t marks = word | (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                         ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
        if (marks & EACH_BYTE(0x80))
            return at + __builtin_ctzll(marks & EACH_BYTE(0x80)) / 8;
    }
}

// Each skip returns where its value ends, or NULL.
static const char *skip_word(struct scanner *scanner, const char *at)
{
    static const char *const words[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (*at == *words[i] && memcmp(at, words[i], strlen(words[i])) == 0)
            return at + strlen(words[i]);
    return fail_at(scanner, at, *at == '\'' ? "strings take double quotes" : "expected a value");
}

static const char *skip_number(struct scanner *scanner, const char *start)
{
    const char *digits = start + (*start == '-'), *at = skip_digits(digits);
    if (at == digits)
        return skip_word(scanner, start);
    if (*digits == '0' && at > digits + 1)
        return fail_at(scanner, start, "a number may not have a leading zero");
    if (*at == '.')
        at = skip_digits(digits = at + 1);
    if (at > digits && (*at == 'e' || *at == 'E'))
        at = skip_digits(digits = at + 1 + (at[1] == '+' || at[1] == '-'));
    return at > digits ? at : fail_at(scanner, at, "expected a digit");
}

static const char *skip_escape(struct scanner *scanner, const char *at)
{
    scanner->saw_escape = true;
    if (at[1] && strchr(escapes, at[1]))
        return at + 2;
    bool valid = at[1] == 'u';
    for (size_t i = 2; valid && i < ESCAPE_LENGTH; i++)
        valid = isxdigit((uint8_t)at[i]);
    return valid ? at + ESCAPE_LENGTH : fail_at(scanner, at, "not a valid escape");
}

static const char *skip_string(struct scanner *scanner, const char *at)
{
    for (at++; at;) {
        at = skip_plain_characters(at);
        if (*at == '"')
            return at + 1;
        if (*at == '\\') {
            at = skip_escape(scanner, at);
        } else if ((uint8_t)*at < ' ') {
            return fail_at(scanner, at, "expected a closing quote, not a control character");
        } else {
            size_t length = text_character_length((struct text){at, JSON_PADDING});
            at = length ? at + length : fail_at(scanner, at, "not valid UTF-8");
        }
    }
    return NULL;
}

static const char *skip_nest(struct scanner *scanner, unsigned depth)
{
    if (depth == LIMIT_DEPTH) {
        size_t offset = (size_t)(scanner->at - scanner->body.bytes);
        error_set(scanner->error, ERROR_TOO_LARGE,
                  "JSON nests more than %d deep, on line %zu at byte %zu", LIMIT_DEPTH,
                  scanner_line(scanner, offset), offset);
        return NULL;
    }
    char close = *scanner->at == '[' ? ']' : '}';
    struct span span;
    for (bool more = scanner_enter(scanner, close); more;)
        if ((close == '}' && !scanner_name(scanner, &span)) ||
            !scanner_value(scanner, depth + 1, &span) || !scanner_next(scanner, close, &more))
            return NULL;
    const char *end = scanner->at;
    while (end[-1] != close)
        end--;
    return end;
}

bool scanner_value(struct scanner *scanner, unsigned depth, struct span *span)
{
    const char *begin = scanner->at, *body = scanner->body.bytes;
    const char *end = *begin == '"'                    ? skip_string(scanner, begin)
                      : *begin == '[' || *begin == '{' ? skip_nest(scanner, depth)
                                                       : skip_number(scanner, begin);
    if (!end)
        return false;
    *span = (struct span){(uint32_t)(begin - body), (uint32_t)(end - body)};
    scanner_move(scanner, end);
    return true;
}

bool scanner_name(struct scanner *scanner, struct span *name)
{
    if (*scanner->at != '"')
        return scanner_fail(scanner, "expected a name in double quotes");
    if (!scanner_value(scanner, 0, name))
        return false;
    if (*scanner->at != ':')
        return scanner_fail(scanner, "expected :");
    scanner_move(scanner, scanner->at + 1);
    return true;
}

// The code unit of the \u escape at `at`; 0 if there is none.
static uint32_t code_unit(const char *at)
{
    uint32_t unit = 0;
    for (size_t i = 2; at[0] == '\\' && at[1] == 'u' && i < ESCAPE_LENGTH; i++)
        unit = unit * 16 + (uint32_t)(at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    return unit;
}

static char *write_character(char *to, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(leads[tail] | point >> (6 * tail));
    while (tail--)
        *to++ = (char)(0x80 | ((point >> (6 * tail)) & 0x3f));
    return to;
}

bool span_string(const char *body, struct span span, char *spare, struct text *string)
{
    const char *at = body + span.begin + 1, *end = body + span.end - 1;
    *string = (struct text){at, (size_t)(end - at)};
    if (!spare || !memchr(at, '\\', string->length))
        return true;

    bool paired = true;
    char *to = spare + span.begin;
    while (at < end) {
        if (*at != '\\') {
            *to++ = *at++;
        } else if (at[1] != 'u') {
            *to++ = escaped[strchr(escapes, at[1]) - escapes];
            at += 2;
        } else {
            uint32_t point = code_unit(at), low = code_unit(at += ESCAPE_LENGTH);
            if (point >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
                point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
                at += ESCAPE_LENGTH;
            }
            paired &= point >> 11 != 0xd800 >> 11;
            to = write_character(to, point);
        }
    }
    *to = '\0';
    *string = (struct text){spare + span.begin, (size_t)(to - spare) - span.begin};
    return paired;
}
