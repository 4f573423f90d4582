#include "daemon/service/descriptors.h"

#include "core/base/numbers.h"
#include "core/engine/scheduler.h"
#include "daemon/log/log.h"
#include "daemon/net/linger.h"
#include "daemon/net/listener.h"
#include "daemon/shm/regions.h"
#include "daemon/shm/share.h"

#include <dirent.h>
#include <sys/resource.h>

enum {
    SURPLUS = 1024,
    ADMIN_CONNECTIONS = 256,
    FOR_FILES = 8,    // those that we or a library open for a moment
    FOR_DRIVER = 64,  // Vulkan's device nodes, caches and fences
    THREADS_PART = 4, // I/O threads get at most one in this many descriptors
    MINOR_PART = 16,  // and each minor use one in this many, until --max-connections is met
};

static size_t raise_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

// The standard three, and any others that were inherited.
static size_t count_open(void)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return 3;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count - 1; // the directory's own
}

static size_t count_fixed(const struct config *config)
{
    return count_open() + FOR_FILES + (config->engine == ENGINE_CPU ? 0 : FOR_DRIVER) +
           LISTENER_DESCRIPTORS + (config->max_shared ? SHARE_DESCRIPTORS : 0) +
           (config->admin_listen ? LISTENER_DESCRIPTORS + IO_THREAD_DESCRIPTORS : 0);
}

static size_t take(size_t *left, size_t wanted)
{
    size_t taken = min_size(*left, wanted);
    *left -= taken;
    return taken;
}

static void divide_sockets(const struct config *config, struct descriptor_quotas *quotas,
                           size_t left)
{
    size_t admin = config->admin_listen != NULL;
    size_t shares = config->max_shared > 0;
    const struct {
        size_t *quota, wanted;
    } minor[] = {
        {&quotas->main.surplus, SURPLUS},
        {&quotas->main.lingering, LINGER_MAX_SOCKETS},
        {&quotas->admin.max_connections, admin * ADMIN_CONNECTIONS},
        {&quotas->admin.surplus, admin * SURPLUS},
        {&quotas->admin.lingering, admin * LINGER_MAX_SOCKETS},
        {&quotas->regions, shares * REGIONS_MAX},
        {&quotas->waiting_clients, shares * 2 * SHARE_MAX_WAITING},
    };
    _Static_assert(COUNT_OF(minor) <= MINOR_PART / 2, "jobs must keep half of the sockets");
    size_t part = left / MINOR_PART;
    for (size_t i = 0; i < COUNT_OF(minor); i++)
        *minor[i].quota = take(&left, min_size(minor[i].wanted, part));
    quotas->main.max_connections = take(&left, config->max_connections);
    for (size_t i = 0; i < COUNT_OF(minor); i++)
        *minor[i].quota += take(&left, minor[i].wanted - *minor[i].quota);
    quotas->waiting_clients /= 2;
}

static void warn_if_lowered(const char *flag, size_t wanted, size_t given, size_t limit)
{
    if (given < wanted)
        log_say(LEVEL_WARN,
                "%s is lowered from %zu to %zu, to fit the limit of %zu open files (ulimit -n)",
                flag, wanted, given, limit);
}

bool descriptors_divide(const struct config *config, struct descriptor_quotas *quotas,
                        struct error *error)
{
    size_t limit = raise_limit(), fixed = count_fixed(config);
    size_t least = fixed + 2UL * MINOR_PART; // every quota is then at least one
    if (limit < least)
        return error_invalid(error,
                             "the limit on open files (ulimit -n) is %zu, but must be at least %zu",
                             limit, least);
    size_t left = limit - fixed;
    *quotas = (struct descriptor_quotas){
        .main.threads = min_size(config->io_threads, left / THREADS_PART / IO_THREAD_DESCRIPTORS),
        .admin.threads = config->admin_listen != NULL};
    divide_sockets(config, quotas, left - quotas->main.threads * IO_THREAD_DESCRIPTORS);
    warn_if_lowered("--io-threads", config->io_threads, quotas->main.threads, limit);
    warn_if_lowered("--max-connections", config->max_connections, quotas->main.max_connections,
                    limit);
    return true;
}
