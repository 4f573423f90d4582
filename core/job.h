// One caller's work: what was asked, its answer, and its dealings with the scheduler.
// A job belongs to one thread at a time, and has failed if its error is set.
#ifndef CORE_JOB_H
#define CORE_JOB_H

#include "core/context.h"
#include "core/operations/operation.h"

// For an answer and its scratch, before the columns are known.
enum { JOB_TYPICAL_BYTES_A_KEY = 28 };

struct job {
    struct account account; // holds the keys, the answer and all else
    struct error error;

    const struct operation *operation;
    struct query query;
    struct answer answer;

    struct schedule schedule;
    struct sort sort; // if one is all that the job is
};

// It may not move, and must be closed.
void job_open(struct job *job, const struct operation *operation, struct context *context);
void job_close(struct job *job);

// Once the query is complete, and before the job is performed.
void job_name_answer(struct job *job);

// Memory beyond the keys, were they in these segments: of the answer, and about that of the work.
size_t job_answer_size(const struct job *job, const struct segments *segments);
size_t job_scratch_size(const struct job *job, const struct segments *segments);

// Checks the query, and works out an answer that is final: no loss of a device can have touched it.
bool job_run(struct job *job);

// The steps of that, for a caller that cannot wait for them all. After job_perform, the device may
// have yet to settle, as core/engine/scheduler.h explains. The answer is final once it has, if the
// job is then intact.
bool job_perform(struct job *job);
bool job_must_settle(const struct job *job);
bool job_check_intact(struct job *job);

// For threads that may not wait. Performs the job only if that takes a moment; false if it did not.
bool job_perform_if_brief(struct job *job);

// After job_perform_if_brief declined: hands the job to the device, if that is all it needs.
// `done` is then called on some thread. Unless the job has `ended`, it still needs job_perform.
bool job_submit(struct job *job, void (*done)(void *context, bool ended), void *context);

#endif
