#include "core/vulkan/courier.h"

static void hand_back(struct attempts *ended)
{
    for (struct attempt *attempt; (attempt = attempts_pop(ended));)
        attempt->done(attempt);
}

static void *deliver(void *argument)
{
    struct courier *courier = argument;
    pthread_setname_np(pthread_self(), "courier");
    for (bool stopping = false; !stopping;) {
        pthread_mutex_lock(&courier->lock);
        while (!courier->bag.first && !courier->stopping)
            pthread_cond_wait(&courier->woken, &courier->lock);
        struct attempts bag = courier->bag;
        courier->bag.first = NULL;
        stopping = courier->stopping;
        pthread_mutex_unlock(&courier->lock);
        hand_back(&bag);
    }
    return NULL;
}

bool courier_start(struct courier *courier)
{
    *courier =
        (struct courier){.lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};
    return pthread_create(&courier->thread, NULL, deliver, courier) == 0;
}

void courier_stop(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    courier->stopping = true;
    pthread_mutex_unlock(&courier->lock);
    pthread_cond_signal(&courier->woken);
    pthread_join(courier->thread, NULL);
}

void courier_hand_back(struct courier *courier, struct attempts *ended, size_t count)
{
    if (count < TUNE_COURIER_LEAST) {
        hand_back(ended);
        return;
    }
    pthread_mutex_lock(&courier->lock);
    attempts_append(&courier->bag, ended);
    pthread_mutex_unlock(&courier->lock);
    pthread_cond_signal(&courier->woken);
}
