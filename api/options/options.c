#include "api/options/options.h"

#include "api/text/decimal.h"
#include "api/text/text.h"
#include "core/base/numbers.h"
#include "core/engine/engine.h"
#include "core/text/collator.h"

#include <stdio.h>

static const char *const orders[] = {"asc", "desc", "ascending", "descending"};
static const char *const placements[] = {"last", "first"};
static const char *const tie_rules[] = {"ordinal", "min", "max", "dense", "average"};
static const char *const missing_rules[] = {"rank", "keep"};
static const char *const scales[] = {"none", "percent_rank", "cume_dist"};
static const char *const occurrences[] = {"first", "last"};
static const char *const truths[] = {"false", "true"};
static const char *const denials[] = {"true", "false"};
static const char *const methods[] = {"linear",  "lower",    "higher",
                                      "nearest", "midpoint", "inverted_cdf"};
static const char *const finds[] = {"left", "right", "backward", "forward", "nearest"};
static const char *const results[] = {"float64", "key"};

enum value_kind {
    VALUE_WORD,
    VALUE_NUMBER,
    VALUE_FRACTION,
    VALUE_DISTANCE,
    VALUE_COLUMN,
    VALUE_COLLATION,
};

#define WORDS(list) .words = (list), .word_count = COUNT_OF(list)
#define INTO(name) .member = {offsetof(struct query, name), sizeof((struct query *)0)->name}

static const struct rule {
    const char *name;
    const char *const *words;
    size_t word_count;
    size_t least;
    enum value_kind kind;
    unsigned needs; // of the operation
    bool per_key;
    bool is_list;
    struct {
        unsigned offset, size;
    } member; // of the query, which takes its number or the number of its word
} rules[OPTION_COUNT] = {
    [OPTION_DTYPE] = {"dtype", .word_count = DTYPE_STRING + 1, .per_key = true},
    [OPTION_ORDER] = {"order", WORDS(orders), .needs = TAKES_ORDER, .per_key = true},
    [OPTION_NAN] = {"nan", WORDS(placements), .needs = TAKES_ORDER, .per_key = true},
    [OPTION_NULLS] = {"nulls", WORDS(placements), .needs = TAKES_ORDER, .per_key = true},
    [OPTION_COLLATE] = {"collate", .kind = VALUE_COLLATION, .needs = TAKES_ORDER, .per_key = true},
    [OPTION_BY] = {"by", .kind = VALUE_COLUMN, .is_list = true},
    [OPTION_GROUP] = {"group", .kind = VALUE_COLUMN, .is_list = true},
    [OPTION_LIMIT] = {"limit", .kind = VALUE_NUMBER, .needs = TAKES_LIMIT, INTO(limit)},
    [OPTION_OFFSET] = {"offset", .kind = VALUE_NUMBER, .needs = TAKES_LIMIT, INTO(offset)},
    [OPTION_CLUSTER] = {"cluster", .kind = VALUE_NUMBER, .least = 1, .needs = TAKES_CLUSTER,
                        INTO(block_rows)},
    [OPTION_TIES] = {"ties", WORDS(tie_rules), .needs = TAKES_TIES, INTO(ties)},
    [OPTION_MISSING] = {"missing", WORDS(missing_rules), .needs = TAKES_TIES, INTO(keeps_missing)},
    [OPTION_SCALE] = {"scale", WORDS(scales), .needs = TAKES_TIES, INTO(scale)},
    [OPTION_KEEP] = {"keep", WORDS(occurrences), .needs = TAKES_KEEP, INTO(keeps_last)},
    [OPTION_INVERSE] = {"inverse", WORDS(truths), .needs = TAKES_KEEP, INTO(wants_inverse)},
    [OPTION_Q] = {"q", .kind = VALUE_FRACTION, .needs = TAKES_QUANTILES, .is_list = true},
    [OPTION_METHOD] = {"method", WORDS(methods), .needs = TAKES_QUANTILES, INTO(method)},
    [OPTION_RESULT] = {"result", WORDS(results), .needs = TAKES_QUANTILES, INTO(picks_keys)},
    [OPTION_WEIGHT] = {"weight", .kind = VALUE_COLUMN, .needs = TAKES_QUANTILES},
    [OPTION_WINDOW] = {"window", .kind = VALUE_NUMBER, .least = 1, .needs = TAKES_WINDOW,
                       INTO(window)},
    [OPTION_MIN_COUNT] = {"min_count", .kind = VALUE_NUMBER, .needs = TAKES_WINDOW,
                          INTO(min_count)},
    [OPTION_AMONG] = {"among", .kind = VALUE_NUMBER, .needs = TAKES_SEARCH, INTO(among)},
    [OPTION_FIND] = {"find", WORDS(finds), .needs = TAKES_SEARCH, INTO(find)},
    [OPTION_EXACT] = {"exact", WORDS(denials), .needs = TAKES_SEARCH, INTO(refuses_ties)},
    [OPTION_TOLERANCE] = {"tolerance", .kind = VALUE_DISTANCE, .needs = TAKES_SEARCH},
    [OPTION_COLS] = {"cols", .kind = VALUE_NUMBER, .least = 1},
    [OPTION_RAGGED] = {"ragged", .kind = VALUE_NUMBER},
    [OPTION_ENGINE] = {"engine", WORDS(engine_names)},
};

