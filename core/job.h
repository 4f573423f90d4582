// One caller's work, as a codec describes it and the scheduler carries it out.
#ifndef CORE_JOB_H
#define CORE_JOB_H

#include "core/seal.h"
#include "core/vulkan/vulkan.h"

enum operation { OPERATION_ARGSORT, OPERATION_SORT, OPERATION_RANK };
enum ties { TIES_ORDINAL, TIES_MIN, TIES_MAX, TIES_DENSE, TIES_AVERAGE };

enum { JOB_MOST_COLUMNS = 64 };

struct column {
    enum dtype dtype;
    struct order order;
    const void *values;   // aligned; whatever lies under a null is not read
    const uint8_t *nulls; // a byte for each value, set for a null; NULL if there are none
};

struct job {
    struct account account; // holds the values, and all else
    struct error error;

    enum operation operation; // a sort is of one numeric column, with no nulls
    enum ties ties;
    enum engine engine;
    size_t limit;
    struct rows rows;
    struct column *columns; // the most significant first
    size_t column_count;
    size_t group_count;    // the first columns partition the table, which is then a single row
    struct seal body_seal; // if it covers the values, the scheduler need not checksum them

    // Indices or ranks as uint32, average ranks as doubles, or keys; in the shape of `kept`.
    void *results;
    struct rows kept;
    size_t keys_sorted_by[ENGINE_CPU + 1];
    enum engine last_engine;
    int64_t queue_time, sort_time;

    // The scheduler's own.
    struct sort sort;
    struct vulkan_job attempt;
    bool attempted;
    struct seal seal;
    int64_t submitted;
    void (*done)(struct job *job, bool ended);
};

static inline unsigned job_result_size(const struct job *job)
{
    if (job->operation == OPERATION_SORT)
        return dtypes[job->columns[0].dtype].size;
    return job->ties == TIES_AVERAGE ? sizeof(double) : sizeof(uint32_t);
}

static inline size_t job_result_bytes(const struct job *job)
{
    return rows_total(&job->kept) * job_result_size(job);
}

// A table's rounds may go to different engines; the one that sorted the most keys did the job.
static inline enum engine job_engine(const struct job *job)
{
    size_t vulkan = job->keys_sorted_by[ENGINE_VULKAN], cpu = job->keys_sorted_by[ENGINE_CPU];
    return vulkan == cpu ? job->last_engine : vulkan > cpu ? ENGINE_VULKAN : ENGINE_CPU;
}

#endif
