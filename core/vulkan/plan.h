// Turns some of a job's rows, a piece, into the copies and dispatches that sort them.
#ifndef CORE_VULKAN_PLAN_H
#define CORE_VULKAN_PLAN_H

#include "core/vulkan/kernels.h"
#include "core/vulkan/memory.h"
#include "shaders/interface.h"

// A batch runs its steps phase by phase. The numbering is the same for every job, so that like
// steps of different jobs meet in one dispatch.
enum {
    SELECT_LEVELS = 16,
    SCAN_LEVELS = 5,
    PASS_PHASES = 1 + SCAN_LEVELS + 1,

    PHASE_UPLOAD = 0,
    PHASE_SELECT,
    PHASE_PASSES = PHASE_SELECT + SELECT_LEVELS,
    PHASE_ROWS = PHASE_PASSES + 8 * PASS_PHASES,
    PHASE_DOWNLOAD,
};

enum { PIECE_MOST_LISTED = 1 << 15 }; // about the most entries in all of a piece's lists

// Ragged rows of one size class.
struct row_list {
    struct gpu_row *entries;
    uint32_t count;
    uint32_t offset; // in the table of batch `batch`
    uint64_t batch;
};

struct dispatch_step {
    const struct kernel *kernel;
    uint32_t groups;
    struct row_list *list; // NULL for equal rows
    struct gpu_run run;
};

struct copy_step {
    char *host;
    struct place imported; // the device's view of `host`, if it has one
    struct place device;
    size_t size;
};

struct step {
    unsigned phase;
    int64_t cost; // in nanoseconds, on the device that core/tuning.h describes
    union {
        struct copy_step copy; // in the first and last phases
        struct dispatch_step dispatch;
    };
};

struct piece {
    struct vulkan_job *job;
    size_t end_row;
    struct piece *next;
    struct buffer *scratch;
    size_t scratch_size;
    struct gpu_row *entries;
    struct row_list lists[MOST_ROW_KERNELS + 2]; // the row kernels', long rows' tiles, long rows
    size_t steps_taken, step_count;
    struct step steps[PHASE_DOWNLOAD + MOST_ROW_KERNELS]; // in order of phase
};

// Plans about `budget` of work from the job's next row: at least one row, however long.
// NULL if there is no memory for it at present.
struct piece *piece_plan(struct vulkan_job *job, const struct kernels *kernels, struct heap *heap,
                         int64_t budget);

// The device must be done with the piece.
void piece_free(struct piece *piece, struct heap *heap);

// About the cost of all the steps of a sort whose keys are on the host.
int64_t plan_estimate(const struct sort *sort);

static inline bool step_is_copy(const struct step *step)
{
    return step->phase == PHASE_UPLOAD || step->phase == PHASE_DOWNLOAD;
}

#endif
