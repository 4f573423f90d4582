#include "api/mislabel.h"

#include "api/codec/codec.h"
#include "api/json/scanner.h"
#include "api/text/text.h"
#include "core/base/numbers.h"

#include <ctype.h>
#include <stdio.h>

enum { HEAD_BYTES = 4 * KIB };

static bool refuse_csv(struct error *error, enum error_code code, const char *subject)
{
    return error_set(error, code,
                     "%s CSV, which is not read; convert it to JSON Lines (%s) or Arrow (%s)",
                     subject, lines_codec.content_type, arrow_codec.content_type);
}

static bool refuse_parquet(struct error *error, enum error_code code, const char *subject)
{
    return error_set(error, code, "%s Parquet, which is not read; convert it to Arrow (%s)",
                     subject, arrow_codec.content_type);
}

static bool redirect(struct error *error, const char *format, const char *advice, const char *label)
{
    return error_set(error, ERROR_MISLABELLED, "the body looks like %s; send %s %s", format, advice,
                     label);
}

static bool is_parquet(struct text body)
{
    static const char magic[] = "PAR1";
    size_t length = strlen(magic);
    return body.length > 2 * length && text_starts_with(body, magic) &&
           memcmp(body.bytes + body.length - length, magic, length) == 0;
}

static bool is_text(struct text head)
{
    for (size_t i = 0; i < head.length; i++)
        if ((uint8_t)head.bytes[i] < ' ' && !isspace((uint8_t)head.bytes[i]))
            return false;
    return true;
}

// Passes one row, and counts its delimiters that lie outside quotes and have a field after them.
static size_t count_delimiters(const char **at, char delimiter)
{
    size_t count = 0;
    for (bool quoted = false; **at && (quoted || **at != '\n'); ++*at) {
        quoted ^= **at == '"';
        count += !quoted && **at == delimiter && !strchr("\r\n", (*at)[1]);
    }
    *at += **at == '\n';
    return count;
}

static bool is_csv(const char *text)
{
    for (const char *delimiter = ",;\t"; *delimiter; delimiter++) {
        const char *at = text;
        size_t first = count_delimiters(&at, *delimiter);
        if (first && count_delimiters(&at, *delimiter))
            return true;
    }
    return false;
}

// Whether a record or a key fills the first line, and a value of its kind begins the next.
static bool is_json_lines(struct scanner scanner)
{
    char lead = *scanner.at;
    struct span span;
    scanner.by_lines = true;
    if (lead == '[' || !scanner_value(&scanner, 0, &span) || *scanner.at != '\n')
        return false;
    scanner_skip_blank_lines(&scanner);
    return lead == '{' ? *scanner.at == '{' : scanner_value(&scanner, 0, &span);
}

// Whether it is one value, and not one that JSON Lines could have on a line.
static bool is_json_document(struct scanner scanner)
{
    struct span span;
    char lead = *scanner.at;
    return scanner_value(&scanner, 0, &span) && !*scanner.at &&
           (lead == '[' || memchr(scanner.body.bytes + span.begin, '\n', span.end - span.begin));
}

// Whether it is an array or an object, as far as the text goes.
static bool begins_as_json(struct scanner scanner)
{
    return (*scanner.at == '[' || *scanner.at == '{') &&
           (scanner_value(&scanner, 0, &(struct span){0}) ||
            scanner.at == scanner.body.bytes + HEAD_BYTES);
}

// The text is private, and has the scanner's padding.
static bool explain_text(struct exchange *exchange, struct text text)
{
    const struct codec *codec = exchange->codec;
    struct error *error = &exchange->job.error, ignored = {0};
    struct scanner scanner = scanner_open(text, &ignored);
    bool bracketed = *scanner.at == '[' || *scanner.at == '{';
    if (codec != &lines_codec && is_json_lines(scanner))
        return redirect(error, "JSON Lines", "it as", lines_codec.content_type);
    if (codec == &lines_codec ? is_json_document(scanner)
                              : codec != &json_codec && begins_as_json(scanner))
        return redirect(error, "one JSON document", "it as", json_codec.content_type);
    if (!bracketed && is_csv(scanner.at))
        return refuse_csv(error, ERROR_MISLABELLED, "the body looks like");
    return false;
}

bool mislabel_explain_body(struct exchange *exchange)
{
    const struct codec *codec = exchange->codec;
    struct error *error = &exchange->job.error;
    struct text body = exchange->text;
    if (!error_is_callers(error))
        return false;

    char copy[HEAD_BYTES + JSON_PADDING] = {0}; // as the body may be exposed
    struct text head = {copy, min_size(body.length, HEAD_BYTES)};
    memcpy(copy, body.bytes, head.length);
    bool as_json = codec == &json_codec || codec == &lines_codec;
    if (is_parquet(body))
        return refuse_parquet(error, ERROR_MISLABELLED, "the body looks like");
    if (as_json && text_starts_with(head, "\x1f\x8b"))
        return redirect(error, "gzip", "it with", "Content-Encoding: gzip");
    if (as_json && text_starts_with(head, "\x93NUMPY"))
        return redirect(error, "a .npy file", "it as", npy_codec.content_type);
    if (as_json && arrow_is_recognized(body))
        return text_starts_with(head, "ARROW1")
                   ? redirect(error, "an Arrow file", "it as", arrow_file_codec.content_type)
                   : redirect(error, "Arrow", "an IPC stream as", arrow_codec.content_type);
    return is_text(head) && explain_text(exchange, as_json ? body : head);
}

bool mislabel_check_type(struct exchange *exchange, struct text type)
{
    struct error *error = &exchange->job.error;
    char subject[sizeof(struct quoted) + sizeof "Content-Type  is"];
    snprintf(subject, sizeof subject, "Content-Type %s is", quote(type).text);
    if (strcasestr(subject, "csv") || strcasestr(subject, "tab-separated"))
        return refuse_csv(error, ERROR_UNSUPPORTED, subject);
    return !strcasestr(subject, "parquet") || refuse_parquet(error, ERROR_UNSUPPORTED, subject);
}