const char *option_name(enum option option)
{
    return rules[option].name;
}

static void append_word(char *list, size_t size, const char *word)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", word);
}

bool option_find(struct text name, enum option *option, struct error *error)
{
    for (*option = 0; *option < OPTION_COUNT; ++*option)
        if (text_equal(name, text_of(rules[*option].name)))
            return true;
    char known[OPTION_COUNT * 12] = "";
    for (size_t i = 0; i < OPTION_COUNT; i++)
        append_word(known, sizeof known, rules[i].name);
    return error_option(error, "unknown option %s; the options are %s", quote(name).text, known);
}

static const char *word_of(const struct rule *rule, size_t index)
{
    return rule->words ? rule->words[index] : dtypes[index].name;
}

static bool read_word(const struct rule *rule, struct text value, size_t *index,
                      struct error *error)
{
    for (size_t i = 0; i < rule->word_count; i++) {
        if (text_equal_folded(value, word_of(rule, i))) {
            *index = rule->words == orders ? i % 2 : i;
            return true;
        }
    }
    char known[160] = "";
    for (size_t i = 0; i < rule->word_count; i++)
        append_word(known, sizeof known, word_of(rule, i));
    return error_option(error, "%s is %s, but must be one of %s", rule->name, quote(value).text,
                        known);
}

static bool read_number(const struct rule *rule, struct text value, size_t *number,
                        struct error *error)
{
    struct decimal decimal;
    uint64_t magnitude = UINT64_MAX;
    if (!decimal_read(value, &decimal) ||
        !(decimal_magnitude(&decimal, &magnitude) || decimal.form == DECIMAL_INTEGER) ||
        (decimal.negative && magnitude) || magnitude < rule->least)
        return error_option(error, "%s is %s, but must be a whole number, %zu or more", rule->name,
                            quote(value).text, rule->least);
    *number = min_size(magnitude, UINT32_MAX);
    return true;
}

static bool read_fraction(const struct rule *rule, struct text value, double *fraction,
                          struct error *error)
{
    struct decimal decimal;
    *fraction = decimal_read(value, &decimal) ? decimal_double(&decimal) : -1;
    return (*fraction >= 0 && *fraction <= 1) ||
           error_option(error, "%s is %s, but must be a number from 0 to 1", rule->name,
                        quote(value).text);
}

static bool check_distance(const struct rule *rule, struct text value, struct error *error)
{
    struct decimal decimal;
    return (decimal_read(value, &decimal) && decimal_double(&decimal) >= 0 &&
            !(decimal.negative && decimal.digits)) ||
           error_option(error, "%s is %s, but must be a number, 0 or more", rule->name,
                        quote(value).text);
}

static const struct {
    const char *name, *tag;
} collations[] = {{"binary", ""}, {"nocase", "und-u-ks-level2"}, {"natural", "und-u-kn"}};

static bool read_collation(struct text value, struct text *tag, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(collations); i++) {
        if (text_equal_folded(value, collations[i].name)) {
            *tag = text_of(collations[i].tag);
            return true;
        }
    }
    struct error cause = {0};
    collator_release(collator_hold(*tag = value, &cause));
    if (cause.code != ERROR_INVALID)
        return !cause.code || error_out_of_memory(error);
    return error_option(error, "collate is %s, which %s, and is not binary, nocase or natural",
                        quote(value).text, cause.detail);
}

static bool refuse_quantiles(struct error *error)
{
    return error_set(error, ERROR_TOO_LARGE, "q may have %d values at most", QUERY_MAX_QUANTILES);
}

static bool refuse_columns(struct error *error)
{
    return error_set(error, ERROR_TOO_LARGE,
                     "too many options: by and group may name %d columns between them",
                     QUERY_MAX_COLUMNS);
}

