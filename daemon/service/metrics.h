// Counts of requests and their times, for /metrics. Any thread may call these functions.
#ifndef DAEMON_SERVICE_METRICS_H
#define DAEMON_SERVICE_METRICS_H

#include "core/engine/engine.h"
#include "daemon/service/routes.h"

enum stage {
    STAGE_UPLOAD,
    STAGE_QUEUE,
    STAGE_DECODE,
    STAGE_SORT,
    STAGE_ENCODE,
    STAGE_DOWNLOAD,
    STAGE_TOTAL,
    STAGES,
};

enum { METRICS_SHARDS = 32, METRICS_STATUSES = 14, METRICS_BUCKETS = 15 };

extern const unsigned metrics_statuses[METRICS_STATUSES]; // the last stands for any other
extern const double metrics_latency_bounds[METRICS_BUCKETS - 1];

// Threads count apart, so that they do not fight over cache lines.
struct metrics_shard {
    atomic_size_t requests[ROUTES][METRICS_STATUSES];
    atomic_size_t jobs[ENGINE_IDS], keys[ENGINE_IDS], shared_jobs;
    atomic_size_t latencies[STAGES][METRICS_BUCKETS], nanoseconds[STAGES];
    char gap[64];
};

struct metrics {
    struct metrics_shard shards[METRICS_SHARDS];
};

struct metrics *metrics_create(void);
void metrics_destroy(struct metrics *metrics);

void metrics_count_request(struct metrics *metrics, enum route route, unsigned status);
void metrics_count_job(struct metrics *metrics, enum engine_id engine, size_t keys, bool shared);
void metrics_time_stages(struct metrics *metrics, const int64_t times[STAGES]);

// The sum over all shards of a counter in the first.
size_t metrics_total(const atomic_size_t *counter);

#endif
