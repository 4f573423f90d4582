#include "daemon/service/metrics.h"

#include "core/base/clock.h"
#include "core/base/machine.h"

#include <stdlib.h>

const unsigned metrics_statuses[METRICS_STATUSES] = {200, 204, 400, 401, 403, 404, 405,
                                                     408, 410, 413, 415, 499, 503, 500};
const double metrics_latency_bounds[METRICS_BUCKETS - 1] = {
    1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30};

struct metrics *metrics_create(void)
{
    return calloc(1, sizeof(struct metrics));
}

void metrics_destroy(struct metrics *metrics)
{
    free(metrics);
}

static struct metrics_shard *own_shard(struct metrics *metrics)
{
    return &metrics->shards[thread_number() % METRICS_SHARDS];
}

void metrics_count_request(struct metrics *metrics, enum route route, unsigned status)
{
    size_t index = 0;
    while (index + 1 < METRICS_STATUSES && metrics_statuses[index] != status)
        index++;
    own_shard(metrics)->requests[route][index]++;
}

void metrics_count_job(struct metrics *metrics, enum engine_id engine, size_t keys, bool shared)
{
    struct metrics_shard *shard = own_shard(metrics);
    shard->jobs[engine]++;
    shard->keys[engine] += keys;
    if (shared)
        shard->shared_jobs++;
}

void metrics_time_stages(struct metrics *metrics, const int64_t times[STAGES])
{
    struct metrics_shard *shard = own_shard(metrics);
    for (size_t stage = 0; stage < STAGES; stage++) {
        size_t bucket = 0;
        while (bucket + 1 < METRICS_BUCKETS &&
               (double)times[stage] > metrics_latency_bounds[bucket] * SECOND)
            bucket++;
        shard->latencies[stage][bucket]++;
        shard->nanoseconds[stage] += (size_t)times[stage];
    }
}

size_t metrics_total(const atomic_size_t *counter)
{
    size_t sum = 0;
    for (size_t shard = 0; shard < METRICS_SHARDS; shard++)
        sum +=
            *(const atomic_size_t *)((const char *)counter + shard * sizeof(struct metrics_shard));
    return sum;
}
