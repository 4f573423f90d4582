#include "api/options/plan.h"

#include "api/text/decimal.h"
#include "api/text/text.h"
#include "core/base/numbers.h"

#include <stdio.h>

static bool forbid(const struct planning *planning, enum option option, const char *reason)
{
    return !options_count(planning->options, option) ||
           error_option(&planning->job->error, "%s %s", option_name(option), reason);
}

static bool check_options(const struct planning *planning)
{
    static const char raw_only[] = "is only for raw bodies (application/octet-stream)";
    return (planning->takes_shape || (forbid(planning, OPTION_COLS, raw_only) &&
                                      forbid(planning, OPTION_RAGGED, raw_only))) &&
           options_check(planning->options, planning->job->operation, &planning->job->error);
}

static bool plan_quantiles(const struct planning *planning)
{
    const struct options *options = planning->options;
    struct query *query = &planning->job->query;
    size_t count = options_count(options, OPTION_Q);
    double *quantiles =
        count ? account_alloc(&planning->job->account, count * sizeof *quantiles) : NULL;
    query->quantiles = quantiles;
    query->quantile_count = 0;
    for (size_t i = 0; quantiles && i < options->count; i++)
        if (options->settings[i].option == OPTION_Q)
            quantiles[query->quantile_count++] = options->settings[i].fraction;
    return query->quantile_count == count;
}

static void plan_tolerance(const struct options *options, struct query *query)
{
    const struct setting *setting = options_get(options, OPTION_TOLERANCE, 0);
    struct decimal decimal;
    if (setting && decimal_read(setting->name, &decimal))
        query->tolerance = (struct tolerance){true, decimal.inexact, decimal.digits,
                                              decimal.exponent, decimal_double(&decimal)};
}

static void plan_weights(const struct options *options, struct query *query)
{
    query->is_weighted = options_count(options, OPTION_WEIGHT);
    if (!query->is_weighted)
        return;
    query->method = options_number(options, OPTION_METHOD, 0, METHOD_INVERTED_CDF);
    query->columns[query->column_count++] = (struct column){.dtype = NO_DTYPE};
}

static bool plan(const struct planning *planning)
{
    const struct options *options = planning->options;
    struct query *query = &planning->job->query;
    if (!check_options(planning) || !plan_quantiles(planning))
        return false;
    options_apply(options, query);
    planning->job->schedule.engine = options_number(options, OPTION_ENGINE, 0, planning->engine);
    query->group_count = options_count(options, OPTION_GROUP);
    query->column_count = query->group_count + max_size(options_count(options, OPTION_BY), 1);
    query->columns = planning->columns;
    for (size_t i = 0; i < query->group_count; i++)
        query->columns[i] = (struct column){.dtype = NO_DTYPE};
    for (size_t key = 0; query->group_count + key < query->column_count; key++)
        query->columns[query->group_count + key] = (struct column){
            .dtype = options_number(options, OPTION_DTYPE, key, NO_DTYPE),
            .order = {.descending = options_number(options, OPTION_ORDER, key, false),
                      .nan_first = options_number(options, OPTION_NAN, key, false),
                      .nulls_first = options_number(options, OPTION_NULLS, key, false)},
        };
    plan_tolerance(options, query);
    plan_weights(options, query);
    if (!options_number(options, OPTION_MIN_COUNT, 0, 1)) // no keys give no answer all the same
        query->min_count = 1;
    return true;
}

bool plan_array(const struct planning *planning)
{
    static const char tables_only[] = "is only for tables: JSON columns or records, or Arrow";
    return forbid(planning, OPTION_BY, tables_only) &&
           forbid(planning, OPTION_GROUP, tables_only) &&
           forbid(planning, OPTION_WEIGHT, tables_only) && plan(planning);
}

struct listing {
    char text[320];
};

static struct listing list_columns(const struct text *names, size_t count)
{
    struct listing listing = {"none"};
    size_t used = 0, i = 0;
    for (; i < count && used + sizeof(struct quoted) + sizeof ", , ..." < sizeof listing.text; i++)
        used += (size_t)snprintf(listing.text + used, sizeof listing.text - used, "%s%s",
                                 i ? ", " : "", quote(names[i]).text);
    if (i < count)
        snprintf(listing.text + used, sizeof listing.text - used, ", ...");
    return listing;
}

