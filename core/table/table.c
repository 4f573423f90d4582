#include "core/table/table.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/table/collation.h"

bool table_indices(struct sorted_table *sorted, struct answer *answer)
{
    return sorted->sorter->methods->indices(sorted->sorter, answer);
}

bool table_ranks(struct sorted_table *sorted, struct answer *answer)
{
    return sorted->sorter->methods->ranks(sorted->sorter, answer);
}

bool table_segments(struct sorted_table *sorted, struct answer *answer)
{
    const struct segments *segments =
        table_move_to_host(sorted, 0) ? host_segments(&sorted->host) : NULL;
    if (!segments)
        return false;
    host_fill_order(&sorted->host);
    answer->segments = *segments;
    answer->values = sorted->host.state.order;
    return true;
}

int64_t table_estimate(const struct query *query)
{
    size_t keys = segments_total(&query->segments) + query->segments.count, cost = 0;
    for (size_t i = 0; i < query->column_count; i++)
        cost += (2 * column_likely_parts(&query->columns[i], keys) - 1) * TUNE_TABLE_KEY_PS;
    bool selects =
        !query->group_count && query->limit <= query->segments.length / TUNE_CPU_SELECT_RATIO;
    return (int64_t)(keys * (selects ? TUNE_TABLE_KEY_PS / 2 : cost) / 1000) +
           collation_estimate(query);
}

// Its order and heads, and a round's positions, words and results. Clustering needs no more.
size_t table_bytes_a_row(const struct query *query)
{
    const struct column *first = query->columns;
    bool narrow = query->column_count == 1 && first->layout == LAYOUT_NUMBERS;
    return 3 * sizeof(uint32_t) + 1 + (narrow ? dtypes[first->dtype].size : sizeof(uint64_t));
}

static bool sort_and_read(struct sorted_table *table, table_reader *read, struct answer *answer)
{
    bool answered = rounds_sort(table) && read(table, answer);
    struct residence *residence = table->host.schedule->residence;
    if (answered && residence && residence->answer == answer && read == table_indices &&
        table->sorter->methods->leave_residence)
        table->sorter->methods->leave_residence(table->sorter, residence);
    table->host.schedule->device_wait += table->sorter->methods->close(table->sorter);
    return answered;
}

bool table_answer_among(const struct query *query, struct subset rows, struct schedule *schedule,
                        struct account *account, table_reader *read, struct answer *answer)
{
    struct query among = *query;
    among.segments = (struct segments){1, rows.count, NULL};
    struct sorted_table table = {{.query = &among, .schedule = schedule, .account = account},
                                 &table.host.sorter};
    if (!host_open(&table.host, NULL, NO_LIMIT))
        return false;
    table.host.pristine = false;
    memcpy(table.host.state.order, rows.positions, rows.count * sizeof *rows.positions);
    return sort_and_read(&table, read, answer);
}

bool table_answer(const struct query *query, struct schedule *schedule, struct account *account,
                  table_reader *read, struct answer *answer)
{
    struct sorted_table table = {
        .host = {.query = query, .schedule = schedule, .account = account},
        .sorter = schedule_open_sorter(schedule, query, account, table_estimate(query)),
    };
    if (table.sorter && sort_and_read(&table, read, answer))
        return true;
    if (table.sorter && !schedule_may_start_afresh(schedule, account))
        return false;
    bool afresh = table.sorter;
    table.sorter = &table.host.sorter;
    bool answered = host_open(&table.host, NULL, NO_LIMIT) && sort_and_read(&table, read, answer);
    // A device also gives up at a value that points nowhere, which says nothing of its health.
    if (afresh && !error_is_callers(account->error))
        schedule->scheduler->fallbacks++;
    return answered;
}
