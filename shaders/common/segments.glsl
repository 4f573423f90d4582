// How a workgroup that sorts finds its segments.
#include "workgroup.glsl"

#define WORK gpu_work
#include "work.glsl"

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Quad { uvec4 value; };

gpu_segment find_segment(uint number)
{
    if (work.list == 0)
        return gpu_segment(number * work.size, work.size, number * min(work.size, work.limit), number * work.size);
    uvec4 segment = Quad(dispatch.table + work.list + number * 16).value;
    return gpu_segment(segment.x, segment.y, segment.z, segment.w);
}
