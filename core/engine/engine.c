#include "core/engine/engine.h"

#include "core/base/clock.h"
#include "core/base/tuning.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>

const char *const engine_names[] = {"auto", "vulkan", "cpu"};

static void wake_waiter(struct attempt *attempt)
{
    sem_post(attempt->waiter);
}

// Being woken takes longer than a step of a table does. Under load, others have better use for the
// core.
static bool poll_briefly(const struct engine *engine, sem_t *done)
{
    for (int64_t end = clock_now() + TUNE_SPIN_NS; sem_trywait(done) != 0; sched_yield())
        if (engine->only_by_name || engine->attempts > 1 || clock_now() > end)
            return false;
    return true;
}

void engine_perform(struct engine *engine, struct attempt *attempt)
{
    sem_t done;
    sem_init(&done, 0, 0);
    attempt->done = wake_waiter;
    attempt->waiter = &done;
    engine->methods->start(engine, attempt);
    if (!poll_briefly(engine, &done))
        while (sem_wait(&done) != 0 && errno == EINTR)
            continue;
    attempt->waiter = NULL;
    sem_destroy(&done);
}
