// Copies that are too large for the cache to be of use.
#ifndef CORE_MEMORY_COPY_H
#define CORE_MEMORY_COPY_H

#include "core/base/numbers.h"
#include "core/base/threads.h"

// Saves reading the lines that it overwrites, and evicts nothing.
void copy_past_cache(char *to, const char *from, size_t size);

// Writes pieces end to end. Only whole lines can go past the cache, so it holds back the last.
struct outflow {
    char *to;
    bool passes_cache;
    size_t held;
    char line[CACHE_LINE];
};

void outflow_open(struct outflow *outflow, char *to, bool passes_cache);
void outflow_add(struct outflow *outflow, const char *from, size_t size);
void outflow_close(struct outflow *outflow);

// For any size.
void copy_in_parallel(struct thread_pool *threads, char *to, const char *from, size_t size);

#endif
