// A split, third step: one level of a tree of sums over the histograms of all the tiles. A workgroup
// replaces up to GPU_SCAN_FAN histograms by their running sums, and hands their total to the next
// level. Only differences within a parent matter, so the sums may wrap.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common/segments.glsl"

void do_work()
{
    uint first = group * GPU_SCAN_FAN, end = min(first + GPU_SCAN_FAN, work.tile_count);
    EACH_BIN(digit) {
        uint sum = 0;
        for (uint tile = first; tile < end; tile += ITEMS) {
            uint64_t address = work.counts + uint64_t(tile * GPU_RADIX + digit) * 4;
            uint counts[ITEMS];
            UNROLLED(i, ITEMS) counts[i] = tile + i < end ? U32_AT(address, i * GPU_RADIX) : 0;
            UNROLLED(i, ITEMS) if (tile + i < end) {
                U32_AT(address, i * GPU_RADIX) = sum;
                sum += counts[i];
            }
        }
        U32_AT(work.counts, (work.tile_count + group) * GPU_RADIX + digit) = sum;
    }
}
