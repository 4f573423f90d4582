// Quantiles, as numpy.nanquantile has them. NaNs and nulls sort last, and are left out.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/operations/operation.h"
#include "core/table/prepare.h"
#include "core/table/sample_select.h"
#include "core/table/table.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

// Sorted keys: `column` read in `order`, or as it lies; or those of one segment that a sample
// select has kept.
struct reading {
    const struct query *query;
    struct column column;
    struct missing missing;
    struct segments segments;
    const uint32_t *order;
    struct selection selection;
    struct answer *answer;
    atomic_bool inexact; // an integer was picked that float64 does not hold
};

// The bits of the key that has this word in ascending order.
static uint64_t bits_of(const struct dtype_info *type, uint64_t word)
{
    uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    if (type->kind == KIND_FLOAT)
        return word < sign ? sign | (sign - word) : word - sign;
    return type->kind == KIND_SIGNED ? word ^ sign : word;
}

static bool fits_float64(const struct dtype_info *type, uint64_t word)
{
    uint64_t zero = type->kind == KIND_SIGNED ? UINT64_C(1) << (8 * type->size - 1) : 0;
    uint64_t magnitude = word < zero ? zero - word : word - zero;
    return type->kind == KIND_FLOAT || !magnitude ||
           bit_width(magnitude >> __builtin_ctzll(magnitude)) <= DBL_MANT_DIG;
}

static double number_of(const struct column *column, uint64_t word)
{
    const struct dtype_info *type = &dtypes[column->dtype];
    uint64_t sign = UINT64_C(1) << (8 * type->size - 1),
             magnitude = word < sign ? sign - word : word - sign;
    if (type->kind == KIND_UNSIGNED)
        return (double)word;
    double number = (double)magnitude;
    if (type->kind == KIND_FLOAT) {
        uint64_t one = UINT64_C(1) << type->fraction_bits, exponent = magnitude / one,
                 greatest = sign / one - 1;
        int power = (int)max_size(exponent, 1) - (int)(greatest / 2) - (int)type->fraction_bits;
        number = exponent == greatest
                     ? INFINITY
                     : ldexp((double)(magnitude % one + (exponent ? one : 0)), power);
    }
    return word < sign ? -number : number;
}

// False if the key is missing.
static bool word_at(const struct reading *reading, size_t place, uint64_t *word)
{
    struct parts parts;
    const uint32_t *position =
        reading->selection.order
            ? reading->selection.order + selection_find(&reading->selection, place)
        : reading->order ? reading->order + place
                         : NULL;
    column_read(&reading->column, 0, position, place, 1, &parts);
    *word = parts.values[0];
    return !parts_miss(&parts, 0, reading->missing);
}

// NaN if it is missing.
static double number_at(const struct reading *reading, size_t place)
{
    uint64_t word;
    return word_at(reading, place, &word) ? number_of(&reading->column, word) : NAN;
}

