// Walks the places in order, knowing at each where its tie and its segment began, and how many
// were chosen before it. A subgroup takes one span, and learns what precedes that from the
// summaries of the pass before. So the first pass finds the starts, the second counts choices that
// depend on them, and the last writes.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "table.glsl"

// A gpu_summary: two counts, and then two places.
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Summaries { uvec4 at[]; };

shared uvec4 partial_carries[SUBGROUPS];

uvec4 join(uvec4 a, uvec4 b)
{
    return uvec4(a.xy + b.xy, max(a.zw, b.zw));
}

uvec4 subgroup_join(uvec4 summary)
{
    return uvec4(subgroupAdd(summary.xy), subgroupMax(summary.zw));
}

uvec4 find_carry()
{
    Summaries carries = Summaries(work.carries);
    uint first = group * SUBGROUPS;
    uvec4 carry = uvec4(0);
    for (uint span = THREAD; span < first; span += THREADS)
        carry = join(carry, carries.at[span]);
    carry = subgroup_join(carry);
    if (LANE == 0)
        partial_carries[SUBGROUP] = carry;
    barrier();
    carry = uvec4(0);
    for (uint s = LANE; s < SUBGROUPS; s += LANES)
        carry = join(join(carry, partial_carries[s]), s < SUBGROUP ? carries.at[first + s] : uvec4(0));
    return min(subgroup_join(carry), work.count - uvec4(0, 0, 1, 1));
}

bool is_marked(uint64_t marks, uint place)
{
    if (place >= work.count)
        return place == work.count;
    return marks != 0 ? uint(U8_AT(marks, place)) != 0 : place == 0;
}

// The place of the last lane among these that is marked; `known` if none is.
uint last_marked(uvec2 lanes, uint first, uint known)
{
    return lanes.y != 0 && LANES > 32 ? first + 32 + findMSB(lanes.y)
                                      : lanes.x != 0 ? first + findMSB(lanes.x) : known;
}

// For dense ranks, a segment notes how many ties came before it; for others, a tie notes its end.
void write_note(uint place, uvec4 seen)
{
    if (work.ties == GPU_TIES_DENSE ? place == seen.w : is_marked(work.heads, place + 1))
        U32_AT(work.notes, work.ties == GPU_TIES_DENSE ? place : seen.z) =
            work.ties == GPU_TIES_DENSE ? seen.y : place;
}

// The bits of the double `twice` / 2.
uint64_t half_as_double(uint twice)
{
    uint top = findMSB(twice);
    return twice != 0 ? (uint64_t(1021 + top) << 52) + (uint64_t(twice) << 52 - top) : 0;
}

void write_rank(uint place, uvec4 seen)
{
    uint position = position_at(place), rank = place - seen.w;
    if (work.ties == GPU_TIES_MIN)
        rank = seen.z - seen.w;
    else if (work.ties == GPU_TIES_DENSE)
        rank = seen.y - U32_AT(work.notes, seen.w);
    else if (work.ties != GPU_TIES_ORDINAL)
        rank = U32_AT(work.notes, seen.z) - seen.w;
    if (work.ties == GPU_TIES_AVERAGE)
        U64_AT(work.results, position) = half_as_double(rank + seen.z - seen.w);
    else
        U32_AT(work.results, position) = rank;
}

// `seen` counts this place too.
void write_chosen(uint place, uvec4 seen)
{
    uint entry = min(seen.x, work.count) - 1;
    if (work.action == GPU_WALK_TIES) {
        U32_AT(work.places, entry) = place;
        U32_AT(work.tie_numbers, entry) = seen.y - 1;
    } else if (work.action == GPU_WALK_INDICES) {
        U32_AT(work.results, entry) = position_at(place) - (work.grouped != 0 ? 0 : seen.w);
    } else if (work.action == GPU_WALK_HEADS) {
        U32_AT(work.places, entry) = place;
        U32_AT(work.results, entry) = position_at(place);
    } else {
        write_rank(place, seen);
    }
}

void do_work()
{
    uvec4 carry = work.pass != 0 ? find_carry() : uvec4(0), before = carry;
    uint span = group * SUBGROUPS + SUBGROUP;
    uint end = min((span + 1) * work.span, work.count);
    bool writes = work.pass == GPU_WALK_PASSES - 1;

    // Every subgroup takes as many steps as the workgroup's first, which keeps control flow uniform.
    uint longest = min(work.span, work.count - min(group * SUBGROUPS * work.span, work.count));
    for (uint first = span * work.span; first < span * work.span + longest; first += LANES) {
        uint place = first + LANE;
        bool chosen = place < end;
        bool head = chosen && is_marked(work.heads, place);
        uvec2 heads = subgroupBallot(head).xy, so_far = gl_SubgroupLeMask.xy;
        uvec2 segment_heads = subgroupBallot(chosen && is_marked(work.segment_heads, place)).xy;
        uvec4 seen;
        seen.z = last_marked(heads & so_far, first, before.z);
        seen.w = last_marked(segment_heads & so_far, first, before.w);

        if (work.action == GPU_WALK_TIES)
            chosen = chosen && seen.z - seen.w < work.limit && !(head && is_marked(work.heads, place + 1));
        else if (work.action == GPU_WALK_HEADS)
            chosen = head;
        else
            chosen = chosen && place - seen.w < work.limit;
        uvec2 choices = subgroupBallot(chosen).xy;
        seen.x = before.x + subgroup_count(choices & so_far);
        seen.y = before.y + subgroup_count(choices & heads & so_far);

        if (chosen && writes)
            write_chosen(place, seen);
        else if (chosen && work.pass != 0 && work.notes != 0)
            write_note(place, seen);
        before = uvec4(before.x + subgroup_count(choices), before.y + subgroup_count(choices & heads),
                       last_marked(heads, first, before.z), last_marked(segment_heads, first, before.w));
    }

    if (LANE == 0)
        Summaries(work.summaries).at[span] = writes ? before : before - uvec4(carry.xy, 0, 0);
}