bool options_add(struct options *options, enum option option, struct text value,
                 struct error *error)
{
    if (options->count == OPTIONS_MAX)
        return option == OPTION_Q ? refuse_quantiles(error) : refuse_columns(error);
    const struct rule *rule = &rules[option];
    struct setting *setting = &options->settings[options->count++];
    *setting = (struct setting){.option = option};
    if (rule->kind == VALUE_WORD)
        return read_word(rule, value, &setting->number, error);
    if (rule->kind == VALUE_NUMBER)
        return read_number(rule, value, &setting->number, error);
    if (rule->kind == VALUE_FRACTION)
        return read_fraction(rule, value, &setting->fraction, error);
    if (rule->kind == VALUE_COLLATION)
        return read_collation(value, &setting->name, error);
    setting->name = value;
    return rule->kind != VALUE_DISTANCE || check_distance(rule, value, error);
}

static bool same_value(const struct setting *a, const struct setting *b)
{
    return a->number == b->number && text_equal(a->name, b->name);
}

static bool refuse_conflict(enum option option, struct error *error)
{
    return error_option(error, "%s is given twice, with different values", rules[option].name);
}

bool options_merge(struct options *options, size_t first, struct error *error)
{
    size_t added = options->count - first;
    if (!added)
        return true;
    enum option option = options->settings[first].option;
    size_t earlier = options_count(options, option) - added;
    if (!earlier)
        return true;
    options->count = first;
    bool same = earlier == added;
    for (size_t i = 0; same && i < added; i++)
        same = same_value(options_get(options, option, i), &options->settings[first + i]);
    return same || refuse_conflict(option, error);
}

size_t options_count(const struct options *options, enum option option)
{
    size_t count = 0;
    for (size_t i = 0; i < options->count; i++)
        count += options->settings[i].option == option;
    return count;
}

const struct setting *options_get(const struct options *options, enum option option, size_t key)
{
    const struct setting *found = NULL;
    for (size_t i = 0, seen = 0; i < options->count && seen <= key; i++) {
        if (options->settings[i].option == option) {
            found = &options->settings[i];
            seen++;
        }
    }
    return found;
}

size_t options_number(const struct options *options, enum option option, size_t key,
                      size_t otherwise)
{
    const struct setting *setting = options_get(options, option, key);
    return setting ? setting->number : otherwise;
}

void options_apply(const struct options *options, struct query *query)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct rule *rule = &rules[options->settings[i].option];
        if (rule->member.size) // the machine is little-endian
            memcpy((char *)query + rule->member.offset, &options->settings[i].number,
                   rule->member.size);
    }
}

static bool refuse_for(const struct operation *operation, const struct rule *rule,
                       struct error *error)
{
    const struct operation *taker = NULL;
    size_t takers = 0;
    for (const struct operation *each = operations; each < operations + OPERATIONS; each++) {
        taker = each->takes & rule->needs ? each : taker;
        takers += taker == each;
    }
    return error_option(error, "%s is %s for /v1/%s", rule->name, takers == 1 ? "only" : "not",
                        takers == 1 ? taker->name : operation->name);
}

bool options_check(const struct options *options, const struct operation *operation,
                   struct error *error)
{
    size_t keys = max_size(options_count(options, OPTION_BY), 1);
    if (keys + options_count(options, OPTION_GROUP) + !!options_count(options, OPTION_WEIGHT) >
        QUERY_MAX_COLUMNS)
        return refuse_columns(error);
    size_t counts[OPTION_COUNT] = {0};
    for (size_t i = 0; i < options->count; i++)
        counts[options->settings[i].option]++;
    if (counts[OPTION_Q] > QUERY_MAX_QUANTILES)
        return refuse_quantiles(error);
    if (!counts[OPTION_Q] && operation->takes & TAKES_QUANTILES)
        return error_option(error, "q is needed, as in ?q=0.5 for the median");
    if (!counts[OPTION_AMONG] && operation->takes & TAKES_SEARCH)
        return error_option(error, "among is needed, as in ?among=3 to search the first 3 keys");
    for (size_t i = 0; i < options->count; i++) {
        const struct setting *setting = &options->settings[i];
        const struct rule *rule = &rules[setting->option];
        size_t count = counts[setting->option];
        if (rule->needs & ~operation->takes)
            return refuse_for(operation, rule, error);
        if (rule->is_list || count == 1 || (rule->per_key && count == keys))
            continue;
        if (rule->per_key && keys > 1)
            return error_option(error,
                                "%s has %zu values for the %zu keys in by; give one for all, "
                                "or one for each",
                                rule->name, count, keys);
        if (!same_value(setting, options_get(options, setting->option, 0)))
            return refuse_conflict(setting->option, error);
    }
    return true;
}
