// How a workgroup finds its share of a batch.
#include "workgroup.glsl"

layout(push_constant) uniform Push { gpu_dispatch dispatch; };

layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer Runs { gpu_run at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Row { uvec4 value; };
layout(buffer_reference, std430, buffer_reference_align = 1) buffer U8 { uint8_t value; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer U16 { uint16_t value; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer U32 { uint value; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer U64 { uint64_t value; };

// Addresses are formed in 64 bits: an array's offset in bytes can exceed 32.
#define U8_AT(address, index) U8((address) + uint64_t(index)).value
#define U16_AT(address, index) U16((address) + uint64_t(index) * 2).value
#define U32_AT(address, index) U32((address) + uint64_t(index) * 4).value
#define U64_AT(address, index) U64((address) + uint64_t(index) * 8).value

gpu_run run;
uint group; // this workgroup's number within its run

// False for the spare workgroups that round a large dispatch up to a rectangle.
bool find_run()
{
    uint id = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (id >= dispatch.group_count)
        return false;
#ifdef BACKWARDS
    id = dispatch.group_count - 1 - id;
#endif

    // Every run has a workgroup, so there is nothing to search if none has two.
    Runs runs = Runs(dispatch.runs);
    uint low = id - min(id, dispatch.group_count - dispatch.run_count);
    uint high = min(id, dispatch.run_count - 1);
    while (low < high) {
        uint middle = (low + high + 1) / 2;
        if (runs.at[middle].first_group <= id)
            low = middle;
        else
            high = middle - 1;
    }
    run = runs.at[low];
    group = id - run.first_group;
    return true;
}

gpu_row listed_row(uint entry)
{
    uvec4 row = Row(dispatch.table + run.list + entry * 16).value;
    return gpu_row(row.x, row.y, row.z, row.w);
}

gpu_row equal_row(uint row, uint tile)
{
    return gpu_row(row * run.size, run.size, row * min(run.size, run.limit), tile);
}

gpu_row find_row(uint row)
{
    return run.list != 0 ? listed_row(row) : equal_row(row, 0);
}

// For kernels that give a row several workgroups.
gpu_row find_tile()
{
    return run.list != 0 ? listed_row(group) : equal_row(group / run.tiles, group % run.tiles);
}
