// Copies that are too large for the cache to be of use.
#ifndef CORE_MEMORY_COPY_H
#define CORE_MEMORY_COPY_H

#include "core/base/threads.h"

// Saves reading the lines that it overwrites, and evicts nothing.
void copy_past_cache(char *to, const char *from, size_t size);

// For any size.
void copy_in_parallel(struct thread_pool *threads, char *to, const char *from, size_t size);

#endif
