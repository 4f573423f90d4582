#include "core/table/host.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"

struct finding {
    struct column_stats stats;
    size_t fault;
};

struct measuring {
    const struct host_sorter *host;
    const struct column *column;
    unsigned part;
    struct finding *findings; // for each grain
};

static struct column_stats stats_of(const struct column *column, const struct parts *parts,
                                    size_t count)
{
    struct column_stats stats = STATS_EMPTY;
    for (size_t i = 0; i < count; i++) {
        uint64_t null = -(uint64_t)parts->nulls[i], value = parts->values[i];
        stats.low = (value | null) < stats.low ? value | null : stats.low;
        stats.high = (value & ~null) > stats.high ? value & ~null : stats.high;
        stats.ones |= value & ~null;
        stats.zeros |= ~(value | null);
        stats.flags |= (uint32_t)null & STATS_HAS_NULL;
    }
    for (size_t i = 0; column_has_strings(column) && i < count; i++) {
        struct text string = parts->strings[i];
        stats.longest = (uint32_t)max_size(stats.longest, string.length);
        if (string.length && !string.bytes[string.length - 1])
            stats.flags |= STATS_ENDS_IN_ZERO;
    }
    return stats;
}

static void measure_grain(void *context, struct grain grain)
{
    const struct measuring *measuring = context;
    struct finding finding = {STATS_EMPTY, SIZE_MAX};
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        uint32_t room[COLUMN_BLOCK];
        struct parts parts;
        column_read(measuring->column, measuring->part,
                    host_positions(measuring->host, at, count, room), at, count, &parts);
        finding.stats = stats_union(finding.stats, stats_of(measuring->column, &parts, count));
        finding.fault = min_size(finding.fault, parts.fault);
    }
    measuring->findings[grain.index] = finding;
}

// Once rows have moved, fetching a string costs more than sorting all 64 bits of its part does.
static struct column_stats assume_stats(const struct host_sorter *host, unsigned part)
{
    size_t longest = host->longest, depth = (size_t)part * 8;
    size_t bytes = min_size(longest - min_size(depth, longest), 8);
    uint64_t varying = bytes ? UINT64_MAX << (64 - 8 * bytes) : 0;
    return (struct column_stats){0, varying, varying, varying, .longest = (uint32_t)longest};
}

// Two rows share an offset, and a sample may hold only the second.
static size_t first_to_share(const struct column *column, size_t fault)
{
    struct parts parts = {.fault = SIZE_MAX};
    if (fault && column->layout == LAYOUT_OFFSET_BYTES)
        column_read(column, 0, NULL, fault - 1, 1, &parts);
    return min_size(fault, parts.fault);
}

bool host_measure(struct sorter *sorter, const struct column *column, unsigned part,
                  struct column_stats *stats)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    if (column_has_strings(column) && part != PART_LENGTH && part &&
        host->last_measured == column && !host->pristine) {
        *stats = assume_stats(host, part);
        return true;
    }
    size_t step = parallel_step(host->threads, sorter->tied, TUNE_CPU_GRAIN);
    size_t grains = divide_up(sorter->tied, step);
    struct finding *findings = account_alloc(host->account, grains * sizeof *findings);
    if (!findings)
        return false;
    parallel_for(host->threads, sorter->tied, step, measure_grain,
                 &(struct measuring){host, column, part, findings});
    size_t fault = SIZE_MAX;
    *stats = STATS_EMPTY;
    for (size_t i = 0; i < grains; i++) {
        *stats = stats_union(*stats, findings[i].stats);
        fault = min_size(fault, findings[i].fault);
    }
    account_free(host->account, findings);
    host->last_measured = column;
    host->longest = stats->longest;
    return fault == SIZE_MAX ||
           error_invalid(host->account->error, "column %s at position %zu points outside its %s",
                         column->name, first_to_share(column, fault),
                         column->dictionary ? "dictionary" : "data");
}
