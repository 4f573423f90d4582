// Quantiles, as numpy.nanquantile has them. NaNs and nulls sort last, and are left out.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/operations/interpolate.h"
#include "core/operations/operation.h"
#include "core/shortcuts/groups.h"
#include "core/shortcuts/sample_select.h"
#include "core/shortcuts/shortcuts.h"
#include "core/table/prepare.h"

#include <math.h>
#include <stdlib.h>

// Sorted keys: `column` read in `order`, or as it lies; or those of one segment that a sample
// select has kept. The column is the key, or has the key's first parts.
struct reading {
    const struct query *query;
    const struct column *key;
    struct column column;
    struct missing missing;
    struct segments segments;
    const uint32_t *order;
    struct selection selection;
    struct answer *answer;
    atomic_bool inexact; // an integer was picked that float64 does not hold
};

// False if the key is missing.
static bool read_part(const struct reading *reading, size_t place, unsigned part, uint64_t *word)
{
    struct parts parts;
    const uint32_t *position =
        reading->selection.order
            ? reading->selection.order + selection_find(&reading->selection, place)
        : reading->order ? reading->order + place
                         : NULL;
    column_read(&reading->column, part, position, place, 1, &parts);
    *word = parts.values[0];
    return !parts_miss(&parts, 0, reading->missing);
}

static bool is_present(const struct reading *reading, size_t place)
{
    return read_part(reading, place, 0, &(uint64_t){0});
}

static struct number number_at(const struct reading *reading, size_t place)
{
    uint64_t word;
    read_part(reading, place, 0, &word);
    struct number number = number_of_word(reading->key, word);
    unsigned limbs = part_is_clamped(word) ? column_limbs(&reading->column) : 0;
    for (unsigned part = 1; part <= limbs; part++)
        read_part(reading, place, part, &number.limbs[limbs - part]);
    if (limbs)
        number.limbs[limbs - 1] ^= UINT64_C(1) << 63;
    return number;
}

