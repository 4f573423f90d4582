#include "core/series/series.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/shortcuts/shortcuts.h"

struct wanted_loop {
    const struct cancel_token *token;
    grain_function *function;
    void *context;
};

static void do_if_wanted(void *context, struct grain grain)
{
    const struct wanted_loop *loop = context;
    if (!is_cancelled(loop->token))
        loop->function(loop->context, grain);
}

bool series_loop(const struct series *series, size_t count, size_t step, grain_function *function,
                 void *context)
{
    parallel_for(series_threads(series), count, step, do_if_wanted,
                 &(struct wanted_loop){series->schedule->token, function, context});
    return schedule_check_wanted(series->schedule, series->account->error);
}

bool series_sort(const struct series *series, const uint64_t *words, struct segments segments,
                 bool wants_words, void *results)
{
    struct sort sort = {series->account,
                        key_code_of(DTYPE_UINT64, (struct order){0}),
                        words,
                        segments,
                        segments,
                        wants_words,
                        .results = results};
    return schedule_sort(series->schedule, &sort);
}

void series_read(const struct series *series, size_t first, size_t count, struct parts *parts)
{
    const struct query *query = series->query;
    const struct column *keys = &query->columns[query->group_count];
    if (!series->ranks) {
        column_read(keys, 0, NULL, first, count, parts);
        if (!series->orders_missing)
            parts_mark_missing(parts, count, column_missing(keys));
        return;
    }
    for (size_t i = 0; i < count; i++)
        parts->values[i] = series->ranks[first + i];
    memset(parts->nulls, false, count);
    if (!series->orders_missing)
        rows_mark_missing(keys, query->column_count - query->group_count, first, count,
                          parts->nulls);
}

struct gathering {
    struct series *series;
    struct class_counts counts;
    atomic_bool failed;
};

WIDE_VECTORS static void read_words(struct gathering *gathering, size_t first, size_t count,
                                    uint64_t *restrict words)
{
    const struct series *series = gathering->series;
    const struct column *key = &series->query->columns[series->query->group_count];
    struct parts parts;
    series_read(series, first, count, &parts);
    const uint8_t *nulls = (const uint8_t *)parts.nulls;
    uint64_t is_wide = !series->ranks && column_limbs(key), failed = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = parts.values[i], missing = -(uint64_t)nulls[i];
        failed |= ((word == MISSING_WORD) | (is_wide & !word)) & ~missing;
        words[i] = word | missing;
    }
    if (failed && !series->orders_missing)
        gathering->failed = true;
}

static void copy_words(void *context, struct grain grain)
{
    struct gathering *gathering = context;
    const struct series *series = gathering->series;
    EACH_SLICE (slice, &series->segments, grain.begin, grain.end) {
        size_t shift = segments_start(&series->query->segments, slice.segment) - slice.start;
        for (size_t at = slice.begin; at < slice.end; at += COLUMN_BLOCK)
            read_words(gathering, shift + at, min_size(COLUMN_BLOCK, slice.end - at),
                       series->words + at);
        for (size_t at = slice.begin; series->positions && at < slice.end; at++)
            series->positions[at] = (uint32_t)(shift + at);
    }
}

static void scatter_words(void *context, struct grain grain)
{
    struct gathering *gathering = context;
    const struct series series = *gathering->series;
    uint32_t *restrict cursors = gathering->counts.before + grain.index * gathering->counts.stride;
    for (size_t group = 0; group < series.groups.count; group++)
        cursors[group] += (uint32_t)segments_start(&series.segments, group);
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        uint64_t words[COLUMN_BLOCK];
        uint32_t own[COLUMN_BLOCK], *restrict places = series.places ? series.places + at : own;
        read_words(gathering, at, count, words);
        for (size_t i = 0; i < count; i++)
            places[i] = cursors[class_of(&series.groups, at + i)]++;
        // There are more streams than the hardware prefetcher follows.
        for (size_t i = 0; i < count; i++) {
            series.words[places[i]] = words[i];
            __builtin_prefetch((char *)&series.words[places[i]] + CACHE_LINE, 1, 2);
        }
        for (size_t i = 0; series.positions && i < count; i++) {
            series.positions[places[i]] = (uint32_t)(at + i);
            __builtin_prefetch((char *)&series.positions[places[i]] + CACHE_LINE, 1, 2);
        }
    }
}

