#include "core/operations/distance.h"

#include <math.h>

struct distance distance_between(const struct column *key, struct number low, struct number high)
{
    struct distance distance = {0};
    if (dtypes[key->dtype].kind != KIND_FLOAT) {
        bool borrows = false;
        for (size_t i = 0; i < MOST_LIMBS; i++) {
            distance.whole.limbs[i] = high.limbs[i] - low.limbs[i] - borrows;
            borrows = high.limbs[i] < low.limbs[i] || (high.limbs[i] == low.limbs[i] && borrows);
        }
    } else if (low.limbs[0] != high.limbs[0]) { // equal infinities are no distance apart
        long double a = number_as_double(key, high), b = -number_as_double(key, low);
        long double sum = distance.rounded = a + b, share = sum - a; // Knuth's two-sum
        distance.error = isinf(sum) ? 0 : (a - (sum - share)) + (b - share);
    }
    return distance;
}

// False if it overflows.
static bool multiply_by_ten(struct number *number)
{
    unsigned __int128 carry = 0;
    for (size_t i = 0; i < MOST_LIMBS; i++, carry >>= 64)
        number->limbs[i] = (uint64_t)(carry += (unsigned __int128)number->limbs[i] * 10);
    return !carry;
}

struct distance distance_allowed(const struct column *key, struct tolerance tolerance)
{
    if (dtypes[key->dtype].kind == KIND_FLOAT)
        return (struct distance){.rounded = tolerance.nearest};
    struct distance most = {.whole = {{tolerance.digits}}};
    int64_t exponent = tolerance.exponent + key->unit.scale;
    bool fits = !isinf(tolerance.nearest);
    for (; most.whole.limbs[0] && exponent < 0; exponent++)
        most.whole.limbs[0] /= 10;
    for (; tolerance.digits && fits && exponent > 0; exponent--)
        fits = multiply_by_ten(&most.whole);
    if (!fits)
        memset(&most.whole, 0xff, sizeof most.whole);
    return most;
}

bool distance_exceeds(const struct distance *a, const struct distance *b)
{
    for (size_t i = MOST_LIMBS; i-- > 0;)
        if (a->whole.limbs[i] != b->whole.limbs[i])
            return a->whole.limbs[i] > b->whole.limbs[i];
    return a->rounded > b->rounded || (a->rounded == b->rounded && a->error > b->error);
}
