#include "core/operations/operation.h"

#include "core/table/table.h"

#include <stdio.h>

const struct operation operations[OPERATIONS] = {
    [OPERATION_ARGSORT] = {"argsort", "indices", TAKES_ORDER | TAKES_LIMIT | TAKES_CLUSTER,
                           .primitive = true, .check = page_check, .perform = page_indices},
    [OPERATION_SORT] = {"sort", "keys", TAKES_ORDER | TAKES_LIMIT | TAKES_CLUSTER,
                        .primitive = true, .returns_keys = true, .check = page_check,
                        .describe = page_describe_keys, .perform = page_keys},
    [OPERATION_RANK] = {"rank", "ranks", TAKES_ORDER | TAKES_TIES | TAKES_WINDOW,
                        .check = window_check, .describe = rank_describe, .perform = rank_keys},
    [OPERATION_UNIQUE] = {"unique", "counts", TAKES_ORDER | TAKES_LIMIT | TAKES_KEEP,
                          .check = unique_check, .describe = unique_describe,
                          .perform = unique_keys},
    [OPERATION_QUANTILE] = {"quantile", "quantiles", TAKES_QUANTILES | TAKES_WINDOW,
                            .check = quantile_check, .describe = quantile_describe,
                            .perform = quantile_keys},
    [OPERATION_SEARCH] = {"search", "indices", TAKES_ORDER | TAKES_SEARCH, .check = search_check,
                          .describe = search_describe, .perform = search_keys},
};

const struct operation *operation_find(const char *name)
{
    for (const struct operation *each = operations; each < operations + OPERATIONS; each++)
        if (strcmp(name, each->name) == 0)
            return each;
    return NULL;
}

struct operation_list operation_list(const char *prefix)
{
    struct operation_list list = {""};
    for (size_t i = 0, used = 0; i < OPERATIONS; i++, used = strlen(list.text)) {
        const char *comma = i + 1 < OPERATIONS ? ", " : " or ";
        snprintf(list.text + used, sizeof list.text - used, "%s%s%s", i ? comma : "", prefix,
                 operations[i].name);
    }
    return list;
}

void operation_describe(const struct operation *operation, const struct query *query,
                        struct answer *answer)
{
    answer->name = operation->answer_name;
    answer->dtype = DTYPE_UINT32;
    if (operation->describe)
        operation->describe(query, answer);
}

size_t operation_bytes_a_row(const struct query *query)
{
    const size_t word = sizeof(uint64_t), index = sizeof(uint32_t);
    size_t grouping = query->group_count ? 2 * index + word : 0; // a code, a place and a result
    if (query->window) // tiles have each key up to twice, with its order and two ranks
        return 2 * (word + 3 * index) + grouping;
    if (query->among) // words and positions, before and after their sort
        return 2 * (word + index) + (query->group_count ? index : 0);
    return table_bytes_a_row(query) + (query->is_weighted ? sizeof(double) : 0);
}

bool operation_check(const struct operation *operation, const struct query *query,
                     struct error *error)
{
    bool needs_key = !query->column_count || operation->takes & TAKES_QUANTILES;
    if (query->group_count + needs_key > query->column_count ||
        query->column_count > QUERY_MAX_COLUMNS)
        return error_option(error, "a job needs a key, and may have %d with its groups",
                            QUERY_MAX_COLUMNS);
    if (segments_total(&query->segments) > SEGMENTS_MAX_KEYS ||
        query->segments.count > SEGMENTS_MAX_KEYS)
        return error_set(error, ERROR_TOO_LARGE, "a job may have %zu keys or rows at most",
                         SEGMENTS_MAX_KEYS);
    if (query->group_count && query->segments.count > 1)
        return error_option(error, "group is only for tables");
    if (!(operation->takes & TAKES_LIMIT) && (query->limit != NO_LIMIT || query->offset))
        return error_option(error, "limit and offset are not for %s", operation->name);
    if (operation->returns_keys && (query->column_count > 1 || !column_is_plain(query->columns)))
        return error_invalid(error, "%s returns keys only of one array of numbers",
                             operation->name);
    return !operation->check || operation->check(query, error);
}
