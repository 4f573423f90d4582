#include "core/shortcuts/sample_select.h"

#include "core/base/numbers.h"
#include "core/data/missing.h"
#include "core/shortcuts/scan.h"
#include "core/table/prepare.h"

#include <math.h>

enum { DEVIATIONS = 4 };

// Sorts those rows as far as the limit, and frees their positions.
static bool sort_subset(struct query query, size_t limit, struct subset rows,
                        struct schedule *schedule, struct account *account, struct answer *sorted)
{
    query.limit = limit;
    query.ties = query.group_count ? TIES_MIN : TIES_ORDINAL;
    bool answered = table_prepare_among(&query, rows, schedule, account) &&
                    table_answer_among(&query, rows, schedule, account, table_segments, sorted);
    account_free(account, rows.positions);
    return answered;
}

static bool sort_sample(const struct query *query, size_t limit, size_t size,
                        struct schedule *schedule, struct account *account, struct answer *sorted)
{
    uint32_t *positions = account_alloc(account, size * sizeof *positions);
    if (!positions)
        return false;
    scan_draw_sample(query->segments.length, size, positions);
    return sort_subset(*query, limit, (struct subset){positions, size}, schedule, account, sorted);
}

// How far, in a sorted sample, a fraction of the rows may lie from its own place.
static double margin_of(double fraction, size_t size)
{
    return DEVIATIONS * (sqrt(fraction * (1 - fraction) * (double)size) + 1);
}

// A larger sample has narrower margins. This one has about as many rows as they will keep.
static size_t choose_sample_size(size_t rows, const struct window *windows, size_t count)
{
    double margins = 0;
    size_t size = COLUMN_BLOCK;
    do {
        size *= 2;
        margins = 0;
        for (const struct window *window = windows; window < windows + count; window++)
            margins +=
                (window->from > 0) * margin_of(window->from, size) + margin_of(window->to, size);
    } while (margins * (double)rows > 2.0 * (double)(size * size) &&
             size < min_size(rows / 32, TUNE_SELECTION_SAMPLE));
    return size;
}

static size_t count_present(const struct column *column, const uint32_t *sample, size_t size)
{
    size_t low = 0;
    while (low < size) {
        struct parts parts;
        size_t middle = (low + size) / 2;
        column_read(column, 0, sample + middle, 0, 1, &parts);
        if (parts_miss(&parts, 0, column_missing(column)))
            size = middle;
        else
            low = middle + 1;
    }
    return low;
}

// Windows whose margins meet become one. Returns how much of the sample they hold.
static size_t set_pivots(struct bands *bands, const uint32_t *sample, size_t size, size_t present,
                         const struct window *windows, size_t count)
{
    size_t held = 0, reached = 0;
    for (const struct window *window = windows; window < windows + count; window++) {
        double from = window->from * (double)present - margin_of(window->from, present);
        size_t begin = from < 1 ? 0 : (size_t)from;
        size_t end = (size_t)(window->to * (double)present + margin_of(window->to, present)) + 1;
        if (bands->pivot_count && begin <= reached)
            bands->pivot_count--;
        else
            bands->pivots[bands->pivot_count++] = begin ? sample[begin - 1] : BEFORE_ALL;
        end = max_size(end, reached);
        bands->pivots[bands->pivot_count++] = end <= size ? sample[end - 1] : AFTER_ALL;
        held += end - max_size(begin, reached);
        reached = end;
    }
    return held;
}

bool sample_select(struct selection *selection, const struct query *query,
                   struct schedule *schedule, struct account *account, const struct window *windows,
                   size_t count, bool of_present)
{
    *selection = (struct selection){0};
    if (!query_takes_shortcuts(query))
        return true;
    struct bands bands = {query, .counts_missing = of_present};
    struct answer sorted;
    size_t size = choose_sample_size(query->segments.length, windows, count);
    if (!sort_sample(query, NO_LIMIT, size, schedule, account, &sorted))
        return false;
    size_t present = of_present ? count_present(query->columns, sorted.values, size) : size;
    size_t held = set_pivots(&bands, sorted.values, size, present, windows, count);
    account_free(account, sorted.values);
    if (held <= size / TUNE_SELECTION_RATIO && !bands_divide(&bands, schedule, account))
        return false;
    if (!bands.kept.positions)
        return true;

    struct selection found = {bands.kept.positions, .missing = bands.missing};
    memcpy(found.sizes, bands.sizes, sizeof found.sizes);
    size_t last = query->limit == NO_LIMIT
                      ? SIZE_MAX
                      : selection_find(&found, query->offset + query->limit - 1);
    if (!sort_subset(*query, last == SIZE_MAX ? NO_LIMIT : last + 1, bands.kept, schedule, account,
                     &sorted))
        return false;
    *selection = found;
    selection->order = sorted.values;
    return true;
}

size_t selection_find(const struct selection *selection, size_t place)
{
    size_t kept = 0, band = 0;
    for (; band < BANDS && place >= selection->sizes[band]; band++) {
        place -= selection->sizes[band];
        kept += band % 2 ? selection->sizes[band] : 0;
    }
    return selection->order && band % 2 ? kept + place : SIZE_MAX;
}

// A group's first rows cannot come after as many of its sample's, so these pivots never miss.
static bool select_in_classes(const struct query *query, const struct classes *groups, size_t size,
                              struct schedule *schedule, struct account *account,
                              struct answer *answer)
{
    struct answer sample;
    uint32_t *pivots = account_alloc(account, groups->count * sizeof *pivots);
    if (!pivots || !sort_sample(query, query->limit, size, schedule, account, &sample))
        return false;
    for (size_t group = 0; group < groups->count; group++)
        pivots[group] = AFTER_ALL;
    for (size_t i = 0; i < sample.segments.count; i++) {
        const uint32_t *order = (uint32_t *)sample.values + segments_start(&sample.segments, i);
        if (segments_length(&sample.segments, i) >= query->limit)
            pivots[class_of(groups, *order)] = order[query->limit - 1];
    }
    struct bands bands = {query, {BEFORE_ALL, AFTER_ALL}, 2, groups, .group_pivots = pivots};
    return bands_divide(&bands, schedule, account) &&
           (!bands.kept.positions ||
            sort_subset(*query, query->limit, bands.kept, schedule, account, answer));
}

bool sample_select_groups(const struct query *query, struct schedule *schedule,
                          struct account *account, struct answer *answer)
{
    size_t rows = query->segments.length, count = query->group_count;
    size_t most = rows / TUNE_GROUP_SELECTION_RATIO / query->limit; // groups
    struct classes groups = {0};
    answer->values = NULL;
    if (!classes_find_few(&groups, query, 0, count, most, schedule, account))
        return false;
    struct query coded;
    if (!groups.codes || groups.count > 2 * most) {
        account_free(account, groups.codes);
        return true;
    }
    if (!query_copy(&coded, query, account))
        return false;
    coded.columns += count - 1;
    coded.column_count -= count - 1;
    coded.group_count = 1;
    coded.columns[0] = classes_column(&groups);
    // About as many rows will be kept as this sample has.
    size_t size = (size_t)sqrt((double)rows * (double)(groups.count * query->limit));
    return select_in_classes(&coded, &groups, size, schedule, account, answer);
}
