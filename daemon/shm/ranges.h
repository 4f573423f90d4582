// The query options `input` and `output`, which name ranges of regions as ID:OFFSET:LENGTH.
#ifndef DAEMON_SHM_RANGES_H
#define DAEMON_SHM_RANGES_H

#include "api/exchange.h"
#include "daemon/shm/regions.h"

enum { RANGE_INPUT, RANGE_OUTPUT, RANGES };

// As they were written; with no bytes if they were not.
struct ranges {
    struct text values[RANGES];
};

// Which of them an option is, or RANGES.
size_t range_named(struct text name);
bool ranges_add(struct ranges *ranges, size_t which, struct text value, struct error *error);

// Gives the exchange its input and output, and its account their buffers.
bool ranges_resolve(const struct ranges *ranges, struct regions *regions,
                    struct exchange *exchange);

#endif
