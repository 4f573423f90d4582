// One stable counting-sort step over a tile, by one byte of each entry.
#include "tile.glsl"

const uint COUNTERS = SUBGROUPS * GPU_RADIX;

// The exchange holds a histogram for each subgroup while entries are ranked, and then the entries.
shared uint exchange[TILE > COUNTERS ? TILE : COUNTERS];

uint entries[ITEMS];
uint places[ITEMS];

uint digit_of(uint entry, uint shift)
{
    return (entry >> shift) & (GPU_RADIX - 1);
}

// The lanes that hold the same digit as this one.
uvec2 subgroup_match(uint digit)
{
    uvec2 peers = uvec2(LANES < 32 ? (1u << (LANES % 32)) - 1 : ~0u, LANES > 32 ? ~0u : 0);
    UNROLLED(bit, 8) {
        bool set = (digit & (1u << bit)) != 0;
        peers &= subgroupBallot(set).xy ^ (set ? 0u : ~0u);
    }
    return peers;
}

// With narrow subgroups an invocation has many counters, and unrolling spills Intel's registers.
#define EACH_COUNTER(at, body)                                                                     \
    if (LANES < 16) {                                                                              \
        EACH_BIN(digit) [[dont_unroll]] for (uint at = digit; at < COUNTERS; at += GPU_RADIX) { body; } \
    } else {                                                                                       \
        EACH_BIN(digit) UNROLLED(s, SUBGROUPS) { uint at = s * GPU_RADIX + digit; body; }          \
    }

// Turns each subgroup's counts into the place of its first entry with each digit.
void scan_counters()
{
    uint total = 0;
    EACH_COUNTER(at, total += exchange[at])
    uint place = workgroup_exclusive_add(total);
    EACH_COUNTER(at, uint count = exchange[at]; exchange[at] = place; place += count)
}

void rank_by_ballots(uint counters, uint shift)
{
    UNROLLED(i, ITEMS) {
        uint digit = digit_of(entries[i], shift);
        uvec2 peers = subgroup_match(digit);
        places[i] = exchange[counters + digit] + subgroup_count(peers & gl_SubgroupLtMask.xy);
        subgroup_sync();
        if ((peers & gl_SubgroupGtMask.xy) == uvec2(0))
            exchange[counters + digit] = places[i] + 1;
        subgroup_sync();
    }
}

// Lanes with one digit would queue at its counter. For a plain 1, NVIDIA's compiler looks out for that, and
// if the whole subgroup has one digit there is nothing to rank.
void rank_by_atomics(uint counters, uint shift)
{
    uint first = subgroupShuffle(entries[0], 0), differences = 0, one = opaque_one();
    UNROLLED(i, ITEMS) differences |= entries[i] ^ first;
    uint alike = subgroup_count(subgroupBallot(digit_of(entries[0] ^ first, shift) == 0).xy);
    uint wholly_alike = subgroup_count(subgroupBallot(digit_of(differences, shift) == 0).xy);
    if (wholly_alike == LANES) {
        UNROLLED(i, ITEMS) places[i] = i * LANES + LANE;
        if (LANE == 0)
            exchange[counters + digit_of(first, shift)] = ITEMS * LANES;
    } else if (alike == LANES) {
        UNROLLED(i, ITEMS) places[i] = atomicAdd(exchange[counters + digit_of(entries[i], shift)], 1);
    } else {
        UNROLLED(i, ITEMS) places[i] = atomicAdd(exchange[counters + digit_of(entries[i], shift)], one);
    }
}

// Fills `places`, and leaves in exchange[d] the place of the first entry with digit d.
// The caller puts a barrier between this and any other use of the exchange.
//
// A `hasty` step is stable only if lanes that meet at a counter go in order. Vulkan does not promise that,
// so the caller must check.
void rank_entries(uint shift, bool hasty)
{
    uint counters = SUBGROUP * GPU_RADIX;
    for (uint digit = 0; digit < GPU_RADIX; digit += LANES)
        exchange[counters + digit + LANE] = 0;
    subgroup_sync();
    if (hasty)
        rank_by_atomics(counters, shift);
    else
        rank_by_ballots(counters, shift);
    barrier();
    scan_counters();
    barrier();
    UNROLLED(i, ITEMS) places[i] += exchange[counters + digit_of(entries[i], shift)];
}
