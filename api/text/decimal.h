// Numbers written in decimal, read exactly.
#ifndef API_TEXT_DECIMAL_H
#define API_TEXT_DECIMAL_H

#include "core/data/keys.h"

enum decimal_form { DECIMAL_INTEGER, DECIMAL_REAL, DECIMAL_INFINITY, DECIMAL_NAN };

// digits * 10^exponent
struct decimal {
    struct text text;
    uint64_t digits;
    int64_t exponent;
    enum decimal_form form; // as written: 3.0 is real
    bool negative;
    bool inexact; // there was more than 64 bits' worth of digits
};

// Reads all of `text`, which must be followed by a byte that cannot continue a number.
bool decimal_read(struct text text, struct decimal *decimal);

// False unless the number is whole and its magnitude fits.
bool decimal_magnitude(const struct decimal *decimal, uint64_t *magnitude);

// Rounds to nearest.
double decimal_double(const struct decimal *decimal);

// The bits of the nearest float of that type.
uint64_t float_bits(double value, enum dtype dtype);

#endif
