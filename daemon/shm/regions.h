// The memory that callers have shared, by ID. Jobs hold a region's buffer, and it stays mapped
// until the last of them is done.
#ifndef DAEMON_SHM_REGIONS_H
#define DAEMON_SHM_REGIONS_H

#include "core/base/error.h"
#include "core/data/keys.h"
#include "core/memory/buffer.h"

#include <pthread.h>

enum { REGIONS_MAX = 1024, REGION_ID_LENGTH = 35 };

// Shared memory that is set aside, to be mapped over the parts of a region that have no pages.
struct stand_in {
    char *base;
    size_t size;
};

struct region {
    struct slab slab;
    struct buffer buffer;
    struct regions *regions;
    struct stand_in stand_in;
    char id[REGION_ID_LENGTH + 1];
    struct mapping *mapping;
    struct region *next; // among the unused
};

struct regions {
    size_t max_bytes, max_count;
    int unused_event;           // readable when regions_unmap_unused has work
    atomic_size_t count, bytes; // of all that are mapped

    pthread_mutex_t lock;
    struct region *unused;
    struct region *listed[REGIONS_MAX]; // each at the slot that its ID ends with

    struct mapping {
        char *_Atomic base; // NULL if the slot is free
        atomic_size_t size;
        struct region *region;
    } mappings[REGIONS_MAX]; // listed or not, for a signal handler, which can take no lock
};

// Any thread may call this. Gives a reference to the region's buffer, or NULL with the error set.
struct buffer *regions_find(struct regions *regions, struct text id, struct error *error);

// Fails if its contents can no longer be trusted.
bool region_check_intact(const struct region *region, struct error *error);

// One thread calls the rest. The caller keeps `memfd`. Unless the region is `direct`, it is
// withheld from the device until a job names it as its input.
struct region *regions_add(struct regions *regions, int memfd, bool direct, struct error *error);
void regions_end(struct regions *regions, struct region *region);
void regions_unmap_unused(struct regions *regions);

#endif
