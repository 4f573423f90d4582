#include "core/table/rounds.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/table/compare.h"

struct packer {
    struct sorted_table *table;
    const struct query *query;
    bool grouping; // the column at hand is a group's
    struct round round;
};

static bool is_on_host(const struct sorted_table *table)
{
    return table->sorter == &table->host.sorter;
}

static size_t limit_now(const struct packer *packer)
{
    return packer->grouping ? NO_LIMIT : packer->query->limit;
}

static bool flush(struct packer *packer, bool final)
{
    struct round *round = &packer->round;
    struct sorter *sorter = packer->table->sorter;
    const struct host_sorter *host = &packer->table->host;
    if (!round->bits)
        return true;
    round->final = final && !round->group_bits;
    round->limit = limit_now(packer);
    if (!is_on_host(packer->table))
        schedule_credit_device(host->schedule, sorter->tied);
    bool sorted = schedule_check_wanted(host->schedule, host->account->error) &&
                  sorter->methods->sort(sorter, round);
    round->field_count = round->bits = round->group_bits = 0;
    return sorted;
}

// A code that does not fit in this word goes on in the next.
static bool add_code(struct packer *packer, struct bit_field field, unsigned bits)
{
    struct round *round = &packer->round;
    const struct sorter *sorter = packer->table->sorter;
    while (bits && sorter->tied) {
        if (round->bits == sorter->room) {
            if (!flush(packer, false))
                return false;
            continue;
        }
        field.bits = (unsigned)min_size(bits, sorter->room - round->bits);
        field.from = bits -= field.bits;
        round->fields[round->field_count++] = field;
        round->bits += field.bits;
        round->group_bits = packer->grouping ? round->bits : round->group_bits;
    }
    return true;
}

// Nulls take the code next to the values' in a column's first part, or a bit of their own if the
// values have every code. Low bits that all the values have in common are left out.
static bool add_part(struct packer *packer, const struct column *column, unsigned part,
                     struct column_stats stats)
{
    uint64_t varying = stats.ones & stats.zeros;
    if (stats.low > stats.high)
        return true;
    struct bit_field field = {column, stats.low, UINT64_MAX, .part = part};
    field.shift = varying ? (unsigned)__builtin_ctzll(varying) : 0;
    uint64_t greatest = (stats.high - stats.low) >> field.shift;
    if (part > 0 || !(stats.flags & STATS_HAS_NULL))
        return add_code(packer, field, bit_width(greatest));

    struct bit_field nullable = field;
    bool full = greatest == UINT64_MAX;
    uint64_t codes = full ? 1 : greatest + 1;
    nullable.mask = full ? 0 : UINT64_MAX;
    nullable.bias = column->order.nulls_first;
    nullable.null_code = column->order.nulls_first ? 0 : codes;
    return add_code(packer, nullable, bit_width(codes)) && (!full || add_code(packer, field, 64));
}

// Sorting a word first leaves fewer rows to measure, and often none. That pays if the word has
// little room left, or if it is only selected from.
static bool is_better_sorted_first(const struct packer *packer)
{
    const struct sorter *sorter = packer->table->sorter;
    const struct query *query = packer->query;
    bool selects = !query->group_count && query->segments.count == 1 &&
                   query->limit <= sorter->tied / TUNE_TABLE_SELECT_RATIO;
    return selects || packer->round.bits + TUNE_TABLE_SPARE_BITS >= sorter->room;
}

static bool pack_part(struct packer *packer, const struct column *column, unsigned part,
                      struct column_stats *stats)
{
    struct sorter *sorter = packer->table->sorter;
    *stats = STATS_EMPTY;
    if (is_better_sorted_first(packer) && !flush(packer, false))
        return false;
    return !sorter->tied || (sorter->methods->measure(sorter, column, part, stats) &&
                             add_part(packer, column, part, *stats));
}

// Each part costs a device two batches, however few rows are left.
static bool is_too_deep_for_device(const struct packer *packer, unsigned part)
{
    bool small = segments_total(&packer->query->segments) <= TUNE_STRING_RUN;
    bool busy = packer->table->sorter->tied > TUNE_STRING_RUN;
    return part >= (small  ? TUNE_STRING_PARTS / 4
                    : busy ? TUNE_STRING_MAX_PARTS
                           : 2 * TUNE_STRING_PARTS);
}

// One thread compares a run, so long runs go on in rounds.
static bool is_better_compared(const struct host_sorter *host, unsigned part)
{
    return part >= TUNE_STRING_MAX_PARTS || (part > 0 && host->sorter.tied <= TUNE_STRING_FEW) ||
           (part >= TUNE_STRING_PARTS && host->runs.segments.length <= TUNE_STRING_RUN);
}

bool table_move_to_host(struct sorted_table *table, size_t limit)
{
    struct sorter *device = table->sorter;
    if (is_on_host(table))
        return true;
    if (!host_open(&table->host, device, limit))
        return false;
    table->host.schedule->device_wait += device->methods->close(device);
    table->sorter = &table->host.sorter;
    return true;
}

// Padded with zeros, strings can tie and yet differ only if one ends in a zero.
static bool pack_strings(struct packer *packer, const struct column *column)
{
    struct sorted_table *table = packer->table;
    struct column_stats stats = {.longest = 1};
    bool needs_lengths = false;
    for (unsigned part = 0; (size_t)part * 8 < stats.longest; part++) {
        if (!is_on_host(table) && is_too_deep_for_device(packer, part) &&
            !(flush(packer, false) && table_move_to_host(table, limit_now(packer))))
            return false;
        if (is_on_host(table) && is_better_compared(&table->host, part))
            return flush(packer, false) &&
                   compare_runs(&table->host, column, packer->grouping, limit_now(packer));
        if (!pack_part(packer, column, part, &stats))
            return false;
        needs_lengths |= stats.flags & STATS_ENDS_IN_ZERO;
    }
    return !needs_lengths || pack_part(packer, column, PART_LENGTH, &stats);
}

static bool pack_column(struct packer *packer, const struct column *column)
{
    if (column_has_strings(column))
        return pack_strings(packer, column);
    size_t parts = column->layout == LAYOUT_WIDE_INTEGERS ? column->width / 8 + 1 : 1;
    for (unsigned part = 0; part < parts; part++)
        if (!pack_part(packer, column, part, &(struct column_stats){0}))
            return false;
    return true;
}

bool rounds_sort(struct sorted_table *table)
{
    const struct query *query = table->host.query;
    struct packer packer;
    packer.table = table;
    packer.query = query;
    packer.round.field_count = packer.round.bits = packer.round.group_bits = 0;
    for (size_t i = 0; i < query->column_count; i++) {
        // The host can select within each group, once the groups are apart.
        bool selects = i == query->group_count && query->limit != NO_LIMIT && is_on_host(table);
        packer.grouping = i < query->group_count;
        if ((selects && !flush(&packer, false)) || !pack_column(&packer, &query->columns[i]))
            return false;
    }
    return flush(&packer, query->ties == TIES_ORDINAL);
}
