#include "daemon/http/metrics_page.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "daemon/log/log.h"
#include "daemon/net/listener.h"
#include "daemon/service/metrics.h"

static const char *const stage_names[STAGES] = {"upload", "queue",    "decode", "sort",
                                                "encode", "download", "total"};

static void print_requests(FILE *out, const char *name, const struct server *server)
{
    for (enum route route = 0; route < ROUTES; route++) {
        for (size_t i = 0; i < METRICS_STATUSES; i++) {
            size_t count = metrics_total(&server->metrics->shards->requests[route][i]);
            if (count ||
                (route_is_job(route) && (metrics_statuses[i] == 200 || metrics_statuses[i] == 503)))
                fprintf(out, "%s{route=\"%s\",status=\"%u\"} %zu\n", name, route_path(route).text,
                        metrics_statuses[i], count);
        }
    }
}

static void print_by_engine(FILE *out, const char *name, const atomic_size_t *counters)
{
    for (enum engine_id engine = ENGINE_VULKAN; engine <= ENGINE_CPU; engine++)
        fprintf(out, "%s{engine=\"%s\"} %zu\n", name, engine_names[engine],
                metrics_total(&counters[engine]));
}

static void print_jobs(FILE *out, const char *name, const struct server *server)
{
    print_by_engine(out, name, server->metrics->shards->jobs);
}

static void print_keys(FILE *out, const char *name, const struct server *server)
{
    print_by_engine(out, name, server->metrics->shards->keys);
}

static void print_stages(FILE *out, const char *name, const struct server *server)
{
    const struct metrics_shard *first = server->metrics->shards;
    for (size_t stage = 0; stage < STAGES; stage++) {
        const char *label = stage_names[stage];
        size_t count = 0;
        for (size_t bucket = 0; bucket + 1 < METRICS_BUCKETS; bucket++) {
            count += metrics_total(&first->latencies[stage][bucket]);
            fprintf(out, "%s_bucket{stage=\"%s\",le=\"%g\"} %zu\n", name, label,
                    metrics_latency_bounds[bucket], count);
        }
        count += metrics_total(&first->latencies[stage][METRICS_BUCKETS - 1]);
        fprintf(out, "%s_bucket{stage=\"%s\",le=\"+Inf\"} %zu\n", name, label, count);
        fprintf(out, "%s_sum{stage=\"%s\"} %.9f\n%s_count{stage=\"%s\"} %zu\n", name, label,
                (double)metrics_total(&first->nanoseconds[stage]) / SECOND, name, label, count);
    }
}

static const struct vulkan_counters *counters_of(const struct server *server)
{
    static struct vulkan_counters none;
    return server_vulkan(server) ? vulkan_counters(server_vulkan(server)) : &none;
}

static void print_batch_sizes(FILE *out, const char *name, const struct server *server)
{
    const struct vulkan_counters *counters = counters_of(server);
    size_t count = 0;
    for (size_t bucket = 0; bucket + 1 < VULKAN_BATCH_SIZES; bucket++)
        fprintf(out, "%s_bucket{le=\"%u\"} %zu\n", name, 1U << bucket,
                count += counters->batch_sizes[bucket]);
    count += counters->batch_sizes[VULKAN_BATCH_SIZES - 1];
    fprintf(out, "%s_bucket{le=\"+Inf\"} %zu\n%s_sum %zu\n%s_count %zu\n", name, count, name,
            counters->batched_jobs, name, count);
}

static void print_queues(FILE *out, const char *name, const struct server *server)
{
    fprintf(out, "%s{queue=\"threads\"} %zu\n%s{queue=\"vulkan\"} %zu\n", name,
            workers_waiting(server->workers), name,
            server_vulkan(server) ? server_vulkan(server)->attempts : 0);
}

static void print_label(FILE *out, const char *name, const char *value, char end)
{
    fprintf(out, "%s=\"", name);
    for (; *value; value++)
        fprintf(out, strchr("\\\"\n", *value) ? "\\%c" : "%c", *value == '\n' ? 'n' : *value);
    fprintf(out, "\"%c", end);
}

static void print_device(FILE *out, const char *name, const struct server *server)
{
    if (!server_vulkan(server))
        return;
    const struct device_info *device = vulkan_device(server_vulkan(server));
    fprintf(out, "%s{", name);
    print_label(out, "name", device->name, ',');
    print_label(out, "type", device_type_names[device->type], ',');
    print_label(out, "driver", device->driver, '}');
    fputs(" 1\n", out);
}

static void print_build(FILE *out, const char *name, const struct server *server)
{
    fprintf(out, "%s{version=\"%s\",instructions=\"%s\"} 1\n", name, ARGSORTD_VERSION,
            instruction_names[server->context.cpu.instructions]);
}

static void print_reloads(FILE *out, const char *name, const struct server *server)
{
    fprintf(out, "%s{result=\"ok\"} %zu\n%s{result=\"failed\"} %zu\n", name,
            server->secrets.reloads, name, server->secrets.failed_reloads);
}

