// Makes a round's word for each row that ties. The tie's number goes on top, so that one sort of
// all the words sorts each tie within its own places.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "column.glsl"

void do_work()
{
    uint entry = group * THREADS + THREAD;
    if (entry >= work.count)
        return;
    uint position = position_at(place_of(entry));
    if (work.positions != 0)
        U32_AT(work.positions, entry) = position;

    uint64_t bits = work.places != 0 ? U32_AT(work.tie_numbers, entry) : 0;
    for (uint index = 0; index < work.field_count; index++) {
        // Mesa 25's software device enters the body once more, with no lane active, and still loads.
        open_field(min(index, work.field_count - 1));
        Part part = read_part(position);
        uint64_t code = part.flags != 0 ? field.null_code
                                        : ((part.value - field.low) >> field.shift & field.mask) + field.bias;
        bits = bits << 1 << field.bits - 1 | (code >> field.from & ~0ul >> 64 - field.bits);
    }

    if (work.word_size == 8)
        U64_AT(work.words, entry) = bits;
    else if (work.word_size == 4)
        U32_AT(work.words, entry) = uint(bits);
    else if (work.word_size == 2)
        U16_AT(work.words, entry) = uint16_t(uint(bits));
    else
        U8_AT(work.words, entry) = uint8_t(uint(bits));
}
