#include "daemon/shm/regions.h"

#include "api/text/text.h"
#include "core/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_PARTS = 64 }; // of a region; each may become a mapping, and a process has 65,530

// For daemon/shm/bus_errors.h. The memory is committed now, as there may be none when it is needed.
// Each region has its own, or one caller could read another's keys in it.
static bool set_aside(struct stand_in *stand_in, size_t size)
{
    stand_in->size = round_up(divide_up(size, MAX_PARTS), (size_t)sysconf(_SC_PAGESIZE));
    stand_in->base =
        mmap(NULL, stand_in->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return stand_in->base != MAP_FAILED;
}

enum { SECRET_LENGTH = 32, SLOT_LENGTH = REGION_ID_LENGTH - SECRET_LENGTH };

_Static_assert(REGIONS_MAX <= 1 << 4 * SLOT_LENGTH, "an ID names its slot in hexadecimal");

static size_t slot_of(const char *id)
{
    char digits[SLOT_LENGTH + 1] = "";
    memcpy(digits, id + SECRET_LENGTH, SLOT_LENGTH);
    return strtoul(digits, NULL, 16) % REGIONS_MAX;
}

bool region_check_intact(const struct region *region, struct error *error)
{
    if (region->slab.damaged)
        return error_set(
            error, ERROR_REGION_DAMAGED,
            "a device that could reach this region was lost, and may have overwritten it");
    return !region->slab.unbacked ||
           error_set(error, ERROR_REGION_DAMAGED,
                     "the system had no memory for a page of this region");
}

struct buffer *regions_find(struct regions *regions, struct text id, struct error *error)
{
    pthread_mutex_lock(&regions->lock);
    struct region *region =
        id.length == REGION_ID_LENGTH ? regions->listed[slot_of(id.bytes)] : NULL;
    struct buffer *buffer = NULL;
    if (!region || !text_is_secret(id, text_of(region->id)))
        error_set(error, ERROR_REGION_UNKNOWN, "this daemon does not hold such a region");
    else if (region_check_intact(region, error))
        buffer = buffer_hold(&region->buffer);
    pthread_mutex_unlock(&regions->lock);
    return buffer;
}

// Unmapping takes milliseconds, so it is left to the thread that serves the socket.
static void reclaim(struct buffer *buffer)
{
    struct region *region = (struct region *)buffer->slab;
    struct regions *regions = region->regions;
    pthread_mutex_lock(&regions->lock);
    region->next = regions->unused;
    regions->unused = region;
    eventfd_write(regions->unused_event, 1);
    pthread_mutex_unlock(&regions->lock);
}

// Jobs would fail if pages went missing: so the file may not shrink, and may not be of
// huge pages, which can run out. The seals are asked for first, as no file system can delay that.
static bool measure(int memfd, size_t *size, struct error *error)
{
    struct stat status;
    struct statfs system;
    int seals = fcntl(memfd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return error_invalid(error, "the descriptor must be a memfd sealed with F_SEAL_SHRINK");
    if (fstatfs(memfd, &system) != 0 || system.f_type != TMPFS_MAGIC)
        return error_invalid(error, "the memfd must not be made with MFD_HUGETLB");
    if (fstat(memfd, &status) != 0 || status.st_size <= 0)
        return error_invalid(error, "the memfd is empty; size it with ftruncate");
    *size = (size_t)status.st_size;
    return true;
}

static bool check_room(const struct regions *regions, size_t size, struct error *error)
{
    if (size > regions->max_bytes)
        return error_set(error, ERROR_TOO_LARGE,
                         "the memfd has %zu bytes, and --max-shared allows %zu", size,
                         regions->max_bytes);
    if (regions->bytes + size > regions->max_bytes)
        return error_set(error, ERROR_BUSY, "other regions have all that --max-shared allows");
    return regions->count < regions->max_count ||
           error_set(error, ERROR_BUSY, "there are already %zu regions", regions->max_count);
}

static bool map(struct region *region, int memfd, size_t size, struct error *error)
{
    size_t whole = round_up(size, (size_t)sysconf(_SC_PAGESIZE));
    char *base = mmap(NULL, whole, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (base == MAP_FAILED)
        return errno == ENOMEM ? error_out_of_memory(error)
                               : error_invalid(error, "the memfd must be open for reading and "
                                                      "writing, and not sealed against writes");
    if (!set_aside(&region->stand_in, whole)) {
        munmap(base, whole);
        return error_out_of_memory(error);
    }
    madvise(base, whole, MADV_DONTDUMP);
    region->slab = (struct slab){SLAB_SHARED, base, whole, .reclaim = reclaim};
    region->buffer = (struct buffer){&region->slab, 0, size, .references = 1};
    return true;
}

static void note_mapping(struct regions *regions, struct region *region)
{
    struct mapping *mapping = regions->mappings;
    while (mapping->base)
        mapping++;
    mapping->region = region;
    mapping->size = region->slab.size;
    mapping->base = region->slab.base;
    region->mapping = mapping;
}

struct region *regions_add(struct regions *regions, int memfd, bool direct, struct error *error)
{
    size_t size = 0;
    unsigned long long secret[2];
    if (!measure(memfd, &size, error) || !check_room(regions, size, error))
        return NULL;
    struct region *region = calloc(1, sizeof *region);
    bool made = region && getrandom(secret, sizeof secret, 0) == sizeof secret;
    if (!(made ? map(region, memfd, size, error) : error_out_of_memory(error))) {
        free(region);
        return NULL;
    }
    region->regions = regions;
    region->slab.withheld = !direct;
    note_mapping(regions, region);
    regions->count++;
    regions->bytes += size;

    pthread_mutex_lock(&regions->lock);
    unsigned slot = 0;
    while (regions->listed[slot])
        slot++;
    snprintf(region->id, sizeof region->id, "%016llx%016llx%03x", secret[0], secret[1],
             slot % REGIONS_MAX);
    regions->listed[slot] = region;
    pthread_mutex_unlock(&regions->lock);
    return region;
}

void regions_end(struct regions *regions, struct region *region)
{
    pthread_mutex_lock(&regions->lock);
    regions->listed[slot_of(region->id)] = NULL;
    pthread_mutex_unlock(&regions->lock);
    buffer_release(&region->buffer);
}

void regions_unmap_unused(struct regions *regions)
{
    pthread_mutex_lock(&regions->lock);
    struct region *unused = regions->unused;
    regions->unused = NULL;
    eventfd_read(regions->unused_event, &(eventfd_t){0});
    pthread_mutex_unlock(&regions->lock);
    for (struct region *next; unused; unused = next) {
        next = unused->next;
        slab_detach(&unused->slab);
        unused->mapping->base = NULL;
        munmap(unused->slab.base, unused->slab.size);
        munmap(unused->stand_in.base, unused->stand_in.size);
        regions->bytes -= unused->buffer.capacity;
        regions->count--;
        free(unused);
    }
}
