// A table sorted on the host. The runs that tie are the segments of each round's sort.
#ifndef CORE_TABLE_HOST_H
#define CORE_TABLE_HOST_H

#include "core/engine/scheduler.h"
#include "core/table/runs.h"

struct host_sorter {
    struct sorter sorter;
    const struct query *query;
    struct schedule *schedule;
    struct account *account;

    struct thread_pool *threads;
    struct sort_state state; // with a head at `size` too
    bool pristine;           // each place still has its own position, and `order` may be unset
    struct runs runs;        // that tie
    bool has_runs_aside;     // which tie too, but have no more of the column at hand
    struct runs groups;      // found when they are needed
    struct segments ties;    // all of them, once its heads have been listed
    const struct column *last_measured;
    size_t longest; // of its strings that still tie, at most
};

// Its query, schedule and account are set. It gets a sort state that has yet to be filled in.
bool host_allocate(struct host_sorter *host);

// That, and then it goes on from where `from` is, or else from the start.
bool host_open(struct host_sorter *host, struct sorter *from, size_t limit);

// For every run between these heads.
struct search host_search(const struct host_sorter *host, const uint8_t *heads);

// After heads were added.
bool host_find_ties(struct host_sorter *host, size_t limit, bool groups_changed);

// Finds again the runs that were set aside.
bool host_recall_runs(struct host_sorter *host, size_t limit);

// The query's segments, or the groups so far. NULL for want of memory.
const struct segments *host_segments(struct host_sorter *host);

// The positions of some of the places that tie, counted through the runs. Returns NULL if they
// count up from `begin`; or else `room`, filled.
const uint32_t *host_positions(const struct host_sorter *host, size_t begin, size_t count,
                               uint32_t *room);

// Its methods.
bool host_measure(struct sorter *sorter, const struct column *column, unsigned part,
                  struct column_stats *stats);
bool host_sort(struct sorter *sorter, const struct round *round);
bool host_indices(struct sorter *sorter, struct answer *answer);
bool host_ranks(struct sorter *sorter, struct answer *answer);
bool host_heads(struct sorter *sorter, bool of_groups, struct heads *heads);

// Fills in the order if it is still unset.
void host_fill_order(struct host_sorter *host);

#endif
