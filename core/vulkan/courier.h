// A thread that hands attempts back. Each may wake another thread, which takes longer than all else
// that the engine does for a small job.
#ifndef CORE_VULKAN_COURIER_H
#define CORE_VULKAN_COURIER_H

#include "core/vulkan/context.h"

#include <pthread.h>

struct courier {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    struct attempts bag;
    bool stopping;
};

bool courier_start(struct courier *courier);

// Waits until all have been handed back.
void courier_stop(struct courier *courier);

// Empties the queue. A few attempts are handed back at once, as that is sooner.
void courier_hand_back(struct courier *courier, struct attempts *ended, size_t count);

#endif