static size_t count_present(const struct reading *reading, size_t start, size_t length)
{
    if (reading->selection.order)
        return length - reading->selection.missing;
    if (!length || !isnan(number_at(reading, start + length - 1)))
        return length;
    size_t low = 0, high = length - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (isnan(number_at(reading, start + middle)))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// It starts from the nearer end, as numpy does, but is also right where the difference is not
// finite.
static double interpolate(double low, double high, double share)
{
    double difference = high - low;
    if (low == high)
        return low;
    if (!isfinite(difference))
        return low * (1 - share) + high * share;
    return share < 0.5 ? low + difference * share : high - difference * (1 - share);
}

// Among `count` sorted keys. It is whole if the method picks.
static double place_of(enum method method, size_t count, double fraction)
{
    double exact = fraction * (double)(count - 1), below = floor(exact), above = ceil(exact);
    const double places[] = {[METHOD_LINEAR] = exact,
                             [METHOD_LOWER] = below,
                             [METHOD_HIGHER] = above,
                             [METHOD_NEAREST] = nearbyint(exact),
                             [METHOD_MIDPOINT] = (below + above) / 2};
    return places[method];
}

static void write_missing(struct answer *answer, size_t index)
{
    const struct dtype_info *type = &dtypes[answer->dtype];
    uint64_t sign = UINT64_C(1) << (8 * type->size - 1),
             quiet = UINT64_C(1) << type->fraction_bits >> 1;
    key_store(answer->values, type->size, index, type->kind == KIND_FLOAT ? sign - quiet : 0);
}

static void write_quantile(struct reading *reading, size_t index, size_t start, double place)
{
    struct answer *answer = reading->answer;
    const struct dtype_info *type = &dtypes[reading->column.dtype];
    size_t below = start + (size_t)place;
    uint64_t word;
    word_at(reading, below, &word);
    if (answer->dtype != DTYPE_FLOAT64) {
        key_store(answer->values, type->size, index, bits_of(type, word));
        return;
    }
    if (method_picks(reading->query->method) && !fits_float64(type, word))
        reading->inexact = true;
    double low = number_of(&reading->column, word), share = place - floor(place);
    ((double *)answer->values)[index] =
        share > 0 ? interpolate(low, number_at(reading, below + 1), share) : low;
}

static void write_quantiles(void *context, struct grain grain)
{
    struct reading *reading = context;
    const struct query *query = reading->query;
    for (size_t segment = grain.begin; segment < grain.end; segment++) {
        size_t start = segments_start(&reading->segments, segment),
               length = segments_length(&reading->segments, segment);
        size_t count = count_present(reading, start, length);
        for (size_t i = 0, index = segment * query->quantile_count; i < query->quantile_count;
             i++, index++) {
            if (reading->answer->nulls)
                reading->answer->nulls[index] = !count;
            if (count)
                write_quantile(reading, index, start,
                               place_of(query->method, count, query->quantiles[i]));
            else
                write_missing(reading->answer, index);
        }
        uint32_t first = UINT32_MAX;
        for (size_t i = 0; query->group_count && i < length; i++)
            first = (uint32_t)min_size(first, reading->order[start + i]);
        if (query->group_count)
            reading->answer->indices[segment] = first;
    }
}

static int compare_windows(const void *first, const void *second)
{
    const struct window *a = first, *b = second;
    return (a->from > b->from) - (a->from < b->from);
}

// Leaves the selection no order unless it has every place that is needed.
static bool try_selection(struct reading *reading, struct schedule *schedule,
                          struct account *account)
{
    const struct query *query = reading->query;
    struct selection *selection = &reading->selection;
    struct window windows[SELECTION_MAX_WINDOWS];
    size_t count = query->quantile_count;
    if (count > SELECTION_MAX_WINDOWS)
        return true;
    for (size_t i = 0; i < count; i++)
        windows[i] = (struct window){query->quantiles[i], query->quantiles[i]};
    qsort(windows, count, sizeof *windows, compare_windows);
    if (!sample_select(selection, query, schedule, account, windows, count, true))
        return false;
    size_t present = query->segments.length - selection->missing;
    for (size_t i = 0; selection->order && i < count; i++) {
        double exact = query->quantiles[i] * (double)(max_size(present, 1) - 1);
        if (selection_find(selection, (size_t)exact) == SIZE_MAX ||
            selection_find(selection, (size_t)ceil(exact)) == SIZE_MAX)
            selection->order = NULL;
    }
    return true;
}

static bool sort_plain_keys(struct reading *reading, struct schedule *schedule,
                            struct account *account)
{
    struct column *column = &reading->column;
    struct sort sort = {account,
                        key_code_of(column->dtype, column->order),
                        column->only.values,
                        reading->segments,
                        reading->segments,
                        .wants_keys = true};
    sort.results = account_alloc_as(account, schedule_memory_for_results(schedule, &sort),
                                    sort_output_bytes(&sort));
    column->only.values = sort.results;
    return sort.results && schedule_sort(schedule, &sort);
}

static bool sort_table(struct reading *reading, struct schedule *schedule, struct account *account)
{
    struct query query = *reading->query;
    struct answer sorted;
    query.ties = TIES_MIN;
    if (!table_answer(&query, schedule, account, table_segments, &sorted))
        return false;
    reading->segments = sorted.segments;
    reading->order = sorted.values;
    return true;
}

bool quantile_keys(const struct query *query, struct schedule *schedule, struct account *account,
                   struct answer *answer)
{
    const struct column *key = &query->columns[query->group_count];
    if (!table_prepare(query, schedule, account))
        return false;
    struct reading reading = {query, *key, column_missing(key), query->segments, .answer = answer};
    bool plain = !query->group_count && column_is_plain(key);
    if (!try_selection(&reading, schedule, account) ||
        (!reading.selection.order &&
         !(plain ? sort_plain_keys : sort_table)(&reading, schedule, account)))
        return false;

    size_t segments = reading.segments.count;
    answer->segments = (struct segments){segments, query->quantile_count, NULL};
    if (segments_total(&answer->segments) > SEGMENTS_MAX_KEYS)
        return error_set(account->error, ERROR_TOO_LARGE,
                         "the answer would have over %zu quantiles", SEGMENTS_MAX_KEYS);
    if (!answer_allocate(answer, account, SLAB_PRIVATE) ||
        (answer->dtype != DTYPE_FLOAT64 &&
         !(answer->nulls = account_alloc(account, segments_total(&answer->segments)))) ||
        (query->group_count &&
         !(answer->indices = account_alloc(account, segments * sizeof *answer->indices))))
        return false;
    parallel_for(schedule->scheduler->threads, segments,
                 divide_up(TUNE_CPU_GRAIN / 16, query->quantile_count), write_quantiles, &reading);
    return !reading.inexact || error_set(account->error, ERROR_INEXACT,
                                         "a quantile is an integer that float64 would round; "
                                         "result=key gives it in the key's type");
}
