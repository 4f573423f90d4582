// A table part-way through its sort. Whatever the same batch has written is clamped before it
// decides an address, as a driver may have killed the shader that was to write it.
#include "../common/workgroup.glsl"

#include "table.h"

#define WORK gpu_table_work
#include "../common/work.glsl"

uint place_of(uint entry)
{
    return work.places != 0 ? U32_AT(work.places, entry) : entry;
}

uint position_at(uint place)
{
    return work.order != 0 ? U32_AT(work.order, place) : place;
}

// What pack.comp found there, before any row moved.
uint packed_position(uint entry)
{
    return work.positions != 0 ? U32_AT(work.positions, entry) : entry;
}

uint64_t load_number(uint64_t address, uint size, uint index)
{
    if (size == 8)
        return U64_AT(address, index);
    if (size == 4)
        return U32_AT(address, index);
    return size == 2 ? uint(U16_AT(address, index)) : uint(U8_AT(address, index));
}

uint64_t word_of(uint entry)
{
    return load_number(work.words, work.word_size, entry);
}

void store_byte(uint64_t address, uint index, bool set)
{
    U8_AT(address, index) = uint8_t(set ? 1 : 0);
}
