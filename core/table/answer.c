#include "core/table/answer.h"

#include "core/tuning.h"

struct answer {
    const struct table *table;
    struct rows rows; // for indices, the segments as cut to the limit; for ranks, the ties
};

static void write_indices(void *context, struct grain grain)
{
    const struct answer *answer = context;
    const struct table *table = answer->table;
    uint32_t *results = table->job->results;
    EACH_STRETCH (stretch, &answer->rows, grain.begin, grain.end) {
        size_t start = rows_start(&table->segments, stretch.row);
        uint32_t base = table->job->group_count ? 0 : (uint32_t)start;
        for (size_t i = stretch.begin; i < stretch.end; i++)
            results[i] = table->order[start + i - stretch.start] - base;
    }
}

bool answer_indices(const struct table *table)
{
    struct job *job = table->job;
    struct answer answer = {table, {0}};
    if (!rows_cut(&table->segments, job->limit, &job->account, &answer.rows))
        return false;
    size_t total = rows_total(&answer.rows);
    job->kept = job->group_count ? (struct rows){1, total, NULL} : answer.rows;
    if (table->segments.count == 1) {
        job->results = table->order;
        return true;
    }
    job->results = account_alloc(&job->account, job_result_bytes(job));
    if (job->results)
        workers_for(table->workers, total, TUNE_CPU_GRAIN, write_indices, &answer);
    return job->results != NULL;
}

static void write_ordinals(void *context, struct grain grain)
{
    const struct table *table = ((const struct answer *)context)->table;
    uint32_t *results = table->job->results;
    EACH_STRETCH (segment, &table->segments, grain.begin, grain.end)
        for (size_t place = segment.begin; place < segment.end; place++)
            results[table->order[place]] = (uint32_t)(place - segment.start);
}

static void write_tied_ranks(void *context, struct grain grain)
{
    const struct answer *answer = context;
    const struct table *table = answer->table;
    enum ties ties = table->job->ties;
    size_t tie = rows_holding(&answer->rows, grain.begin);
    EACH_STRETCH (segment, &table->segments, grain.begin, grain.end) {
        size_t first_tie =
            segment.begin > segment.start ? rows_from(&answer->rows, segment.start) : tie;
        for (size_t place = segment.begin; place < segment.end; place++) {
            size_t low = rows_start(&answer->rows, tie) - segment.start;
            size_t high = rows_start(&answer->rows, tie + 1) - segment.start - 1;
            size_t rank = ties == TIES_MIN ? low : ties == TIES_MAX ? high : tie - first_tie;
            if (ties == TIES_AVERAGE)
                ((double *)table->job->results)[table->order[place]] = (double)(low + high) / 2;
            else
                ((uint32_t *)table->job->results)[table->order[place]] = (uint32_t)rank;
            tie += table->heads[place + 1];
        }
    }
}

bool answer_ranks(const struct table *table)
{
    struct job *job = table->job;
    struct runs whole = runs_whole(table), ties = {0};
    bool ordinal = job->ties == TIES_ORDINAL;
    job->kept = job->rows;
    job->results = account_alloc(&job->account, job_result_bytes(job));
    if (!job->results || (!ordinal && !runs_find(table, &whole, 1, NULL, NULL, &ties)))
        return false;
    workers_for(table->workers, table->size, TUNE_CPU_GRAIN,
                ordinal ? write_ordinals : write_tied_ranks, &(struct answer){table, ties.rows});
    return true;
}
