// Sends each sort where it will end first, and to the CPU if the device fails it.
// Any number of threads may sort at once. A call that fails has set the account's error.
#ifndef CORE_ENGINE_SCHEDULER_H
#define CORE_ENGINE_SCHEDULER_H

#include "core/base/threads.h"
#include "core/engine/engine.h"

struct scheduler {
    struct thread_pool *threads;
    struct engine *cpu;
    struct engine *_Atomic device; // NULL until there is one
    atomic_size_t fallbacks;
    atomic_size_t arrays_moved;    // by the device
    atomic_size_t arrays_resident; // of those, the keys that it had already
};

// One job's dealings with the scheduler. It starts zeroed but for the first three members.
struct schedule {
    struct scheduler *scheduler;
    enum engine_id engine;            // the one asked for
    const struct cancel_token *token; // may be NULL

    struct residence *residence; // if rows will be taken by an answer; or NULL

    size_t keys_sorted_by[ENGINE_IDS];
    int64_t device_wait; // in the device's queue

    // The scheduler's own.
    struct attempt attempt;
    bool attempt_failed;
    int64_t submitted;
    void (*done)(void *context, bool sorted);
    void *context;
};

// Fails if the job is cancelled.
bool schedule_check_wanted(const struct schedule *schedule, struct error *error);

// Fails if the engine that was asked for is not there.
bool schedule_check_engine(const struct schedule *schedule, struct error *error);

// Sorts, waiting for the device if need be.
bool schedule_sort(struct schedule *schedule, struct sort *sort);

// Whether the sort would be on the CPU, and take only a moment.
bool schedule_is_brief(const struct schedule *schedule, const struct sort *sort);

// For threads that may not wait: hands the sort to the device, if that is where it should go.
// `done` is then called on some thread. Unless it is `sorted`, the sort still needs schedule_sort.
bool schedule_submit(struct schedule *schedule, struct sort *sort,
                     void (*done)(void *context, bool sorted), void *context);

// Whether a table should go to the device. `effort` is what the host would need.
bool schedule_prefers_device(const struct schedule *schedule, const struct query *query,
                             const struct account *account, int64_t effort);

// The device's sorter, if it should and can.
struct sorter *schedule_open_sorter(struct schedule *schedule, const struct query *query,
                                    struct account *account, int64_t effort);
void schedule_credit_device(struct schedule *schedule, size_t keys);

// Whether a device may be given rows to take.
bool schedule_may_move(const struct schedule *schedule);

// If so: keeps the moves that it would end sooner than the CPU, and has it do those that it can.
void schedule_moves(const struct schedule *schedule, struct moves *moves, struct account *account);

// After the device's sorter failed: whether the host may sort the table instead.
bool schedule_may_start_afresh(struct schedule *schedule, struct account *account);

// The kind of memory that suits keys of this size, for a sort that is not known yet; and
// the results of one that is.
enum slab_kind schedule_memory_for_keys(const struct schedule *schedule, size_t size);
enum slab_kind schedule_memory_for_results(const struct schedule *schedule,
                                           const struct sort *sort);

// A device may fail some time before that is known. So memory that it could reach can be trusted
// only once it has finished what it was doing, which is called settling, and the account is then
// still intact. If the first says so, the second waits for that, and the third calls `done` after
// it.
bool schedule_must_settle(const struct schedule *schedule, const struct account *account);
void schedule_settle(struct schedule *schedule);
void schedule_settle_later(struct schedule *schedule, void (*done)(void *context, bool settled),
                           void *context);

// A table's rounds may go to different engines; the one that sorted the most keys did the job.
enum engine_id schedule_engine_used(const struct schedule *schedule);

#endif
