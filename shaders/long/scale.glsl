// A scale gives each record of a range a coordinate of 32 bits, which never falls as records rise. Each
// word has an equal stride of coordinates, which its records share out by their origins.

struct Scale {
    uint64_t low, high; // words
    uint drop;          // the low bits of a long word that play no part
    uint stride;
    uint low_origin, high_origin;
    uint origin_stride; // 0 if origins have no part in it
    uint gap_start, gap_size; // see close_gap in sample.comp
    uint zeros;         // that end every long word that was measured
};

uint scale_down(uint coordinate, uint count)
{
    uint whole, fraction;
    umulExtended(coordinate, count, whole, fraction);
    return whole;
}

uint steps_to(Scale scale, word key)
{
    return uint((key - word(scale.low)) >> (KEY_WORDS == 2 ? scale.drop % 64 : 0));
}

uint coordinate_of_key(Scale scale, word key)
{
    return steps_to(scale, key) * scale.stride;
}

// To add to its key's.
uint coordinate_of_origin(Scale scale, uint origin)
{
    return scale_down((origin - scale.low_origin) * scale.origin_stride, scale.stride);
}
