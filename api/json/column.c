#include "api/json/column.h"

#include "api/codec.h"
#include "api/decimal.h"
#include "api/text.h"
#include "core/tuning.h"

#include <stdio.h>

#define LEAST_AMBIGUOUS (UINT64_C(1) << 53) // from here up, integers share their doubles

enum fault { FAULT_NONE, FAULT_TYPE, FAULT_RANGE, FAULT_FRACTION, FAULT_SURROGATE };

struct reading {
    const struct document *document;
    const struct span *spans;
    const struct text *name;
    size_t count;
    enum dtype dtype;
    bool inferred;
    void *values;
    uint8_t *nulls;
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

static bool is_ambiguous(const struct decimal *decimal, uint64_t *magnitude)
{
    return decimal->form == DECIMAL_INTEGER && decimal_magnitude(decimal, magnitude) &&
           *magnitude >= LEAST_AMBIGUOUS;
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

    uint64_t magnitude, sign = UINT64_C(1) << (8 * type->size - 1);
    *ambiguous += is_ambiguous(&decimal, &magnitude);
    *bits = float_bits(decimal_double(&decimal), reading->dtype);
    bool infinite = (*bits & (sign - 1)) == sign - (UINT64_C(1) << type->fraction_bits);
    return infinite && decimal.form != DECIMAL_INFINITY ? FAULT_RANGE : FAULT_NONE;
}

static enum fault read_key(const struct reading *reading, size_t position, size_t *ambiguous)
{
    const struct document *document = reading->document;
    const char *body = document->scanner.body.bytes;
    struct text token = token_at(reading, position);
    char lead = token.bytes[0];
    if (reading->dtype == DTYPE_STRING) {
        struct text *string = (struct text *)reading->values + position;
        if (lead != '"')
            return FAULT_TYPE;
        return span_string(body, reading->spans[position], document->spare, string)
                   ? FAULT_NONE
                   : FAULT_SURROGATE;
    }

