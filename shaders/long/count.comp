// A split, second step: adds each span to the sizes of its parent's buckets. A first split's count also
// looks whether the keys are in order, counts their kinds for a census, and uploads them if they are on the host.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#define BACKWARDS // so that the spans which the scatter reads first are still in the cache
#define RECORD_ACCESS readonly
#include "span.glsl"

#include "../common/census.glsl"

bool falls = false, needs_census = false;

uvec3 kinds = uvec3(0);
shared uint all_kinds[3];

bool takes_census()
{
    return !INDEXED && work.level == 0 && work.census != 0;
}

// Most tiles have no zero and no NaN, but for their padding.
void encode_and_count_kinds()
{
    uint oddest = 0;
    UNROLLED(i, ITEMS) oddest = max(oddest, word_of(keys[i], KEY_WORDS - 1) * 2 - 1);
    if (oddest >= word_of(word(work.ceiling), KEY_WORDS - 1) * 2 - 1) {
        UNROLLED(i, ITEMS) {
            needs_census = is_lost_by_encoding(keys[i]) || needs_census;
            kinds.xy += holds(i) ? kind_of(keys[i]) : uvec2(0);
        }
    }
    UNROLLED(i, ITEMS) kinds.z += precedes_zeros(keys[i] = encode_float(keys[i]));
}

void receive_keys(uint first, bool may_rise)
{
    if (work.moved_keys != 0) {
        uint64_t to = work.moved_keys + uint64_t(source + first + position(0)) * 4 * KEY_WORDS;
        UNROLLED(i, ITEMS) if (holds(i)) WORD_AT(to, i * LANES) = keys[i];
    }
    if (takes_census())
        encode_and_count_kinds();
    else
        encode_all();
    if (may_rise)
        falls = tile_falls(source + first, first) || falls;
}

void do_work()
{
    group += work.skipped;
    if (!open_span())
        return;
    Division division = division_of(parent_number());
    load_guide(division);
    bool may_rise = division.sample_rises != 0;
    if (THREAD < 3)
        all_kinds[THREAD] = 0;
    barrier();
    for (uint first = span_start; first < span_end; first += TILE) {
        load_records(first, INDEXED && (KEY_WORDS == 1 || cell_bits == 0 || scale.origin_stride != 0));
        if (work.level == 0)
            receive_keys(first, may_rise);
        find_digits(first);
        UNROLLED(i, ITEMS) atomicAdd(counts[digits[i]], 1);
    }
    if (takes_census()) {
        kinds = subgroupAdd(kinds);
        UNROLLED(kind, 3) if (LANE == 0) atomicAdd(all_kinds[kind], kinds[kind]);
    }
    uint findings = workgroup_or(uint(falls) | uint(needs_census) << 1);
    if (THREAD == 0 && (findings & 1) != 0)
        STORE_RELAXED(division.in_order, 0u, gl_ScopeDevice);
    if (THREAD == 0 && (findings & 2) != 0)
        call_census(parent_number());
    if (THREAD == 0 && takes_census())
        KINDS_OF(group) = uvec4(all_kinds[0], all_kinds[1], all_kinds[2], 0);
    uint64_t cursors = find_cursors();
    EACH_BUCKET(own, digit) if (counts[digit] != 0)
        atomicAdd(U32_AT(cursors, digit), counts[digit]);
}
