#include "api/collate.h"

#include "api/text.h"
#include "core/collator.h"
#include "core/numbers.h"

static const struct {
    const char *name, *tag;
} names[] = {{"binary", ""}, {"nocase", "und-u-ks-level2"}, {"natural", "und-u-kn"}};

bool collate_read(struct text value, struct text *tag, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal_folded(value, names[i].name)) {
            *tag = text_of(names[i].tag);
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

bool collate_plan(const struct options *options, struct query *query, struct error *error)
{
    size_t given = options_count(options, OPTION_COLLATE), obstacles = 0;
    size_t keys = query->column_count - query->group_count;
    for (size_t key = 0; given && key < keys; key++) {
        struct column *column = &query->columns[query->group_count + key];
        struct text tag = options_get(options, OPTION_COLLATE, key)->name;
        const char *why = tag.length ? obstacle(column, rows_total(&query->rows)) : NULL;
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
