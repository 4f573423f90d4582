#include "daemon/shm/bus_errors.h"

#include "core/base/numbers.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

static struct regions *guarded;
static struct sigaction previous;

// With an old size of 0, mremap maps the same shared pages again, and commits nothing.
static bool cover(struct region *region, size_t offset)
{
    struct stand_in stand_in = region->stand_in;
    size_t start = offset - offset % stand_in.size;
    region->slab.unbacked = true;
    return mremap(stand_in.base, 0, min_size(stand_in.size, region->slab.size - start),
                  MREMAP_MAYMOVE | MREMAP_FIXED, region->slab.base + start) != MAP_FAILED;
}

// The region is held by the job that touched it, so its mapping stays as it is. Any other fault
// recurs, and meets the earlier action.
static void handle(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int cause = errno;
    bool covered = false;
    for (struct mapping *each = guarded->mappings; each < guarded->mappings + REGIONS_MAX; each++) {
        const char *base = each->base;
        size_t offset = (uintptr_t)info->si_addr - (uintptr_t)base;
        if (base && offset < each->size && each->base == base)
            covered = cover(each->region, offset);
    }
    if (!covered)
        sigaction(signal, &previous, NULL);
    errno = cause;
}

bool bus_errors_catch(struct regions *regions)
{
    guarded = regions;
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO};
    return sigaction(SIGBUS, &action, &previous) == 0;
}
