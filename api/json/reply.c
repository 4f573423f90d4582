// Each array of the reply is cut into sections by units, a unit being an
// item or the opening of a row, and the sections are first measured and then written, in parallel.
#include "api/json/reply.h"

#include "api/codec/codec.h"
#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SECTION_UNITS = TUNE_CPU_GRAIN / 2 };

struct reply {
    const struct document *document;
    const struct job *job;
    struct answer_column columns[ANSWER_MAX_COLUMNS];
    size_t arrays, sections_each;
    size_t *starts; // of the sections in the text; at first, their sizes
    char *text;
};

// Its items are the document's text, if `values` index that.
struct array {
    const char *name; // NULL if they do
    const void *values;
    enum dtype dtype;
    struct segments segments;
    bool nested;
    bool are_keys; // of integers, rather than counts, indices or ranks
};

// Counts the bytes that it is given, and writes them if it has somewhere to.
struct pen {
    char *to;
    size_t size;
};

SPECIALIZED void put(struct pen *pen, struct text text)
{
    if (pen->to)
        memcpy(pen->to + pen->size, text.bytes, text.length);
    pen->size += text.length;
}

SPECIALIZED void put_number(struct pen *pen, uint32_t number)
{
    static const uint32_t powers[] = {0,      10,      100,      1000,      10000,
                                      100000, 1000000, 10000000, 100000000, 1000000000};
    unsigned digits = bit_width(number) * 1233 / 4096; // log10(2), from below
    digits += number >= powers[digits];
    pen->size += digits;
    for (unsigned i = 1; pen->to && i <= digits; i++, number /= 10)
        pen->to[pen->size - i] = (char)('0' + number % 10);
}

static struct array array_of(const struct reply *reply, size_t number)
{
    const struct answer *answer = &reply->job->answer;
    bool moves_text = reply->document->exchange->operation->returns_keys;
    const struct answer_column *column = &reply->columns[moves_text ? 0 : number];
    return (struct array){moves_text ? NULL : column->name,
                          column->values,
                          column->dtype,
                          column->segments,
                          reply->document->shape == SHAPE_ROWS ||
                              (column->is_values && answer->indexing == INDEXES_EACH_SEGMENT),
                          column->is_values && answer->like_keys};
}

static size_t units_of(const struct segments *rows)
{
    return segments_total(rows) + rows->count;
}

// With the fewest digits, from 15, that read back as the same number.
static void put_real(struct pen *pen, double number)
{
    char text[32];
    snprintf(text, sizeof text, "%s1e999", number < 0 ? "-" : ""); // JSON has no Infinity
    for (int digits = 15; isfinite(number) && strtod(text, NULL) != number; digits++)
        snprintf(text, sizeof text, "%.*g", digits, number);
    put(pen, text_of(text));
}

static struct pen with_float(struct pen pen, const struct answer *answer, double number)
{
    if (isnan(number)) {
        put(&pen, text_of("null"));
    } else if (answer->like_keys || answer->scaled) {
        put_real(&pen, number);
    } else {
        put_number(&pen, (uint32_t)number);
        put(&pen, text_of(answer->whole ? "" : number == (uint32_t)number ? ".0" : ".5"));
    }
    return pen;
}

static struct pen with_integer_key(struct pen pen, const struct answer *answer, size_t item)
{
    const struct dtype_info *type = &dtypes[answer->dtype];
    unsigned spare = 64 - 8 * type->size;
    uint64_t bits = key_load(answer->values, type->size, item);
    char text[24] = "null";
    if (!answer->nulls[item] && type->kind == KIND_SIGNED)
        snprintf(text, sizeof text, "%" PRId64, (int64_t)(bits << spare) >> spare);
    else if (!answer->nulls[item])
        snprintf(text, sizeof text, "%" PRIu64, bits);
    put(&pen, text_of(text));
    return pen;
}

SPECIALIZED void put_item(struct pen *pen, const struct reply *reply, const struct array *array,
                          const struct span *row, size_t item)
{
    const uint32_t *numbers = array->values;
    if (row)
        put(pen, span_text(reply->document->scanner.body.bytes, row[numbers[item]]));
    else if (array->dtype == DTYPE_FLOAT64)
        *pen = with_float(*pen, &reply->job->answer, ((const double *)array->values)[item]);
    else if (array->are_keys)
        *pen = with_integer_key(*pen, &reply->job->answer, item);
    else if (numbers[item] == NO_ROW)
        put(pen, text_of("null"));
    else
        put_number(pen, numbers[item]);
}