static void print_expiry(FILE *out, const char *name, const struct server *server)
{
    if (server->config.tls_cert)
        fprintf(out, "%s %lld\n", name, (long long)server->secrets.certificate.expiry);
}

#define VALUE(expression) .value = (double)(expression)

void metrics_print(struct server *server, FILE *out)
{
    const struct vulkan_counters *vulkan = counters_of(server);
    const struct listener *listener = server->listener;
    struct engine *engine = server_vulkan(server);
    struct pool_stats pool = pool_stats(server->context.pool);
    const struct {
        const char *name, *type, *help;
        void (*print)(FILE *, const char *, const struct server *);
        double value;
    } table[] = {
        {"requests_total", "counter", "Requests; 408 is a stalled client, 499 one that hung up.",
         .print = print_requests},
        {"jobs_total", "counter", "Jobs done, by the engine that did them.", .print = print_jobs},
        {"keys_total", "counter", "Keys, or table rows, in those jobs.", .print = print_keys},
        {"stage_seconds", "histogram", "Time that jobs spent in each stage.",
         .print = print_stages},
        {"jobs_in_flight", "gauge", "Jobs between their headers and the end of their replies.",
         VALUE(server->jobs)},
        {"queue_depth", "gauge", "Jobs waiting for a thread, or on the device.",
         .print = print_queues},
        {"connections", "gauge", "Open connections.",
         VALUE(listener ? listener_connections(listener) : 0)},
        {"memory_limit_bytes", "gauge", "The budget, --memory.", VALUE(pool.limit)},
        {"memory_used_bytes", "gauge", "Memory that jobs hold.", VALUE(pool.charged)},
        {"memory_resident_bytes", "gauge", "Memory that jobs hold or that is kept for reuse.",
         VALUE(pool.resident)},
        {"memory_slabs_mapped_total", "counter", "Fresh blocks taken from the system.",
         VALUE(pool.slabs_mapped)},
        {"shared_jobs_total", "counter", "Jobs done that named an input or an output.",
         VALUE(metrics_total(&server->metrics->shards->shared_jobs))},
        {"shared_regions", "gauge", "Regions that are mapped.", VALUE(server->regions.count)},
        {"shared_bytes", "gauge", "Their size.", VALUE(server->regions.bytes)},
        {"shared_limit_bytes", "gauge", "Its bound, --max-shared.",
         VALUE(server->config.max_shared)},
        {"shared_waiting", "gauge", "Connections to the share socket that have yet to send a line.",
         VALUE(share_waiting(server->share))},
        {"fallbacks_total", "counter", "Sorts that the device failed and the CPU redid.",
         VALUE(server->context.scheduler.fallbacks)},
        {"vulkan_up", "gauge", "Whether the Vulkan engine takes jobs.",
         VALUE(engine_available(engine))},
        {"vulkan_batches_total", "counter", "Queue submissions that carried jobs.",
         VALUE(vulkan->batches)},
        {"vulkan_dispatches_total", "counter", "Dispatches in those.", VALUE(vulkan->dispatches)},
        {"vulkan_batch_jobs", "histogram", "Jobs in each batch.", .print = print_batch_sizes},
        {"vulkan_busy_seconds_total", "counter", "Time that the device worked, by its own clock.",
         VALUE((double)vulkan->busy_ns / SECOND)},
        {"vulkan_allocations_total", "counter", "Allocations and imports of Vulkan memory.",
         VALUE(vulkan->allocations)},
        {"vulkan_memory_bytes", "gauge", "Device memory held.", VALUE(vulkan->device_bytes)},
        {"vulkan_imported_bytes", "gauge", "Host memory that the device has been given.",
         VALUE(vulkan->imported_bytes)},
        {"vulkan_faults_total", "counter", "Times that the device was lost or hung.",
         VALUE(vulkan->faults)},
        {"vulkan_rebuilds_total", "counter", "Times that it was rebuilt.", VALUE(vulkan->rebuilds)},
        {"reloads_total", "counter", "Times that the tokens or the certificate were read again.",
         .print = print_reloads},
        {"reload_failing", "gauge", "Whether their files are bad, and the old ones are in use.",
         VALUE(secrets_failing(&server->secrets))},
        {"certificate_expiry_seconds", "gauge", "When the certificate chain expires, in Unix time.",
         .print = print_expiry},
        {"log_lines_dropped_total", "counter", "Lines over the ration, or that found no room.",
         VALUE(log_lines_dropped())},
        {"device_info", "gauge", "The Vulkan device.", .print = print_device},
        {"build_info", "gauge", "The version, and the CPU engine's instructions.",
         .print = print_build},
    };
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        char name[64];
        snprintf(name, sizeof name, "argsortd_%s", table[i].name);
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, table[i].help, name, table[i].type);
        if (table[i].print)
            table[i].print(out, name, server);
        else
            fprintf(out, "%s %.15g\n", name, table[i].value);
    }
}
