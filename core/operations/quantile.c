// Quantiles, as numpy.nanquantile has them. NaNs and nulls sort last, and are left out.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/operations/interpolate.h"
#include "core/operations/weights.h"
#include "core/series/series.h"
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
    const double *sums; // of the weights in that order, if there are any
    struct answer *answer;
    atomic_bool inexact; // an integer was read that float64 does not hold
};

static uint32_t position_at(const struct reading *reading, size_t place)
{
    if (reading->selection.order)
        return reading->selection.order[selection_find(&reading->selection, place)];
    return reading->order ? reading->order[place] : (uint32_t)place;
}

static bool is_present(const struct reading *reading, size_t place)
{
    struct parts parts;
    column_read(&reading->column, 0, &(uint32_t){position_at(reading, place)}, 0, 1, &parts);
    return !parts_miss(&parts, 0, reading->missing);
}

static struct number number_at(const struct reading *reading, size_t place)
{
    return number_of_row(reading->key, &reading->column, position_at(reading, place));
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

static void write_quantile(struct reading *reading, size_t index, size_t start, double place)
{
    size_t below = start + (size_t)place;
    double share = place - floor(place);
    struct number low = number_at(reading, below);
    if (!interpolate(reading->key, low, share > 0 ? number_at(reading, below + 1) : low, share,
                     reading->answer, index))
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
            double fraction = query->quantiles[i];
            double place = reading->sums
                               ? (double)weights_find(reading->sums + start, count, fraction)
                           : count ? quantile_place(query->method, count, fraction)
                                   : 0;
            if (place < (double)count)
                write_quantile(reading, index, start, place);
            else
                interpolate_nothing(reading->answer, index);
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
    if (query->group_count || query->is_weighted || count > SELECTION_MAX_WINDOWS)
        return true;
    for (size_t i = 0; i < count; i++)
        windows[i] = (struct window){query->quantiles[i], query->quantiles[i]};
    qsort(windows, count, sizeof *windows, compare_windows);
    if (!sample_select(selection, query, schedule, account, windows, count, true))
        return false;
    size_t present = query->segments.length - selection->missing;
    for (size_t i = 0; selection->order && i < count; i++) {
        double exact = quantile_place(query->method, max_size(present, 1), query->quantiles[i]);
        if (selection_find(selection, (size_t)exact) == SIZE_MAX ||
            selection_find(selection, (size_t)ceil(exact)) == SIZE_MAX)
            selection->order = NULL;
    }
    return true;
}

// To their order, if weights must follow them.
static bool sort_plain_keys(struct reading *reading, struct schedule *schedule,
                            struct account *account)
{
    struct column *column = &reading->column;
    struct sort sort = {account,
                        key_code_of(column->dtype, column->order),
                        column->only.values,
                        reading->segments,
                        reading->segments,
                        .wants_keys = !reading->query->is_weighted};
    sort.results = account_alloc_as(
        account, sort.wants_keys ? schedule_memory_for_results(schedule, &sort) : SLAB_PRIVATE,
        sort_output_bytes(&sort));
    if (sort.wants_keys)
        column->only.values = sort.results;
    else
        reading->order = sort.results;
    return sort.results && schedule_sort(schedule, &sort);
}

static bool sort_table(struct reading *reading, struct schedule *schedule, struct account *account)
{
    struct query query = *reading->query;
    struct answer sorted;
    query.ties = TIES_MIN;
    query.column_count -= query.is_weighted;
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

// If the groups are few, their values are gathered with no sort of the rows.
static bool sort_groups(struct reading *reading, struct schedule *schedule, struct account *account)
{
    const struct query *query = reading->query;
    struct series series = {
        query, schedule, account, NO_LIMIT,
        .kind = schedule_memory_for_keys(schedule, query->segments.length * sizeof(uint64_t))};
    if (!classes_find(&series.groups, query, 0, query->group_count, schedule, account) ||
        (series.groups.codes && !series_try_gather(&series)))
        return false;
    account_free(account, series.groups.codes);
    if (!series.words)
        return sort_table(reading, schedule, account);
    reading->column = (struct column){DTYPE_UINT64, .only.values = (const char *)series.words};
    reading->missing = (struct missing){true, MISSING_WORD};
    reading->segments = series.segments;
    reading->answer->indices = series.first_rows;
    return sort_plain_keys(reading, schedule, account);
}

static bool sort_keys(struct reading *reading, struct schedule *schedule, struct account *account)
{
    const struct query *query = reading->query;
    if (query->group_count && !query->is_weighted)
        return sort_groups(reading, schedule, account);
    bool is_plain = !query->group_count && column_is_plain(reading->key);
    return (is_plain ? sort_plain_keys : sort_table)(reading, schedule, account) &&
           (!query->is_weighted ||
            (reading->sums =
                 weights_sum(query, &reading->segments, reading->order, schedule, account)));
}

bool quantile_keys(const struct query *query, struct schedule *schedule, struct account *account,
                   struct answer *answer)
{
    const struct column *key = &query->columns[query->group_count];
    if (query->window)
        return window_keys(query, schedule, account, answer);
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
    if (!interpolate_allocate(answer, account))
        return false;
    parallel_for(schedule->scheduler->threads, segments,
                 divide_up(TUNE_CPU_GRAIN / 16, query->quantile_count), write_quantiles, &reading);
    return interpolate_check(query->method, reading.inexact, account->error);
}

void quantile_describe(const struct query *query, struct answer *answer)
{
    const struct column *key = &query->columns[query->group_count];
    bool like_key = column_has_magnitudes(key) && (query->picks_keys || column_has_times(key));
    answer->dtype = like_key ? key->dtype : DTYPE_FLOAT64;
    answer->width = like_key && column_limbs(key) ? key->width : 0;
    answer->has_unit = like_key && key->unit.kind != UNIT_NONE;
    answer->like_keys = answer->nullable = true;
    answer->summarizes = !query->window;
    answer->indexing =
        query->group_count && !query->window ? INDEXES_EACH_SEGMENT : INDEXES_NOTHING;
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
        return error_option(
            error,
            "result=key needs a method that picks a key: lower, higher, nearest or inverted_cdf");
    if (query->column_count - query->group_count - query->is_weighted > 1)
        return error_option(error, "quantiles are of one key, but by names several");
    if (!window_check(query, error) || (query->is_weighted && !weights_check(query, error)))
        return false;
    return column_has_magnitudes(key) || key->layout == LAYOUT_NULL ||
           !segments_total(&query->segments) ||
           error_invalid(
               error,
               "quantiles need a key of floats, decimals, times, or integers that fit 64 bits; it "
               "may not be text, boolean or a dictionary");
}
