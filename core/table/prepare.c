#include "core/table/prepare.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/table/collation.h"
#include "core/table/table.h"

struct ranking {
    const struct dictionary *dictionary;
    uint32_t *ranks;
    struct missing missing;
};

static void finish_ranks(void *context, struct grain grain)
{
    const struct ranking *ranking = context;
    const struct dictionary *dictionary = ranking->dictionary;
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        struct parts parts;
        column_read(dictionary->entries, 0, NULL, at, count, &parts);
        for (size_t i = at; i < at + count; i++) {
            size_t own = dictionary->entries->order.descending ? dictionary->size - 1 - i : i;
            if (parts_miss(&parts, i - at, ranking->missing))
                ranking->ranks[i] = NULL_ENTRY;
            else if (dictionary->ordered)
                ranking->ranks[i] = (uint32_t)own;
        }
    }
}

static bool rank_dictionary(const struct column *column, bool nans_are_null,
                            struct schedule *schedule, struct account *account)
{
    struct dictionary *dictionary = column->dictionary;
    struct query entries = {
        {1, dictionary->size, NULL}, dictionary->entries, 1, .limit = NO_LIMIT, .ties = TIES_DENSE};
    struct answer ranks = {.dtype = DTYPE_UINT32, .segments = entries.segments};
    dictionary->entries->order = column->order;
    // One to spare, so that even an empty dictionary's have an address on a device.
    size_t size = (dictionary->size + 1) * sizeof(uint32_t);
    ranks.output = (struct iovec){account_alloc(account, size), size};
    if (!(dictionary->ranks = ranks.values = ranks.output.iov_base) ||
        (!dictionary->ordered && !(table_prepare(&entries, schedule, account) &&
                                   table_answer(&entries, schedule, account, table_ranks, &ranks))))
        return false;
    parallel_for(schedule->scheduler->threads, dictionary->size, TUNE_CPU_GRAIN, finish_ranks,
                 &(struct ranking){dictionary, ranks.values,
                                   nans_are_null ? column_missing(dictionary->entries)
                                                 : (struct missing){0}});
    return true;
}

bool table_prepare(const struct query *query, struct schedule *schedule, struct account *account)
{
    if (!collation_apply(query, schedule, account))
        return false;
    for (size_t i = 0; i < query->column_count; i++)
        if (query->columns[i].dictionary &&
            !rank_dictionary(&query->columns[i], query->keeps_missing && i >= query->group_count,
                             schedule, account))
            return false;
    return true;
}
