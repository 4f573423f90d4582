#include "core/vulkan/device/family.h"

#include "core/base/numbers.h"

// Only NVIDIA's are timed, on an H200. AMD's and Intel's are chosen for few spills.
#define WIDE_SHAPES                                                                                \
    .lanes = 32, .network = {4, 8}, .radix = {16, 16}, .select_small = {4, 8},                     \
    .select_large = {8, 16}, .table = {8, 4}, .pass = {8, 22}, .values = {16, 22},                 \
    .count = {8, 8}, .bare_scatter = {{8, 16}, {8, 10}}, .scatter = {{8, 16}, {16, 8}},            \
    .small_sample = {4, 7}, .sample = {32, 3}, .bucket = {{8, 11}, {8, 11}},                       \
    .ties = {{8, 13}, {8, 11}}, .remainder = {{16, 5}, {16, 7}}, .census = {8, 16},                \
    .fan_out = 256, .bucket_fill = 72

// A subgroup's lanes share its registers, so the fewest lanes leave each the most.
#define INTEL_SHAPES                                                                               \
    .lanes = 8, .network = {4, 4}, .radix = {32, 4}, .select_small = {8, 4},                       \
    .select_large = {16, 8}, .table = {16, 4}, .pass = {32, 8}, .values = {32, 32},                \
    .count = {32, 4}, .bare_scatter = {{32, 8}, {32, 4}}, .scatter = {{32, 8}, {32, 4}},           \
    .small_sample = {4, 3}, .sample = {64, 3}, .bucket = {{32, 7}, {32, 7}},                       \
    .ties = {{32, 7}, {32, 7}}, .remainder = {{64, 3}, {64, 3}}, .census = {16, 4},                \
    .fan_out = 256, .bucket_fill = 72

const struct family families[FAMILIES] = {
    [FAMILY_NVIDIA] = {"nvidia", WIDE_SHAPES},
    [FAMILY_AMD] = {"amd", WIDE_SHAPES, .max_imported = 64 * MIB},
    [FAMILY_INTEL] = {"intel", INTEL_SHAPES},
    [FAMILY_OTHER] = {"other", WIDE_SHAPES},
};
