#include "core/scheduler.h"

#include "core/clock.h"
#include "core/numbers.h"
#include "core/table/table.h"
#include "core/tuning.h"

#include <errno.h>
#include <semaphore.h>

// Whether the job is the engines' primitive and nothing more.
static bool is_plain(const struct job *job)
{
    return job->operation != OPERATION_RANK && job->column_count == 1 && !job->group_count &&
           !job->columns[0].nulls && job->columns[0].dtype != DTYPE_STRING;
}

size_t scheduler_scratch(const struct scheduler *scheduler, const struct job *job,
                         const struct rows *rows)
{
    unsigned size = dtypes[job->columns[0].dtype].size;
    return cpu_estimate_scratch(&scheduler->cpu, rows, size) +
           (is_plain(job) ? 0 : rows_total(rows) * (TABLE_BYTES_A_ROW + size));
}

static bool prepare(struct job *job)
{
    struct sort *sort = &job->sort;
    if (sort->account)
        return true;
    *sort = (struct sort){
        .account = &job->account,
        .code = key_code_of(job->columns[0].dtype, job->columns[0].order),
        .keys = job->columns[0].values,
        .rows = job->rows,
        .wants_keys = job->operation == OPERATION_SORT,
    };
    return rows_cut(&job->rows, job->limit, &job->account, &sort->kept) &&
           (sort->results = account_alloc(&job->account, sort_output_bytes(sort)));
}

static enum engine route(struct scheduler *scheduler, const struct job *job,
                         const struct sort *sort)
{
    if (job->engine != ENGINE_AUTO)
        return job->engine;
    struct vulkan_engine *vulkan = scheduler->vulkan;
    if (!vulkan || cpu_estimate_work(sort) <= TUNE_GPU_HAND_OFF_NS ||
        vulkan_device(vulkan)->type == DEVICE_SOFTWARE || !vulkan_available(vulkan))
        return ENGINE_CPU;
    int64_t threads = (int64_t)workers_threads(scheduler->cpu.workers);
    int64_t on_cpu = cpu_estimate_time(&scheduler->cpu, sort);
    int64_t rivals = scheduler->cpu_backlog / threads;
    on_cpu += rivals < on_cpu * threads ? rivals : on_cpu * threads;
    // Each job on the device stands for a caller whose transfers take cores from the CPU engine.
    int64_t callers = (int64_t)vulkan_counters(vulkan)->jobs_waiting;
    on_cpu += on_cpu * TUNE_CALLER_CORES * (callers < threads ? callers : threads) / threads;
    return vulkan_estimate(vulkan, sort) < on_cpu ? ENGINE_VULKAN : ENGINE_CPU;
}

static bool submit(struct scheduler *scheduler, struct job *job, const struct sort *sort,
                   void (*done)(struct vulkan_job *), void *context)
{
    job->attempt = (struct vulkan_job){
        .sort = sort, .done = done, .context = context, .outcome = VULKAN_UNAVAILABLE};
    job->attempted = true;
    struct text keys = {sort->keys, sort_input_bytes(sort)};
    if (job->engine == ENGINE_AUTO)
        job->seal = seal_covers(&job->body_seal, sort->keys)
                        ? job->body_seal
                        : seal_make(scheduler->cpu.workers, keys);
    job->submitted = clock_now();
    return scheduler->vulkan && vulkan_submit(scheduler->vulkan, &job->attempt);
}

static void credit(struct job *job, enum engine engine, const struct sort *sort)
{
    job->keys_sorted_by[engine] += rows_total(&sort->rows);
    job->last_engine = engine;
}

static bool conclude_attempt(struct job *job)
{
    job->attempted = job->attempt.outcome != VULKAN_SORTED;
    if (job->attempted)
        return false;
    job->queue_time += job->attempt.started - job->submitted;
    credit(job, ENGINE_VULKAN, job->attempt.sort);
    return true;
}

static void wake_waiter(struct vulkan_job *attempt)
{
    sem_post(attempt->context);
}

static bool sort_on_vulkan(struct scheduler *scheduler, struct job *job, const struct sort *sort)
{
    sem_t done;
    sem_init(&done, 0, 0);
    if (submit(scheduler, job, sort, wake_waiter, &done))
        while (sem_wait(&done) != 0 && errno == EINTR)
            continue;
    sem_destroy(&done);
    return conclude_attempt(job);
}

