// How a workgroup finds its part of a batch, and signs it off. WORK is the type of that part.

layout(push_constant) uniform Push { gpu_dispatch dispatch; };

layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer Work { WORK value; };
layout(buffer_reference, std430, buffer_reference_align = 1) buffer U8 { uint8_t value; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer U16 { uint16_t value; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer U32 { uint value; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer U64 { uint64_t value; };

// Addresses are formed in 64 bits: an array's offset in bytes can exceed 32.
#define U8_AT(address, index) U8((address) + uint64_t(index)).value
#define U16_AT(address, index) U16((address) + uint64_t(index) * 2).value
#define U32_AT(address, index) U32((address) + uint64_t(index) * 4).value
#define U64_AT(address, index) U64((address) + uint64_t(index) * 8).value

#define WORK_AT(index) Work(dispatch.works + (index) * GPU_WORK_STRIDE).value

// A copy is quicker to use, but takes registers that some kernels would rather give to more workgroups.
#ifdef WORK_IN_PLACE
Work own_work;
#define work own_work.value
#else
WORK work;
#endif

uint group;           // this workgroup's number within its work
bool gave_up = false; // and so leaves its batch unproven

// False for the spare workgroups that round a large dispatch up to a rectangle.
bool find_work()
{
    uint id = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (id >= dispatch.group_count)
        return false;
#ifdef BACKWARDS
    id = dispatch.group_count - 1 - id;
#endif

    // Every entry has a workgroup, so there is nothing to search if none has two.
    uint low = id - min(id, dispatch.group_count - dispatch.work_count);
    uint high = min(id, dispatch.work_count - 1);
    while (low < high) {
        uint middle = (low + high + 1) / 2;
        if (WORK_AT(middle).first_group <= id)
            low = middle;
        else
            high = middle - 1;
    }
#ifdef WORK_IN_PLACE
    own_work = Work(dispatch.works + low * GPU_WORK_STRIDE);
#else
    work = WORK_AT(low);
#endif
    group = id - work.first_group;
    return true;
}

void do_work();

void main()
{
    if (!find_work())
        return;
    do_work();
    uint counter = (group * SUBGROUPS + SUBGROUP) % GPU_TALLY_COUNTERS;
    if (LANE == 0 && !gave_up)
        atomicAdd(U32(dispatch.tally + counter * GPU_TALLY_STRIDE).value, 1);
}
