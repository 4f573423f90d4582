#include "core/base/machine.h"

#include "core/base/numbers.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

// The `field`th word of a file as a number; 0 if there is none, as for "max" and -1.
static size_t read_number(const char *directory, const char *name, int field)
{
    char path[2 * PATH_MAX], line[64] = "";
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    char *at = fgets(line, sizeof line, file);
    fclose(file);
    long long number = 0;
    for (int i = 0; at && i <= field; i++)
        number = strtoll(at, &at, 10);
    return number > 0 ? (size_t)number : 0;
}

static size_t core_limit(const char *group)
{
    size_t quota = read_number(group, "cpu.max", 0) + read_number(group, "cpu.cfs_quota_us", 0);
    size_t period = read_number(group, "cpu.max", 1) + read_number(group, "cpu.cfs_period_us", 0);
    return quota && period ? divide_up(quota, period) : SIZE_MAX;
}

static size_t memory_limit(const char *group)
{
    size_t limit =
        read_number(group, "memory.max", 0) + read_number(group, "memory.limit_in_bytes", 0);
    return limit ? limit : SIZE_MAX;
}

// The least limit over the process's groups, of either version, and all their ancestors.
static size_t least_limit(const char *root, size_t (*limit_of)(const char *group))
{
    char line[1024], group[PATH_MAX];
    snprintf(group, sizeof group, "%s/proc/self/cgroup", root);
    FILE *file = fopen(group, "r");
    if (!file)
        return SIZE_MAX;

    size_t least = SIZE_MAX;
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *path = strsep(&rest, "\n");
        for (bool more = path != NULL; more;) {
            snprintf(group, sizeof group, "%s/sys/fs/cgroup/%s%s", root, controllers, path);
            least = min_size(least, limit_of(group));
            char *slash = strrchr(path, '/');
            more = slash != NULL;
            if (more)
                *slash = '\0';
        }
    }
    fclose(file);
    return least;
}

size_t machine_cores(const char *root)
{
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? (size_t)CPU_COUNT(&allowed)
                       : (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return min_size(cores, least_limit(root, core_limit));
}

size_t machine_memory(const char *root)
{
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return min_size(physical, least_limit(root, memory_limit));
}

size_t thread_number(void)
{
    static _Atomic size_t threads;
    static _Thread_local size_t number;
    if (!number)
        number = ++threads;
    return number;
}

uint64_t thread_random(void)
{
    static _Thread_local uint64_t state;
    if (!state && getrandom(&state, sizeof state, 0) < 0)
        state = (uintptr_t)&state;
    return mix_bits(++state);
}
