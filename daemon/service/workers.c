#include "daemon/service/workers.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

#include <pthread.h>
#include <stdlib.h>

static const size_t tier_ceilings[] = {4 * MIB, 64 * MIB, SIZE_MAX};

enum {
    TIERS = COUNT_OF(tier_ceilings),
    MIN_WORKERS = 4, // workers also wait for the GPU, so even one core needs a few
};

struct tier {
    struct workers *workers;
    pthread_cond_t posted;
    struct task *first, **last;
};

struct workers {
    pthread_mutex_t lock;
    struct tier tiers[TIERS];
    size_t waiting;
    bool stopping;
    size_t count;
    pthread_t threads[];
};

static void *serve_tier(void *argument)
{
    struct tier *tier = argument;
    struct workers *workers = tier->workers;
    pthread_setname_np(pthread_self(), "worker");
    pthread_mutex_lock(&workers->lock);
    while (tier->first || !workers->stopping) {
        struct task *task = tier->first;
        if (!task) {
            pthread_cond_wait(&tier->posted, &workers->lock);
            continue;
        }
        tier->first = task->next;
        if (!tier->first)
            tier->last = &tier->first;
        workers->waiting--;
        pthread_mutex_unlock(&workers->lock);
        task->perform(task->context);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

struct workers *workers_create(size_t threads)
{
    size_t wanted = TIERS * max_size(threads, MIN_WORKERS);
    struct workers *workers = calloc(1, sizeof *workers + wanted * sizeof(pthread_t));
    if (!workers)
        return NULL;
    workers->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    for (struct tier *tier = workers->tiers; tier < workers->tiers + TIERS; tier++)
        *tier = (struct tier){workers, PTHREAD_COND_INITIALIZER, NULL, &tier->first};
    for (; workers->count < wanted; workers->count++) {
        if (pthread_create(&workers->threads[workers->count], NULL, serve_tier,
                           &workers->tiers[workers->count % TIERS]) != 0) {
            workers_destroy(workers);
            return NULL;
        }
    }
    return workers;
}

void workers_destroy(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    for (size_t tier = 0; tier < TIERS; tier++)
        pthread_cond_broadcast(&workers->tiers[tier].posted);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    free(workers);
}

size_t workers_waiting(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    size_t waiting = workers->waiting;
    pthread_mutex_unlock(&workers->lock);
    return waiting;
}

size_t workers_tier(size_t weight)
{
    size_t tier = 0;
    while (tier + 1 < TIERS && weight > tier_ceilings[tier])
        tier++;
    return tier;
}

void workers_post(struct workers *workers, struct task *task, size_t weight)
{
    struct tier *tier = &workers->tiers[workers_tier(weight)];
    task->next = NULL;
    pthread_mutex_lock(&workers->lock);
    *tier->last = task;
    tier->last = &task->next;
    workers->waiting++;
    pthread_cond_signal(&tier->posted);
    pthread_mutex_unlock(&workers->lock);
}

void workers_expire(struct workers *workers)
{
    struct task *expired = NULL;
    int64_t now = clock_now();
    pthread_mutex_lock(&workers->lock);
    for (struct tier *tier = workers->tiers; tier < workers->tiers + TIERS; tier++) {
        tier->last = &tier->first;
        for (struct task *task; (task = *tier->last);) {
            if (now <= task->deadline && !is_cancelled(task->token)) {
                tier->last = &task->next;
                continue;
            }
            *tier->last = task->next;
            task->next = expired;
            expired = task;
            workers->waiting--;
        }
    }
    pthread_mutex_unlock(&workers->lock);
    for (struct task *next; expired; expired = next) {
        next = expired->next;
        expired->perform(expired->context);
    }
}
