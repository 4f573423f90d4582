#include "core/operations/operation.h"

static void describe_indices(const struct query *query, struct answer *answer)
{
    (void)query;
    answer->dtype = DTYPE_UINT32;
}

static void describe_keys(const struct query *query, struct answer *answer)
{
    answer->dtype = query->columns[0].dtype;
}

static void describe_ranks(const struct query *query, struct answer *answer)
{
    answer->nullable = query->keeps_missing;
    answer->whole = query->keeps_missing && query->ties != TIES_AVERAGE;
    answer->dtype =
        query->keeps_missing || query->ties == TIES_AVERAGE ? DTYPE_FLOAT64 : DTYPE_UINT32;
}

static void describe_counts(const struct query *query, struct answer *answer)
{
    describe_indices(query, answer);
    answer->indexing = INDEXES_EACH_RESULT;
}

static void describe_quantiles(const struct query *query, struct answer *answer)
{
    const struct column *key = &query->columns[query->group_count];
    bool has_numbers =
        key->layout == LAYOUT_NUMBERS && key->dtype < DTYPE_STRING && key->dtype != DTYPE_BOOL;
    answer->dtype = query->picks_keys && has_numbers ? key->dtype : DTYPE_FLOAT64;
    answer->summarizes = answer->nullable = true;
    answer->indexing = query->group_count ? INDEXES_EACH_ROW : INDEXES_NOTHING;
}

const struct operation operations[OPERATIONS] = {
    [OPERATION_ARGSORT] = {"argsort", "indices", TAKES_ORDER | TAKES_LIMIT, .primitive = true,
                           .describe = describe_indices, .perform = page_indices},
    [OPERATION_SORT] = {"sort", "keys", TAKES_ORDER | TAKES_LIMIT, .primitive = true,
                        .returns_keys = true, .describe = describe_keys, .perform = page_keys},
    [OPERATION_RANK] = {"rank", "ranks", TAKES_ORDER | TAKES_TIES, .describe = describe_ranks,
                        .perform = rank_keys},
    [OPERATION_UNIQUE] = {"unique", "counts", TAKES_ORDER | TAKES_LIMIT,
                          .describe = describe_counts, .perform = unique_keys},
    [OPERATION_QUANTILE] = {"quantile", "quantiles", TAKES_QUANTILES,
                            .describe = describe_quantiles, .perform = quantile_keys},
};