static void put_heading(struct pen *pen, const struct document *document, size_t array,
                        const struct array *own)
{
    if (own->name) {
        put(pen, text_of(array ? ",\"" : "{\""));
        put(pen, text_of(own->name));
        put(pen, text_of("\":"));
    } else if (document->shape == SHAPE_COLUMNS) {
        const struct span *names = document->names.items;
        put(pen, text_of(array ? "," : "{\"columns\":{"));
        put(pen, span_text(document->scanner.body.bytes, names[array]));
        put(pen, text_of(":"));
    } else if (document->shape == SHAPE_RECORDS) {
        put(pen, text_of("{\"records\":"));
    } else {
        put(pen, text_of(array ? ",\"values\":" : "{\"keys\":"));
    }
    put(pen, text_of(own->nested ? "[" : ""));
}

static void put_ending(struct pen *pen, const struct document *document, const struct array *own,
                       bool last)
{
    bool columns = document->shape == SHAPE_COLUMNS && document->exchange->operation->returns_keys;
    put(pen, text_of(own->nested ? "]" : ""));
    put(pen, text_of(!last ? "" : columns ? "}}\n" : "}\n"));
}

static size_t row_of_unit(const struct segments *rows, size_t unit)
{
    size_t low = 0, high = rows->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(segments_start(rows, middle) + middle <= unit ? &low : &high) = middle;
    }
    return low;
}

SPECIALIZED void put_units(struct pen *pen, const struct reply *reply, size_t array,
                           const struct array *own, size_t unit, size_t end)
{
    const struct document *document = reply->document;
    const struct segments *kept = &own->segments;
    const bool *null_rows = document->null_rows.items;
    bool moves_text = !own->name;
    for (size_t row = row_of_unit(kept, unit); unit < end; row++) {
        size_t first = segments_start(kept, row), last = segments_start(kept, row + 1);
        if (unit == first + row) {
            put(pen, text_of(row ? "," : ""));
            put(pen, text_of(first < last ? "[" : null_rows && null_rows[row] ? "null" : "[]"));
            unit++;
        }
        const struct span *spans =
            moves_text && first < last
                ? document_array(document, array) + segments_start(&document->segments, row)
                : NULL;
        for (size_t item = unit - row - 1; item < last && unit < end; item++, unit++) {
            put_item(pen, reply, own, spans, item);
            put(pen, (struct text){item + 1 < last ? "," : "]", 1});
        }
    }
}

SPECIALIZED size_t put_section(const struct reply *reply, size_t section, char *to)
{
    size_t array = section / reply->sections_each,
           begin = section % reply->sections_each * SECTION_UNITS;
    const struct array own = array_of(reply, array);
    size_t units = units_of(&own.segments), end = min_size(begin + SECTION_UNITS, units);
    struct pen edge = {to, 0};
    if (begin == 0)
        put_heading(&edge, reply->document, array, &own);
    struct pen pen = {to, edge.size}; // never escapes, so it stays in registers
    put_units(&pen, reply, array, &own, begin, end);
    edge.size = pen.size;
    if (section % reply->sections_each + 1 == reply->sections_each)
        put_ending(&edge, reply->document, &own, array + 1 == reply->arrays);
    return edge.size;
}

static void measure_sections(void *context, struct grain grain)
{
    const struct reply *reply = context;
    for (size_t section = grain.begin; section < grain.end; section++)
        reply->starts[section] = put_section(reply, section, NULL);
}

static void write_sections(void *context, struct grain grain)
{
    const struct reply *reply = context;
    for (size_t section = grain.begin; section < grain.end; section++)
        put_section(reply, section, reply->text + reply->starts[section]);
}

bool reply_write(const struct document *document)
{
    struct exchange *exchange = document->exchange;
    struct job *job = &exchange->job;
    struct reply reply = {document, .job = job};
    size_t columns = answer_columns(&job->answer, reply.columns);
    size_t units = max_size(units_of(&reply.columns[columns - 1].segments), 1); // none has more
    reply.sections_each = divide_up(units, SECTION_UNITS);
    reply.arrays = exchange->operation->returns_keys ? document->array_count : columns;
    size_t sections = reply.arrays * reply.sections_each, size = 0;
    size_t step = divide_up(SECTION_UNITS, units);
    if (!(reply.starts = account_alloc(&job->account, sections * sizeof *reply.starts)))
        return false;

    parallel_for(codec_threads(exchange), sections, step, measure_sections, &reply);
    for (size_t section = 0; section < sections; section++) {
        size_t start = size;
        size += reply.starts[section];
        reply.starts[section] = start;
    }
    if (!(reply.text = account_alloc(&job->account, size)))
        return false;
    parallel_for(codec_threads(exchange), sections, step, write_sections, &reply);
    codec_reply(exchange, reply.text, size);
    return true;
}
