// The shape of a workgroup, and what its invocations do together.
//
// Vulkan promises that lanes meet again after a branch only where control flow is uniform across the
// workgroup. So no subgroup operation may follow a divergent branch anywhere else.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int32 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require

#include "interface.h"

layout(local_size_x_id = GPU_CONSTANT_THREADS) in;
layout(constant_id = GPU_CONSTANT_LANES) const uint LANES = 32;
layout(constant_id = GPU_CONSTANT_ITEMS) const uint ITEMS = 16;

const uint THREADS = gl_WorkGroupSize.x;
const uint SUBGROUPS = THREADS / LANES;
const uint TILE = THREADS * ITEMS;

// Digits that an invocation looks after when a workgroup walks a histogram.
const uint BINS = THREADS < GPU_RADIX ? GPU_RADIX / THREADS : 1;

// Vulkan does not tie gl_LocalInvocationIndex to lanes, so invocations are numbered from them.
#define LANE gl_SubgroupInvocationID
#define SUBGROUP gl_SubgroupID
#define THREAD (SUBGROUP * LANES + LANE)

// For a word that others may write at the same time.
#define LOAD_RELAXED(word, scope) atomicLoad(word, scope, gl_StorageSemanticsNone, gl_SemanticsRelaxed)
#define STORE_RELAXED(word, value, scope) atomicStore(word, value, scope, gl_StorageSemanticsNone, gl_SemanticsRelaxed)

#define UNROLLED(i, count) [[unroll]] for (uint i = 0; i < (count); i++)

// The digits that this invocation looks after.
#define EACH_BIN(digit)                                                                            \
    if (THREADS <= GPU_RADIX || THREAD < GPU_RADIX)                                                \
        [[unroll]] for (uint digit##_bin = 0, digit = THREAD * BINS; digit##_bin < BINS; digit##_bin++, digit++)

// The subgroups that this lane looks after.
#define EACH_SUBGROUP(s)                                                                           \
    [[unroll]] for (uint s##_first = 0, s = LANE; s##_first < SUBGROUPS; s##_first += LANES, s += LANES) \
        if (s < SUBGROUPS)

shared uint partials[SUBGROUPS];

uint divide_up(uint dividend, uint divisor)
{
    return (dividend + divisor - 1) / divisor;
}

// Orders a subgroup's accesses to shared memory, without waiting on its accesses to buffers.
void subgroup_sync()
{
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease);
}

uint subgroup_count(uvec2 ballot)
{
    return bitCount(ballot.x) + (LANES > 32 ? bitCount(ballot.y) : 0);
}

// NVIDIA's own allows for lanes that are not there, and takes twice the shuffles.
uint subgroup_inclusive_add(uint value)
{
    [[unroll]] for (uint distance = 1; distance < LANES; distance *= 2) {
        uint other = subgroupShuffle(value, (LANE - distance) % LANES);
        value += LANE >= distance ? other : 0;
    }
    return value;
}

// The functions below share `partials`: a barrier must separate any two calls.

// Sums `total`, as each subgroup's last lane has it, over the subgroups before this one.
uint workgroup_sum_before(uint total)
{
    if (SUBGROUPS == 1)
        return 0;
    if (LANE == LANES - 1)
        partials[SUBGROUP] = total;
    barrier();
    uint sum = 0;
    UNROLLED(i, (SUBGROUPS + LANES - 1) / LANES) sum += mix(0, partials[(i * LANES + LANE) % SUBGROUPS], i * LANES + LANE < SUBGROUP);
    return subgroupAdd(sum);
}

uint workgroup_exclusive_add(uint value)
{
    uint inclusive = subgroup_inclusive_add(value);
    return workgroup_sum_before(inclusive) + inclusive - value;
}

uint workgroup_or(uint value)
{
    value = subgroupOr(value);
    if (SUBGROUPS == 1)
        return value;
    if (LANE == 0)
        partials[SUBGROUP] = value;
    barrier();
    EACH_SUBGROUP(s) value |= partials[s];
    return subgroupOr(value);
}

uint workgroup_add(uint value)
{
    value = subgroupAdd(value);
    if (LANE == 0)
        partials[SUBGROUP] = value;
    barrier();
    uint sum = 0;
    EACH_SUBGROUP(s) sum += partials[s];
    return subgroupAdd(sum);
}