static bool refuse_vulkan(const struct scheduler *scheduler, struct job *job)
{
    static const char *const causes[] = {
        [VULKAN_UNAVAILABLE] = "its device is being rebuilt",
        [VULKAN_NO_MEMORY] = "it has no memory for this job",
        [VULKAN_LOST] = "its device failed during this job",
    };
    if (!account_could_hold(&job->account, job->attempt.memory_lacking))
        return false;
    return error_set(&job->error, ERROR_BUSY,
                     "the vulkan engine is unavailable: %s; engine=auto would use the CPU",
                     scheduler->vulkan ? causes[job->attempt.outcome] : "no device is in use");
}

// Makes a sort that the device failed fit to run on the CPU.
static bool recover(struct scheduler *scheduler, struct job *job, struct sort *sort)
{
    job->attempted = false;
    if (job->engine == ENGINE_VULKAN)
        return refuse_vulkan(scheduler, job);
    scheduler->fallbacks++;
    if (job->attempt.outcome != VULKAN_LOST)
        return true;
    if (!seal_holds(scheduler->cpu.workers, &job->seal))
        return error_set(&job->error, ERROR_BUSY,
                         "the device failed and damaged this job's keys; send it again");
    account_free(sort->account, sort->results);
    sort->results = account_alloc(sort->account, sort_output_bytes(sort));
    return sort->results != NULL;
}

bool scheduler_sort(struct scheduler *scheduler, struct job *job, struct sort *sort)
{
    if (rows_total(&sort->kept) == 0)
        return true;
    if (!job->attempted && route(scheduler, job, sort) == ENGINE_VULKAN &&
        sort_on_vulkan(scheduler, job, sort))
        return true;
    if (job->attempted && !recover(scheduler, job, sort))
        return false;

    // Counting the briefest sorts would cost more than knowing of them is worth.
    int64_t work = cpu_estimate_work(sort);
    if (work > TUNE_GPU_HAND_OFF_NS)
        scheduler->cpu_backlog += work;
    bool sorted = cpu_sort(&scheduler->cpu, sort);
    if (work > TUNE_GPU_HAND_OFF_NS)
        scheduler->cpu_backlog -= work;
    credit(job, ENGINE_CPU, sort);
    return sorted;
}

static void publish(struct job *job)
{
    job->results = job->sort.results;
    job->kept = job->sort.kept;
}

bool scheduler_run(struct scheduler *scheduler, struct job *job)
{
    // A job with nothing to sort reaches no engine, but answers as the one it named would.
    job->last_engine = job->engine == ENGINE_VULKAN ? ENGINE_VULKAN : ENGINE_CPU;
    if (job->engine == ENGINE_VULKAN && !job->attempted &&
        !(scheduler->vulkan && vulkan_available(scheduler->vulkan))) {
        job->attempt.outcome = VULKAN_UNAVAILABLE;
        return refuse_vulkan(scheduler, job);
    }

    int64_t start = clock_now(), queued = job->queue_time;
    bool plain = is_plain(job);
    bool ran = plain ? prepare(job) && scheduler_sort(scheduler, job, &job->sort)
                     : table_run(scheduler, job);
    if (plain)
        publish(job);
    job->sort_time += clock_now() - start - (job->queue_time - queued);
    return ran;
}

bool scheduler_run_if_brief(struct scheduler *scheduler, struct job *job)
{
    if (!is_plain(job)) {
        if (job->engine == ENGINE_VULKAN || table_estimate(job) > TUNE_INLINE_NS)
            return false;
    } else if (!prepare(job)) {
        return true;
    } else if (rows_total(&job->sort.kept) > 0 &&
               (cpu_estimate_work(&job->sort) > TUNE_INLINE_NS ||
                route(scheduler, job, &job->sort) == ENGINE_VULKAN)) {
        return false;
    }
    if (job->engine == ENGINE_AUTO) // or a change in load could yet make this thread wait
        job->engine = ENGINE_CPU;
    scheduler_run(scheduler, job);
    return true;
}

static void end_submitted(struct vulkan_job *attempt)
{
    struct job *job = attempt->context;
    bool ended = conclude_attempt(job);
    if (ended) {
        publish(job);
        job->sort_time += clock_now() - attempt->started;
    }
    job->done(job, ended);
}

bool scheduler_submit(struct scheduler *scheduler, struct job *job,
                      void (*done)(struct job *job, bool ended))
{
    job->done = done;
    return is_plain(job) && route(scheduler, job, &job->sort) == ENGINE_VULKAN &&
           submit(scheduler, job, &job->sort, end_submitted, job);
}