static size_t count_present(const struct reading *reading, size_t start, size_t length)
{
    if (reading->selection.order)
        return length - reading->selection.missing;
    if (!length || is_present(reading, start + length - 1))
        return length;
    size_t low = 0, high = length - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (is_present(reading, start + middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
    struct number number = {{type->kind == KIND_FLOAT  ? sign - quiet
                             : type->kind == KIND_TIME ? sign
                                                       : 0}};
    size_t size = answer_value_size(answer);
    memcpy((char *)answer->values + index * size, number.limbs, size);
}

static void write_quantile(struct reading *reading, size_t index, size_t start, double place)
{
    size_t below = start + (size_t)place;
    double share = place - floor(place);
    struct number low = number_at(reading, below);
    if (!interpolate(reading->key, low, share > 0 ? number_at(reading, below + 1) : low, share,
                     reading->answer, index) &&
        method_picks(reading->query->method))
        reading->inexact = true;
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
    }
}

static void find_first_rows(void *context, struct grain grain)
{
    const struct reading *reading = context;
    for (size_t group = grain.begin; group < grain.end; group++) {
        uint32_t first = UINT32_MAX;
        for (size_t place = segments_start(&reading->segments, group),
                    end = segments_start(&reading->segments, group + 1);
             place < end; place++)
            first = (uint32_t)min_size(first, reading->order[place]);
        reading->answer->indices[group] = first;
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
    if (query->group_count || count > SELECTION_MAX_WINDOWS)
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
    if (!shortcuts_answer(&query, schedule, account, table_segments, &sorted))
        return false;
    reading->segments = sorted.segments;
    reading->order = sorted.values;
    if (!query.group_count)
        return true;
    size_t groups = sorted.segments.count;
    if (!(reading->answer->indices = account_alloc(account, groups * sizeof(uint32_t))))
        return false;
    parallel_for(schedule->scheduler->threads, groups,
                 divide_up(TUNE_CPU_GRAIN, sorted.segments.length + 1), find_first_rows, reading);
    return true;
}

static bool sort_groups(struct reading *reading, struct schedule *schedule, struct account *account)
{
    struct gathered gathered;
    if (!groups_gather(&gathered, reading->query, schedule, account))
        return false;
    if (!gathered.words)
        return sort_table(reading, schedule, account);
    reading->column = (struct column){DTYPE_UINT64, .only.values = (const char *)gathered.words};
    reading->missing = (struct missing){true, MISSING_WORD};
    reading->segments = gathered.groups.runs;
    reading->answer->indices = gathered.groups.positions;
    return sort_plain_keys(reading, schedule, account);
}

static bool sort_keys(struct reading *reading, struct schedule *schedule, struct account *account)
{
    if (reading->query->group_count)
        return sort_groups(reading, schedule, account);
    return (column_is_plain(reading->key) ? sort_plain_keys : sort_table)(reading, schedule,
                                                                          account);
}

bool quantile_keys(const struct query *query, struct schedule *schedule, struct account *account,
                   struct answer *answer)
{
    const struct column *key = &query->columns[query->group_count];
    if (!table_prepare(query, schedule, account))
        return false;
    struct reading reading = {query,           key, *key, column_missing(key), query->segments,
                              .answer = answer};
    if (!try_selection(&reading, schedule, account) ||
        (!reading.selection.order && !sort_keys(&reading, schedule, account)))
        return false;

    size_t segments = reading.segments.count;
    answer->segments = (struct segments){segments, query->quantile_count, NULL};
    if (segments_total(&answer->segments) > SEGMENTS_MAX_KEYS)
        return error_set(account->error, ERROR_TOO_LARGE,
                         "the answer would have over %zu quantiles", SEGMENTS_MAX_KEYS);
    if (!answer_allocate(answer, account, SLAB_PRIVATE) ||
        (answer->dtype != DTYPE_FLOAT64 && answer->dtype != DTYPE_TIME &&
         !(answer->nulls = account_alloc(account, segments_total(&answer->segments)))))
        return false;
    parallel_for(schedule->scheduler->threads, segments,
                 divide_up(TUNE_CPU_GRAIN / 16, query->quantile_count), write_quantiles, &reading);
    return !reading.inexact || error_set(account->error, ERROR_INEXACT,
                                         "a quantile is an integer that float64 would round; "
                                         "result=key gives it in the key's type");
}

static bool has_quantiles(const struct column *key)
{
    if (key->layout == LAYOUT_WIDE_INTEGERS)
        return key->unit.kind == UNIT_DECIMAL;
    return key->layout == LAYOUT_NUMBERS && !key->dictionary && key->dtype < DTYPE_COUNT &&
           key->dtype != DTYPE_BOOL && key->dtype != DTYPE_STRING;
}

void quantile_describe(const struct query *query, struct answer *answer)
{
    const struct column *key = &query->columns[query->group_count];
    bool like_key = has_quantiles(key) && (query->picks_keys || column_has_times(key));
    answer->dtype = like_key ? key->dtype : DTYPE_FLOAT64;
    answer->width = like_key && column_limbs(key) ? key->width : 0;
    answer->has_unit = like_key && key->unit.kind != UNIT_NONE;
    answer->summarizes = answer->nullable = true;
    answer->indexing = query->group_count ? INDEXES_EACH_SEGMENT : INDEXES_NOTHING;
}

bool quantile_check(const struct query *query, struct error *error)
{
    const struct column *key = &query->columns[query->group_count];
    if (!query->quantile_count || query->quantile_count > QUERY_MAX_QUANTILES)
        return error_option(error, "q must have from 1 to %d values", QUERY_MAX_QUANTILES);
    for (size_t i = 0; i < query->quantile_count; i++)
        if (!(query->quantiles[i] >= 0 && query->quantiles[i] <= 1))
            return error_option(error, "q must be a number from 0 to 1");
    if (query->picks_keys && !method_picks(query->method) && !column_has_times(key))
        return error_option(error,
                            "result=key needs a method that picks a key: lower, higher or nearest");
    if (query->column_count - query->group_count > 1)
        return error_option(error, "quantiles are of one key, but by names several");
    return has_quantiles(key) || key->layout == LAYOUT_NULL || !segments_total(&query->segments) ||
           error_invalid(
               error,
               "quantiles need a key of floats, decimals, times, or integers that fit 64 bits; it "
               "may not be text, boolean or a dictionary");
}
