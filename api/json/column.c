#include "api/json/column.h"

#include "api/codec/codec.h"
#include "api/text/decimal.h"
#include "api/text/text.h"
#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

#include <math.h>
#include <stdio.h>

#define MIN_AMBIGUOUS 0x1p53 // from here up, integers share their doubles

enum fault { FAULT_NONE, FAULT_TYPE, FAULT_RANGE, FAULT_FRACTION, FAULT_SURROGATE };

struct reading {
    const struct document *document;
    const struct span *spans;
    const struct text *name;
    size_t count;
    enum dtype dtype;
    bool inferred;
    void *values;
    uint8_t *validity;
    atomic_size_t first_fault, null_count, ambiguous_count;
};

static struct text token_at(const struct reading *reading, size_t position)
{
    return span_text(reading->document->scanner.body.bytes, reading->spans[position]);
}

static bool is_null(struct text token)
{
    return !token.length || token.bytes[0] == 'n';
}

static enum fault integer_bits(const struct decimal *decimal, const struct dtype_info *type,
                               uint64_t *bits)
{
    uint64_t magnitude, all = UINT64_MAX >> (64 - 8 * type->size);
    if (!decimal_magnitude(decimal, &magnitude))
        return decimal->exponent < 0 ? FAULT_FRACTION : FAULT_RANGE;
    uint64_t most = type->kind == KIND_SIGNED ? all / 2 + decimal->negative
                    : decimal->negative       ? 0
                    : type->kind == KIND_BOOL ? 1
                                              : all;
    *bits = (magnitude ^ -(uint64_t)decimal->negative) + decimal->negative;
    return magnitude <= most ? FAULT_NONE : FAULT_RANGE;
}

static bool is_ambiguous(const struct decimal *decimal, double value)
{
    return decimal->form == DECIMAL_INTEGER && fabs(value) >= MIN_AMBIGUOUS;
}

static enum fault number_bits(const struct reading *reading, struct text token, uint64_t *bits,
                              size_t *ambiguous)
{
    const struct dtype_info *type = &dtypes[reading->dtype];
    struct decimal decimal;
    if (!decimal_read(token, &decimal) || (reading->inferred && type->kind == KIND_BOOL))
        return FAULT_TYPE;
    if (type->kind != KIND_FLOAT)
        return reading->inferred && decimal.form != DECIMAL_INTEGER
                   ? FAULT_FRACTION
                   : integer_bits(&decimal, type, bits);

    uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    double value = decimal_double(&decimal);
    *ambiguous += is_ambiguous(&decimal, value);
    *bits = float_bits(value, reading->dtype);
    bool infinite = (*bits & (sign - 1)) == sign - (UINT64_C(1) << type->fraction_bits);
    return infinite && decimal.form != DECIMAL_INFINITY ? FAULT_RANGE : FAULT_NONE;
}

// A string lies in the body or, if it had escapes, at the same offset in the spare.
static enum fault read_view(const struct reading *reading, size_t position)
{
    const struct document *document = reading->document;
    struct text body = document->scanner.body, string;
    if (!span_string(body.bytes, reading->spans[position], document->spare, &string))
        return FAULT_SURROGATE;
    bool spared = (uintptr_t)string.bytes - (uintptr_t)body.bytes >= body.length;
    struct view *view = (struct view *)reading->values + position;
    *view = (struct view){(uint32_t)string.length, 0, spared,
                          (uint32_t)(string.bytes - (spared ? document->spare : body.bytes))};
    if (string.length <= VIEW_INLINE_BYTES)
        memcpy((char *)view + sizeof view->length, string.bytes, string.length);
    return FAULT_NONE;
}

static enum fault read_key(const struct reading *reading, size_t position, size_t *ambiguous)
{
    const struct document *document = reading->document;
    struct text token = token_at(reading, position);
    char lead = token.bytes[0];
    if (reading->dtype == DTYPE_STRING)
        return lead == '"' ? read_view(reading, position) : FAULT_TYPE;