static size_t count_name(const struct text *names, size_t count, struct text name, size_t *index)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (text_equal(names[i], name)) {
            *index = i;
            found++;
        }
    }
    return found;
}

bool plan_table(const struct planning *planning, const struct text *names, size_t count,
                struct text keys[QUERY_MAX_COLUMNS])
{
    const struct options *options = planning->options;
    if (!plan(planning))
        return false;
    size_t groups = planning->job->query.group_count, named = options_count(options, OPTION_BY);
    for (size_t i = 0; i < groups; i++)
        keys[i] = options_get(options, OPTION_GROUP, i)->name;
    for (size_t i = 0; i < named; i++)
        keys[groups + i] = options_get(options, OPTION_BY, i)->name;
    const struct setting *weight = options_get(options, OPTION_WEIGHT, 0);
    if (weight)
        keys[groups + max_size(named, 1)] = weight->name;
    if (named)
        return true;

    size_t candidates = 0, group;
    for (size_t i = 0; i < count; i++) {
        if (!count_name(keys, groups, names[i], &group) &&
            !(weight && text_equal(names[i], weight->name))) {
            keys[groups] = names[i];
            candidates++;
        }
    }
    return candidates == 1 ||
           error_option(&planning->job->error, "by must name the key; the columns are %s",
                        list_columns(names, count).text);
}

bool plan_find_column(struct error *error, const struct text *names, size_t count, struct text name,
                      size_t *index)
{
    size_t found = count_name(names, count, name, index);
    if (found > 1)
        return error_invalid(error, "%zu columns are named %s", found, quote(name).text);
    return found || error_set(error, ERROR_COLUMN, "there is no column %s; the columns are %s",
                              quote(name).text, list_columns(names, count).text);
}

bool plan_match_dtype(struct error *error, struct column *column, enum dtype actual)
{
    if (column->dtype != NO_DTYPE && column->dtype != actual)
        return error_option(error, "dtype is %s, but the keys are %s", dtypes[column->dtype].name,
                            dtypes[actual].name);
    column->dtype = actual;
    return true;
}

bool plan_check_key(struct error *error, const char *name, struct key_type key,
                    struct column *column)
{
    if (key.opaque)
        return error_invalid(error,
                             "column %s has type arrow.opaque, whose order is not known; cast it "
                             "to the type that it stands for",
                             name);
    if (!key.sortable)
        return error_invalid(
            error, "column %s has type %s%s%s, which %s", name, key.in_list ? "list of " : "",
            key.encoded ? "dictionary of " : "", key.type.name,
            key.is_list && !key.in_list && !key.encoded ? "can be a key only by itself"
                                                        : "cannot be sorted");
    return key.type.layout == LAYOUT_NULL || plan_match_dtype(error, column, key.type.dtype);
}

static struct column *values_of(struct column *column)
{
    return column->dictionary ? column->dictionary->entries : column;
}

// Why a key cannot be collated, or NULL. One with only nulls, or no rows, may well be of strings.
static const char *obstacle(struct column *column, size_t count)
{
    enum layout layout = values_of(column)->layout;
    if (column->dictionary && column->dictionary->ordered)
        return "is an ordered dictionary, which sorts by position";
    if (layout == LAYOUT_FIXED_BYTES)
        return "is fixed-size binary";
    return column_has_strings(values_of(column)) || layout == LAYOUT_NULL || !count
               ? NULL
               : "does not hold strings";
}

bool plan_collations(const struct options *options, struct query *query, struct error *error)
{
    size_t given = options_count(options, OPTION_COLLATE), obstacles = 0;
    size_t keys = query->column_count - query->group_count;
    for (size_t key = 0; given && key < keys; key++) {
        struct column *column = &query->columns[query->group_count + key];
        struct text tag = options_get(options, OPTION_COLLATE, key)->name;
        const char *why = tag.length ? obstacle(column, segments_total(&query->segments)) : NULL;
        if (why && given > 1 && keys > 1)
            return error_option(error, "collate must be binary for %s, as it %s",
                                quote(options_get(options, OPTION_BY, key)->name).text, why);
        if (why && ++obstacles == keys)
            return error_option(error, "collate needs a string key, but %s %s",
                                keys == 1 ? "the key" : "by has none: the last", why);
        if (!why && column_has_strings(values_of(column)))
            values_of(column)->collation = tag;
    }
    return true;
}
