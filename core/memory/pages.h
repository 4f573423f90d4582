// Fresh memory takes longer to fault in than to sort in. Threads that write a buffer together would
// each clear the same huge page, all but one in vain, and then go on to the next.
#ifndef CORE_MEMORY_PAGES_H
#define CORE_MEMORY_PAGES_H

#include "core/base/numbers.h"
#include "core/base/threads.h"

#include <sys/uio.h>

#define HUGE_PAGE (2 * MIB)

// For memory that is about to be written: sets a byte of each huge page, on one thread each.
void pages_fault_in(struct thread_pool *threads, const struct iovec *ranges, size_t count);

#endif
