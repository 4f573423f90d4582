// Gives a segment's sorted zeros and NaNs their own bits, in their input order. At level 0 a workgroup counts
// the kinds in a span, unless a split has. At level 1 it turns a segment's counts into places in the results.
// At level 2 it copies a span's zeros and NaNs there, so only the spans that have any are read again.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#include "../common/tile.glsl"

#include "../common/census.glsl"

gpu_segment segment;

// Items past the end become ones, which are of neither kind.
void load_own_tile(uint first, uint end)
{
    open_tile(end - first);
    load_tile(segment.start + first);
    UNROLLED(i, ITEMS) keys[i] = holds(i) ? keys[i] : 1;
}

uint sum_of(uint value)
{
    barrier();
    return workgroup_add(value);
}

uint sum_before(uint value)
{
    barrier();
    return workgroup_exclusive_add(value);
}

void count_span(uvec2 span)
{
    uvec3 kinds = uvec3(0);
    for (uint first = span.x; first < span.y; first += TILE) {
        load_own_tile(first, span.y);
        UNROLLED(i, ITEMS) kinds += uvec3(kind_of(keys[i]), holds(i) ? precedes_zeros(encode_float(keys[i])) : 0);
    }
    kinds = uvec3(sum_of(kinds.x), sum_of(kinds.y), sum_of(kinds.z));
    if (THREAD == 0)
        KINDS_OF(group) = uvec4(kinds, 0);
}

// Leaves for each span the places of its first zero and its first NaN, and how many it has of both.
void place_spans()
{
    uint spans = min(work.tile_count, divide_up(segment.size, work.tile_size)), each = divide_up(spans, THREADS);
    uint first = group * work.tile_count + min(THREAD * each, spans), end = min(first + each, group * work.tile_count + spans);
    uvec3 own = uvec3(0);
    for (uint span = first; span < end; span++)
        own += KINDS_OF(span).xyz;
    uvec2 places = uvec2(sum_before(own.x), sum_before(own.y));
    places += uvec2(sum_of(own.z), work.nan != 0 ? segment.size - sum_of(own.y) : 0);
    for (uint span = first; span < end; span++) {
        uvec2 kinds = KINDS_OF(span).xy;
        KINDS_OF(span) = uvec4(places, kinds.x + kinds.y, 0);
        places += kinds;
    }
}

// Counts of zeros and of NaNs share a word.
uvec2 halves_of(uint counts)
{
    return uvec2(counts & 0xffff, counts >> 16);
}

// `places` are those of this subgroup's first.
void copy_tile(uvec2 places)
{
    uint places_of[ITEMS];
    UNROLLED(i, ITEMS) {
        uvec2 kind = kind_of(keys[i]);
        uvec2 zeros = subgroupBallot(kind.x != 0).xy, nans = subgroupBallot(kind.y != 0).xy;
        uvec2 peers = (kind.x != 0 ? zeros : nans) & gl_SubgroupLtMask.xy;
        places_of[i] = kind != uvec2(0) ? (kind.x != 0 ? places.x : places.y) + subgroup_count(peers) : ~0u;
        places += uvec2(subgroup_count(zeros), subgroup_count(nans));
    }
    uint kept = min(segment.size, work.limit);
    uint64_t to = work.results + uint64_t(segment.result) * work.key_size;
#define STORE_ALL(AT, type) UNROLLED(i, ITEMS) if (places_of[i] < kept) AT(to, places_of[i]) = type(keys[i])
    EITHER_SIZE(STORE_ALL);
}

void copy_span(uvec2 span)
{
    uvec3 next = KINDS_OF(group).xyz;
    for (uint first = span.x; first < span.y && next.z != 0; first += TILE) {
        load_own_tile(first, span.y);
        uint own = 0;
        UNROLLED(i, ITEMS) own += kind_of(keys[i]).x | kind_of(keys[i]).y << 16;
        uvec2 found = halves_of(sum_of(own));
        if (found == uvec2(0))
            continue;
        barrier();
        copy_tile(next.xy + halves_of(workgroup_sum_before(subgroupAdd(own))));
        next += uvec3(found, -(found.x + found.y));
    }
}

void do_work()
{
    uint number = work.level == 1 ? group : group / work.tile_count;
    if (!census_is_called(number))
        return;
    segment = find_segment(number);
    if (work.level == 0)
        count_span(find_span(segment.size));
    else if (work.level == 1)
        place_spans();
    else
        copy_span(find_span(segment.size));
}