static bool find_segments(struct gathering *gathering)
{
    struct series *series = gathering->series;
    struct classes gathered = series->groups;
    if (!gathered.codes)
        return segments_cut(&series->query->segments, series->limit, series->account,
                            &series->segments);
    gathered.rows = min_size(gathered.rows, series->limit);
    if (!classes_count(&gathered, false, series_threads(series), series->account,
                       &gathering->counts))
        return false;
    series->segments = gathering->counts.heads.runs;
    series->first_rows = gathering->counts.heads.positions;
    return true;
}

static bool provide(const struct series *series, bool is_wanted, uint32_t **numbers)
{
    size_t size = segments_total(&series->segments) * sizeof **numbers + CACHE_LINE;
    return !is_wanted || *numbers || (*numbers = account_alloc(series->account, size));
}

bool series_try_gather(struct series *series)
{
    struct gathering gathering = {.series = series};
    bool has_groups = series->groups.codes;
    if (!find_segments(&gathering))
        return false;
    size_t total = segments_total(&series->segments);
    if (!(series->words = account_alloc_as(series->account, series->kind,
                                           total * sizeof *series->words + CACHE_LINE)) ||
        !provide(series, series->wants_positions || series->ranks, &series->positions) ||
        !provide(series, series->wants_places && has_groups, &series->places) ||
        !series_loop(series, total, has_groups ? gathering.counts.grain : TUNE_CPU_GRAIN,
                     has_groups ? scatter_words : copy_words, &gathering))
        return false;
    account_free(series->account, gathering.counts.before);
    if (gathering.failed) {
        account_free(series->account, series->words);
        series->words = NULL;
    }
    return true;
}

static bool rank_densely(const struct series *series, size_t first, size_t count, uint32_t **ranks)
{
    const struct query *query = series->query;
    struct query some = {query->segments,   query->columns + first, count,
                         .limit = NO_LIMIT, .ties = TIES_DENSE,     .source = query->source};
    struct answer answer = {.dtype = DTYPE_UINT32, .followed = true};
    bool ranked = shortcuts_rank(&some, series->schedule, series->account, &answer);
    *ranks = answer.values;
    return ranked;
}

static bool number_groups(struct series *series)
{
    const struct query *query = series->query;
    size_t rows = segments_total(&query->segments), count = 0;
    uint32_t *codes;
    if (!classes_find(&series->groups, query, 0, query->group_count, series->schedule,
                      series->account))
        return false;
    if (series->groups.codes)
        return true;
    if (!rank_densely(series, 0, query->group_count, &codes))
        return false;
    for (size_t row = 0; row < rows; row++)
        count = max_size(count, codes[row] + 1);
    series->groups = (struct classes){codes, sizeof *codes, rows, .count = count};
    return true;
}

static bool may_have_words(const struct series *series)
{
    const struct query *query = series->query;
    const struct column *key = &query->columns[query->group_count];
    if (query->column_count > query->group_count + 1 || key->dictionary || column_has_strings(key))
        return false;
    return !series->orders_missing || !(column_limbs(key) || column_may_have_nulls(key));
}

bool series_gather(struct series *series)
{
    const struct query *query = series->query;
    size_t groups = query->group_count;
    if ((groups && !number_groups(series)) ||
        (may_have_words(series) && !series_try_gather(series)))
        return false;
    return series->words ||
           (rank_densely(series, groups, query->column_count - groups, &series->ranks) &&
            series_try_gather(series));
}