    uint64_t bits = lead == 't';
    enum fault fault = FAULT_NONE;
    if (lead == '"' && !reading->inferred)
        token = text_trim(document_string(document, reading->spans[position]));
    if (reading->dtype != DTYPE_BOOL || (lead != 't' && lead != 'f'))
        fault = number_bits(reading, token, &bits, ambiguous);
    key_store(reading->values, dtypes[reading->dtype].size, position, bits);
    return fault;
}

static void read_keys(void *context, struct grain grain)
{
    struct reading *reading = context;
    unsigned size = dtypes[reading->dtype].size;
    size_t nulls = 0, ambiguous = 0;
    if (reading->first_fault < grain.begin)
        return;
    for (size_t position = grain.begin; position < grain.end; position++) {
        bool null = is_null(token_at(reading, position));
        reading->nulls[position] = null;
        nulls += null;
        if (null) {
            memset((char *)reading->values + position * size, 0, size);
        } else if (read_key(reading, position, &ambiguous)) {
            note_failure(&reading->first_fault, position);
            return;
        }
    }
    reading->null_count += nulls;
    reading->ambiguous_count += ambiguous;
}

struct place {
    char text[160];
};

static struct place place_of(const struct reading *reading, size_t position)
{
    const struct document *document = reading->document;
    struct place place;
    size_t row = rows_holding(&document->rows, position);
    if (reading->name)
        snprintf(place.text, sizeof place.text, "%s at position %zu", quote(*reading->name).text,
                 position);
    else if (document->shape == SHAPE_ROWS)
        snprintf(place.text, sizeof place.text, "the key at position %zu of row %zu",
                 position - rows_start(&document->rows, row), row);
    else
        snprintf(place.text, sizeof place.text, "the key at position %zu", position);
    return place;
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
    struct place place = place_of(reading, reading->first_fault);
    const char *type = dtypes[reading->dtype].name;
    char lead = token_at(reading, reading->first_fault).bytes[0];
    if (fault == FAULT_SURROGATE)
        return error_invalid(error, "%s has a lone surrogate, which is no character", place.text);
    if (fault == FAULT_RANGE)
        return error_invalid(error, "%s is beyond what %s can hold", place.text, type);
    if (fault == FAULT_FRACTION)
        return error_invalid(error, "%s is not whole, as %s must be", place.text, type);
    if (lead == '[' || lead == '{' || !reading->inferred)
        return error_invalid(error, "%s is %s, which cannot be read as %s", place.text,
                             kind_of(lead), reading->inferred ? "a key" : type);
    return error_invalid(error, "%s is %s, but %s is %s; keys must be of one type", place.text,
                         kind_of(lead), place_of(reading, model).text,
                         kind_of(token_at(reading, model).bytes[0]));
}

static void read_ambiguous(void *context, struct grain grain)
{
    const struct reading *reading = context;
    for (size_t position = grain.begin; position < grain.end; position++) {
        struct decimal decimal;
        uint64_t magnitude;
        bool ambiguous = decimal_read(token_at(reading, position), &decimal) &&
                         is_ambiguous(&decimal, &magnitude);
        ((uint64_t *)reading->values)[position] = ambiguous ? magnitude : 0;
    }
}

// Large integers among floats are read as doubles, which is right only if they stay distinct.
static bool check_ambiguous(struct reading *reading)
{
    struct exchange *exchange = reading->document->exchange;
    struct account *account = &exchange->job.account;
    const double *doubles = reading->values;
    uint64_t *magnitudes = account_alloc(account, reading->count * sizeof *magnitudes);
    uint32_t *order = magnitudes ? account_alloc(account, reading->count * sizeof *order) : NULL;
    if (!order)
        return false;
    workers_for(codec_workers(exchange), reading->count, TUNE_CPU_GRAIN, read_ambiguous,
                &(struct reading){reading->document, reading->spans, .values = magnitudes});
    struct rows all = {1, reading->count, NULL};
    struct sort sort = {
        account, key_code_of(DTYPE_UINT64, (struct order){0}), magnitudes, all, all, false, order};
    if (!cpu_sort(&exchange->service->scheduler->cpu, &sort))
        return false;

    size_t last_of_sign[2] = {SIZE_MAX, SIZE_MAX};
    for (size_t i = reading->count - reading->ambiguous_count; i < reading->count; i++) {
        size_t at = order[i], *last = &last_of_sign[doubles[at] < 0];
        if (*last != SIZE_MAX && doubles[*last] == doubles[at] &&
            magnitudes[*last] != magnitudes[at])
            return error_invalid(account->error,
                                 "%s and %s are different integers that would tie as float64, "
                                 "which the other keys call for; give a dtype",
                                 place_of(reading, *last).text, place_of(reading, at).text);
        *last = at;
    }
    account_free(account, magnitudes);
    account_free(account, order);
    return true;
}

// Returns the first fault.
static enum fault read_all(struct reading *reading)
{
    reading->first_fault = SIZE_MAX;
    reading->null_count = reading->ambiguous_count = 0;
    workers_for(codec_workers(reading->document->exchange), reading->count, TUNE_CPU_GRAIN / 2,
                read_keys, reading);
    return reading->first_fault == SIZE_MAX ? FAULT_NONE
                                            : read_key(reading, reading->first_fault, &(size_t){0});
}

bool column_read(const struct document *document, const struct span *spans, const struct text *name,
                 struct column *column)
{
    struct account *account = &document->exchange->job.account;
    struct reading reading = {document,      spans,
                              name,          rows_total(&document->rows),
                              column->dtype, .inferred = column->dtype == NO_DTYPE};
    size_t model = 0;
    while (model < reading.count && is_null(token_at(&reading, model)))
        model++;
    if (reading.inferred) {
        int lead = model < reading.count ? token_at(&reading, model).bytes[0] : 't';
        reading.dtype = lead == '"'                  ? DTYPE_STRING
                        : lead == 't' || lead == 'f' ? DTYPE_BOOL
                                                     : DTYPE_INT64;
    }
    if (!(reading.values = account_alloc(account, reading.count * dtypes[reading.dtype].size)) ||
        !(reading.nulls = account_alloc(account, reading.count)))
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
    if (!reading.null_count)
        account_free(account, reading.nulls);
    *column = (struct column){reading.dtype, column->order, reading.values,
                              reading.null_count ? reading.nulls : NULL};
    return !reading.inferred || reading.ambiguous_count < 2 || check_ambiguous(&reading);
}
