// How a workgroup that sorts finds its segments.
#include "workgroup.glsl"

#define WORK gpu_work
#include "work.glsl"

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Quad { uvec4 value; };
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer FixedQuad { uvec4 value; };

gpu_segment find_segment(uint number)
{
    if (work.list == 0)
        return gpu_segment(number * work.size, work.size, number * min(work.size, work.limit), number * work.size);
    uvec4 segment = FixedQuad(dispatch.table + work.list + number * 16).value;
    return gpu_segment(segment.x, segment.y, segment.z, segment.w);
}

// Where this workgroup's span starts and ends, when tile_count of them share `size` keys in whole tiles.
uvec2 find_span(uint size)
{
    uint tiles = divide_up(size, work.tile_size), span = group % work.tile_count;
    uint each = tiles / work.tile_count, longer = tiles % work.tile_count;
    uint start = (each * span + min(span, longer)) * work.tile_size;
    return uvec2(start, min(start + (each + uint(span < longer)) * work.tile_size, size));
}