    uint64_t bits = lead == 't';
    enum fault fault = FAULT_NONE;
    if (lead == '"' && !reading->inferred)
        token = text_trim(document_string(document, reading->spans[position]));
    if (reading->dtype != DTYPE_BOOL || (lead != 't' && lead != 'f'))
        fault = number_bits(reading, token, &bits, ambiguous);
    key_store(reading->values, dtypes[reading->dtype].size, position, bits);
    return fault;
}

_Static_assert(TUNE_CPU_GRAIN / 2 % 8 == 0, "no two grains may write one byte of the validity");

static void read_keys(void *context, struct grain grain)
{
    struct reading *reading = context;
    unsigned size = dtypes[reading->dtype].size;
    size_t nulls = 0, ambiguous = 0;
    if (reading->first_fault < grain.begin)
        return;
    for (size_t position = grain.begin; position < grain.end; position++) {
        bool null = is_null(token_at(reading, position));
        uint8_t earlier = position % 8 ? reading->validity[position / 8] : 0;
        reading->validity[position / 8] = (uint8_t)(earlier | !null << position % 8);
        nulls += null;
        if (null) {
            memset((char *)reading->values + position * size, 0, size);
        } else if (read_key(reading, position, &ambiguous)) {
            atomic_lower(&reading->first_fault, position);
            return;
        }
    }
    reading->null_count += nulls;
    reading->ambiguous_count += ambiguous;
}

struct mention {
    char text[160];
};

static struct mention mention_of(const struct reading *reading, size_t position)
{
    const struct document *document = reading->document;
    struct quoted name = quote(reading->name ? *reading->name : text_of(""));
    struct mention mention;
    size_t row = segments_holding(&document->segments, position);
    if (document->scanner.by_lines)
        snprintf(mention.text, sizeof mention.text, "%s on line %zu",
                 reading->name ? name.text : "the key", document_line(document, position));
    else if (reading->name)
        snprintf(mention.text, sizeof mention.text, "%s at position %zu", name.text, position);
    else if (document->shape == SHAPE_ROWS)
        snprintf(mention.text, sizeof mention.text, "the key at position %zu of row %zu",
                 position - segments_start(&document->segments, row), row);
    else
        snprintf(mention.text, sizeof mention.text, "the key at position %zu", position);
    return mention;
}

static const char *kind_of(char lead)
{
    return lead == '"'                  ? "a string"
           : lead == '['                ? "an array"
           : lead == '{'                ? "an object"
           : lead == 't' || lead == 'f' ? "true or false"
                                        : "a number";
}

static bool explain(const struct reading *reading, enum fault fault, size_t model)
{
    struct error *error = reading->document->scanner.error;
    struct mention mention = mention_of(reading, reading->first_fault);
    const char *type = dtypes[reading->dtype].name;
    char lead = token_at(reading, reading->first_fault).bytes[0];
    if (fault == FAULT_SURROGATE)
        return error_invalid(error, "%s has a lone surrogate, which is no character", mention.text);
    if (fault == FAULT_RANGE)
        return error_invalid(error, "%s is beyond what %s can hold", mention.text, type);
    if (fault == FAULT_FRACTION)
        return error_invalid(error, "%s is not whole, as %s must be", mention.text, type);
    if (lead == '[' || lead == '{' || !reading->inferred)
        return error_invalid(error, "%s is %s, which cannot be read as %s", mention.text,
                             kind_of(lead), reading->inferred ? "a key" : type);
    return error_invalid(error, "%s is %s, but %s is %s; keys must be of one type", mention.text,
                         kind_of(lead), mention_of(reading, model).text,
                         kind_of(token_at(reading, model).bytes[0]));
}

