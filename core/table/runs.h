// Runs of places, found between marks.
#ifndef CORE_TABLE_RUNS_H
#define CORE_TABLE_RUNS_H

#include "core/base/threads.h"
#include "core/data/segments.h"

struct runs {
    struct segments segments; // the runs, packed together
    uint32_t *places;         // where each begins
};

struct search {
    struct thread_pool *threads;
    struct account *account;
    const uint8_t *heads; // set where a run begins, and at `size`
    size_t size;
    size_t least;                    // places in a run that is wanted
    const struct segments *segments; // if set, a run must also begin within `limit` of its segment
    size_t limit;
};

// Looks only `within` those runs, unless that is NULL.
bool runs_find(const struct search *search, const struct runs *within, struct runs *found);

static inline void runs_free(struct account *account, struct runs *runs)
{
    account_free(account, runs->places);
    runs->places = NULL;
}

#endif
