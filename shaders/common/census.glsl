// Sorted keys are decoded from their words, which gives back all but a float's negative zeros and NaNs.
// Whoever meets one calls a census of its segment, by writing the seed to work.census. That memory starts
// as anything at all, which at worst calls one for nothing.

#define CALL_OF(segment_number) U32_AT(work.census, 4 * (segment_number))

// How many of a span's keys are zeros, are NaNs, and precede the zeros.
#define KINDS_OF(span_number) Quad(work.census + (uint64_t(work.segments) + (span_number)) * 16).value

bool is_lost_by_encoding(word bits)
{
    return bits == word(work.sign) || (bits & word(work.sign) - 1) > word(work.ceiling);
}

// Whether a key is a zero, and a NaN.
uvec2 kind_of(word bits)
{
    word magnitude = bits & word(work.sign) - 1;
    return uvec2(magnitude == 0, magnitude > word(work.ceiling));
}

uint precedes_zeros(word code)
{
    return uint(code < encode_float(0));
}

void call_census(uint segment_number)
{
    STORE_RELAXED(CALL_OF(segment_number), work.seed, gl_ScopeDevice);
}

bool census_is_called(uint segment_number)
{
    return CALL_OF(segment_number) == work.seed;
}
