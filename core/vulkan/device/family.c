#include "core/vulkan/device/family.h"

#include "core/base/numbers.h"

// Only NVIDIA's are timed, on an H100. AMD's and Intel's are chosen for few spills.
#define WIDE_SHAPES                                                                                \
    .lanes = 32, .network = {4, 8}, .radix = {16, 16}, .select_small = {4, 8},                     \
    .select_large = {16, 8}, .table = {8, 4}, .pass = {8, 20}, .split = {16, 8},                   \
    .bucket = {16, 7}, .fan_out = 256, .bucket_fill = 60

// A subgroup's lanes share its registers, so the fewest lanes leave each the most.
#define INTEL_SHAPES                                                                               \
    .lanes = 8, .network = {4, 4}, .radix = {32, 4}, .select_small = {8, 4},                       \
    .select_large = {16, 8}, .table = {16, 4}, .pass = {32, 8}, .split = {32, 8},                  \
    .bucket = {32, 7}, .fan_out = 256, .bucket_fill = 60

const struct family families[FAMILIES] = {
    [FAMILY_NVIDIA] = {"nvidia", WIDE_SHAPES},
    [FAMILY_AMD] = {"amd", WIDE_SHAPES, .max_imported = 64 * MIB},
    [FAMILY_INTEL] = {"intel", INTEL_SHAPES},
    [FAMILY_OTHER] = {"other", WIDE_SHAPES},
};
