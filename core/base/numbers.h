// Small arithmetic.
#ifndef CORE_BASE_NUMBERS_H
#define CORE_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define CACHE_LINE 64

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t dividend, size_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

static inline size_t round_up(size_t value, size_t step)
{
    return divide_up(value, step) * step;
}

// Bits needed to write `value`; none for zero.
static inline unsigned bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

// Every bit of the result depends on every bit of `value`.
static inline uint64_t mix_bits(uint64_t value)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    for (int i = 0; i < 3; i++)
        value = (value ^ value >> 31) * golden_ratio;
    return value ^ value >> 32;
}

#endif