// Large integers among floats are read as doubles, which is right only if they stay distinct. JSON
// has one way to write an integer, so a hash table of the doubles leads to texts to compare.
static bool check_ambiguous(const struct reading *reading)
{
    struct account *account = &reading->document->exchange->job.account;
    const double *doubles = reading->values;
    size_t mask = ((size_t)2 << bit_width(reading->ambiguous_count)) - 1;
    uint64_t salt = thread_random();
    uint32_t *firsts = account_alloc(account, (mask + 1) * sizeof *firsts);
    if (!firsts)
        return false;
    memset(firsts, 0xff, (mask + 1) * sizeof *firsts);
    for (size_t at = 0; at < reading->count; at++) {
        struct decimal decimal;
        if (fabs(doubles[at]) < MIN_AMBIGUOUS || !decimal_read(token_at(reading, at), &decimal) ||
            !is_ambiguous(&decimal, doubles[at]))
            continue;
        size_t slot = mix_bits(float_bits(doubles[at], DTYPE_FLOAT64) + salt) & mask;
        while (firsts[slot] != UINT32_MAX && doubles[firsts[slot]] != doubles[at])
            slot = (slot + 1) & mask;
        if (firsts[slot] == UINT32_MAX)
            firsts[slot] = (uint32_t)at;
        else if (!text_equal(token_at(reading, firsts[slot]), token_at(reading, at)))
            return error_invalid(account->error,
                                 "%s and %s are different integers that would tie as float64, "
                                 "the only type that holds all the keys; give a dtype",
                                 mention_of(reading, firsts[slot]).text,
                                 mention_of(reading, at).text);
    }
    account_free(account, firsts);
    return true;
}

// Returns the first fault.
static enum fault read_all(struct reading *reading)
{
    reading->first_fault = SIZE_MAX;
    reading->null_count = reading->ambiguous_count = 0;
    parallel_for(codec_threads(reading->document->exchange), reading->count, TUNE_CPU_GRAIN / 2,
                 read_keys, reading);
    return reading->first_fault == SIZE_MAX ? FAULT_NONE
                                            : read_key(reading, reading->first_fault, &(size_t){0});
}

static bool describe_strings(const struct document *document, struct column *column)
{
    struct text body = document->scanner.body;
    struct text *data = account_alloc(&document->exchange->job.account, 2 * sizeof *data);
    if (!data)
        return false;
    data[0] = body;
    data[1] = (struct text){document->spare, body.length};
    column->layout = LAYOUT_VIEWS;
    column->width = sizeof(struct view);
    column->only.data = data;
    column->only.data_count = document->spare ? 2 : 1;
    column->string_bytes = body.length;
    return true;
}

static enum dtype hoped_dtype(char lead)
{
    return lead == '"' ? DTYPE_STRING : lead == 't' || lead == 'f' ? DTYPE_BOOL : DTYPE_INT64;
}

bool column_parse(const struct document *document, const struct span *spans,
                  const struct text *name, struct column *column)
{
    struct account *account = &document->exchange->job.account;
    struct reading reading = {document,      spans,
                              name,          segments_total(&document->segments),
                              column->dtype, .inferred = column->dtype == NO_DTYPE};
    size_t model = 0;
    while (model < reading.count && is_null(token_at(&reading, model)))
        model++;
    if (reading.inferred)
        reading.dtype =
            model < reading.count ? hoped_dtype(token_at(&reading, model).bytes[0]) : DTYPE_BOOL;
    if (!(reading.values = account_alloc(account, reading.count * dtypes[reading.dtype].size)) ||
        !(reading.validity = account_alloc(account, divide_up(reading.count, 8))))
        return false;

    // Inference is hopeful: a reading stops at the first number that its type cannot hold.
    enum fault fault = read_all(&reading);
    while (reading.inferred && reading.dtype != DTYPE_FLOAT64 &&
           (fault == FAULT_RANGE || fault == FAULT_FRACTION)) {
        reading.dtype =
            reading.dtype == DTYPE_INT64 && fault == FAULT_RANGE ? DTYPE_UINT64 : DTYPE_FLOAT64;
        fault = read_all(&reading);
    }
    if (fault)
        return explain(&reading, fault, model);
    column->dtype = reading.dtype;
    column->only.values = reading.values;
    if (reading.inferred && reading.count && reading.null_count == reading.count)
        column->layout = LAYOUT_NULL; // its type is unknown
    if (reading.null_count)
        column->only.validity = (const char *)reading.validity;
    else
        account_free(account, reading.validity);
    if (reading.dtype == DTYPE_STRING)
        return describe_strings(document, column);
    return !reading.inferred || reading.ambiguous_count < 2 || check_ambiguous(&reading);
}
