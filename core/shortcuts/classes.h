// A class is the rows that tie. If a table has few, they are found by hashing, and only one row of
// each is sorted.
#ifndef CORE_SHORTCUTS_CLASSES_H
#define CORE_SHORTCUTS_CLASSES_H

#include "core/engine/scheduler.h"

struct classes {
    void *codes; // each row's class, counted in their order; NULL if there are too many
    unsigned code_size;
    size_t rows, count;
    struct segments groups; // of the classes: those of each group, or all as one
};

static inline size_t class_of(const struct classes *classes, size_t row)
{
    return classes->code_size == sizeof(uint16_t) ? ((const uint16_t *)classes->codes)[row]
                                                  : ((const uint32_t *)classes->codes)[row];
}

#define TOO_MANY_CLASSES SIZE_MAX

// These look at `count` of the query's columns, from `first`. Its groups count as such only if
// those are all of its columns. The second finds none if there seem to be over `most`.
bool classes_estimate(const struct query *query, size_t first, size_t count,
                      struct schedule *schedule, struct account *account, size_t *estimate);
bool classes_find_few(struct classes *classes, const struct query *query, size_t first,
                      size_t count, size_t most, struct schedule *schedule,
                      struct account *account);

static inline bool classes_find(struct classes *classes, const struct query *query, size_t first,
                                size_t count, struct schedule *schedule, struct account *account)
{
    return classes_find_few(classes, query, first, count, SIZE_MAX, schedule, account);
}

// It sorts as the columns that it was found from do.
static inline struct column classes_column(const struct classes *classes)
{
    return (struct column){dtype_find(KIND_UNSIGNED, classes->code_size),
                           .only.values = classes->codes};
}

struct class_counts {
    struct heads heads; // as a sort would find them
    size_t grain, stride;
    uint32_t *before; // for each grain, `stride` apart, the rows that each class has had before it
};

// The heads' positions are of each class's first row, or else its last.
bool classes_count(const struct classes *classes, bool of_last, struct thread_pool *threads,
                   struct account *account, struct class_counts *counts);

#endif
