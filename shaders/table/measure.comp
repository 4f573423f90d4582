// Finds the statistics of one part of a column, over the rows that tie. The host joins the workgroups'.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "column.glsl"

layout(buffer_reference, std430, buffer_reference_align = 8) buffer Stats { gpu_stats at[]; };

shared gpu_stats all_stats[THREADS];

gpu_stats join(gpu_stats a, gpu_stats b)
{
    return gpu_stats(min(a.low, b.low), max(a.high, b.high), a.ones | b.ones, a.zeros | b.zeros,
                      max(a.longest, b.longest), a.flags | b.flags);
}

void do_work()
{
    open_field(0);
    gpu_stats stats = gpu_stats(~0ul, 0, 0, 0, 0, 0);
    uint begin = group * SUBGROUPS * work.span, end = min(begin + SUBGROUPS * work.span, work.count);
    for (uint entry = begin + THREAD; entry < end; entry += THREADS) {
        Part part = read_part(position_at(place_of(entry)));
        uint size = uint(part.string.size);
        if (size != 0 && uint(U8_AT(part.string.bytes, size - 1)) == 0)
            stats.flags |= GPU_ENDS_IN_ZERO;
        if (part.flags == 0)
            stats = join(stats, gpu_stats(part.value, part.value, part.value, ~part.value, size, 0));
        stats.flags |= part.flags;
    }

    for (uint width = THREADS / 2; width > 0; width /= 2) {
        if (THREAD >= width && THREAD < 2 * width)
            all_stats[THREAD] = stats;
        barrier();
        if (THREAD < width)
            stats = join(stats, all_stats[THREAD + width]);
    }
    if (THREAD == 0)
        Stats(work.results).at[group] = stats;
}
