// A series is the keys of one segment or group, in input order, each as one word that has its
// order.
#ifndef CORE_SERIES_SERIES_H
#define CORE_SERIES_SERIES_H

#include "core/shortcuts/classes.h"

#define MISSING_WORD UINT64_MAX

// It starts zeroed but for what is asked.
struct series {
    const struct query *query; // prepared
    struct schedule *schedule;
    struct account *account;
    size_t limit;        // of each segment's rows, or of the table's, that are gathered
    bool orders_missing; // NaNs and nulls have their own words, and not MISSING_WORD
    bool wants_positions, wants_places;
    enum slab_kind kind; // for the words

    struct classes groups; // of all the rows; no codes if the query has none
    uint32_t *ranks;       // of all the rows, if their keys have no words of their own

    struct segments segments; // one for each of the query's, or each group in order
    uint64_t *words;          // followed by a cache line to spare
    uint32_t *positions;      // of each word's row, if wanted or if there are ranks
    uint32_t *places;         // of each row's word, if wanted and if there are groups
    uint32_t *first_rows;     // of the groups
};

bool series_gather(struct series *series);

// With the groups that it has been given, and with no ranks. It leaves no words if one cannot stand
// for some key, which must be one number.
bool series_try_gather(struct series *series);

// The words of any rows, gathered or not. Those that are missing are marked as nulls.
void series_read(const struct series *series, size_t first, size_t count, struct parts *parts);

// A stable sort of each segment of words, to their indices unless it `wants_words`.
bool series_sort(const struct series *series, const uint64_t *words, struct segments segments,
                 bool wants_words, void *results);

static inline struct thread_pool *series_threads(const struct series *series)
{
    return series->schedule->scheduler->threads;
}

// Covers 0 to `count`, and fails if the job has been cancelled.
bool series_loop(const struct series *series, size_t count, size_t step, grain_function *function,
                 void *context);

#endif
