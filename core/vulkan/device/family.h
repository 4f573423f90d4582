// What was chosen for each family of device. None of it affects a result.
#ifndef CORE_VULKAN_DEVICE_FAMILY_H
#define CORE_VULKAN_DEVICE_FAMILY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum family_id { FAMILY_NVIDIA, FAMILY_AMD, FAMILY_INTEL, FAMILY_OTHER, FAMILIES };

// A workgroup, in subgroups so that it scales to any subgroup size, and the keys of each thread.
struct workgroup_shape {
    uint32_t subgroups, items;
};

struct family {
    const char *name;
    uint32_t lanes; // where the device offers a choice

    struct workgroup_shape network; // segments of up to half the longest take half the items
    struct workgroup_shape radix;   // the largest; size classes double from one subgroup up to it
    struct workgroup_shape select_small, select_large;
    struct workgroup_shape table;
    struct workgroup_shape pass;   // its items are even
    struct workgroup_shape values; // its tile is the values that it counts

    // A split's. Those in twos are for keys of 32 bits and of 64. A scatter has 32 threads or more.
    struct workgroup_shape count, scatter[2], bare_scatter[2], census;
    // Their items are odd and under 16, and their tiles under 8,192 keys. ties.comp leaves to the
    // remainder a bucket that its own tile cannot hold.
    struct workgroup_shape small_sample, sample, bucket[2], ties[2], remainder[2];
    uint32_t fan_out;     // the most that a split aims for
    uint32_t bucket_fill; // per cent of its tile that a bucket aims for

    size_t max_imported; // bytes, if the driver visits every imported page at each submission
};

extern const struct family families[FAMILIES];

#endif
