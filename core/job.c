#include "core/job.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/shortcuts/presorted.h"

void job_open(struct job *job, const struct operation *operation, struct context *context)
{
    *job = (struct job){
        .account = {.pool = context->pool, .error = &job->error},
        .operation = operation,
        .query.limit = NO_LIMIT,
        .schedule = {.scheduler = &context->scheduler, .engine = ENGINE_AUTO},
    };
}

void job_close(struct job *job)
{
    account_close(&job->account);
}

// Whether the job is the engines' primitive and nothing more.
static bool is_plain(const struct job *job)
{
    const struct query *query = &job->query;
    return job->operation->primitive && query->column_count == 1 && !query->group_count &&
           !query->offset && column_is_plain(query->columns);
}

size_t job_answer_size(const struct job *job, const struct segments *segments)
{
    size_t kept = min_size(segments_total(segments),
                           segments->count *
                               page_length(segments->length, job->query.among, job->query.limit));
    struct answer answer = {0};
    operation_describe(job->operation, &job->query, &answer);
    size_t count = answer.summarizes ? segments->count * job->query.quantile_count : kept;
    return count * (answer_value_size(&answer) + (answer.indexing ? sizeof *answer.indices : 0)) +
           (answer.has_inverse ? segments_total(segments) * sizeof *answer.inverse : 0);
}

size_t job_scratch_size(const struct job *job, const struct segments *segments)
{
    const struct schedule *schedule = &job->schedule;
    struct engine *engine = schedule->scheduler->device;
    if (!engine || engine->id != schedule->engine)
        engine = schedule->scheduler->cpu;
    size_t size = job->query.column_count > 1 ? 8 : dtypes[job->query.columns[0].dtype].size;
    return engine->methods->scratch(engine, segments, (unsigned)min_size(size, 8)) +
           (is_plain(job) ? 0 : segments_total(segments) * operation_bytes_a_row(&job->query));
}

void job_name_answer(struct job *job)
{
    operation_describe(job->operation, &job->query, &job->answer);
}

static bool prepare_sort(struct job *job)
{
    const struct query *query = &job->query;
    struct answer *answer = &job->answer;
    if (job->sort.account)
        return true;
    if (!segments_cut(&query->segments, query->limit, &job->account, &answer->segments))
        return false;
    struct sort sort = {
        .account = &job->account,
        .code = key_code_of(query->columns[0].dtype, query->columns[0].order),
        .keys = query->columns[0].only.values,
        .segments = query->segments,
        .kept = answer->segments,
        .wants_keys = job->operation->returns_keys,
    };
    if (!answer_allocate(answer, &job->account, schedule_memory_for_results(&job->schedule, &sort)))
        return false;
    sort.results = answer->values;
    job->sort = sort;
    return true;
}

// A device that is named finds for itself that keys are in order.
static bool sort_plain(struct job *job)
{
    bool may_skip = !job->operation->returns_keys && job->query.limit == NO_LIMIT &&
                    job->schedule.engine != ENGINE_VULKAN && !job->schedule.attempt_failed;
    bool answered = false;
    if (may_skip && !presorted_answer(&job->query, &job->schedule, &job->account, table_indices,
                                      &job->answer, &answered))
        return false;
    return answered || (prepare_sort(job) && schedule_sort(&job->schedule, &job->sort));
}

// A device keeps what it has sorted only if it sorts that as a table.
static bool leaves_residence(const struct job *job)
{
    return job->schedule.residence &&
           schedule_prefers_device(&job->schedule, &job->query, &job->account,
                                   table_estimate(&job->query));
}

bool job_perform(struct job *job)
{
    if (!operation_check(job->operation, &job->query, &job->error) ||
        !schedule_check_engine(&job->schedule, &job->error))
        return false;
    if (is_plain(job) && !leaves_residence(job))
        return sort_plain(job);
    return job->operation->perform(&job->query, &job->schedule, &job->account, &job->answer);
}

bool job_perform_if_brief(struct job *job)
{
    struct schedule *schedule = &job->schedule;
    if (!operation_check(job->operation, &job->query, &job->error) ||
        (is_plain(job) && !prepare_sort(job)))
        return true;
    if (is_plain(job)
            ? !schedule_is_brief(schedule, &job->sort)
            : schedule->engine == ENGINE_VULKAN || table_estimate(&job->query) > TUNE_INLINE_NS ||
                  job_answer_size(job, &job->query.segments) > TUNE_INLINE_BYTES)
        return false;
    if (schedule->engine == ENGINE_AUTO) // or a change in load could yet make this thread wait
        schedule->engine = ENGINE_CPU;
    job_perform(job);
    return true;
}

bool job_submit(struct job *job, void (*done)(void *context, bool ended), void *context)
{
    return is_plain(job) && schedule_submit(&job->schedule, &job->sort, done, context);
}

// A device that did the whole sort has, by that, vouched for all that was read before.
bool job_must_settle(const struct job *job)
{
    bool vouched = job->sort.account && job->schedule.keys_sorted_by[ENGINE_VULKAN];
    return !vouched && schedule_must_settle(&job->schedule, &job->account);
}

bool job_check_intact(struct job *job)
{
    return account_check_intact(&job->account);
}

bool job_run(struct job *job)
{
    job_name_answer(job);
    bool performed = job_perform(job);
    if (job_must_settle(job))
        schedule_settle(&job->schedule);
    return job_check_intact(job) && performed; // damage explains any other failure
}
