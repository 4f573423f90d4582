#include "api/text/decimal.h"

#include "api/text/text.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

// Beyond any double's exponent, even with a body's worth of zeros to offset it.
#define EXPONENT_CEILING INT64_C(100000000000)

enum { EXACT_DOUBLE_POWER = 22, EXACT_EXTENDED_POWER = 27 };

#define POWERS_OF_TEN(suffix)                                                                      \
    1e0##suffix, 1e1##suffix, 1e2##suffix, 1e3##suffix, 1e4##suffix, 1e5##suffix, 1e6##suffix,     \
        1e7##suffix, 1e8##suffix, 1e9##suffix, 1e10##suffix, 1e11##suffix, 1e12##suffix,           \
        1e13##suffix, 1e14##suffix, 1e15##suffix, 1e16##suffix, 1e17##suffix, 1e18##suffix,        \
        1e19##suffix, 1e20##suffix, 1e21##suffix, 1e22##suffix

static const double powers[] = {POWERS_OF_TEN()};
static const long double extended_powers[] = {POWERS_OF_TEN(L), 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

// Digits that no longer fit raise the exponent instead.
static const char *read_digits(const char *at, const char *end, struct decimal *decimal)
{
    uint64_t digits = decimal->digits;
    for (; at < end && is_digit(*at); at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (digits < UINT64_MAX / 10 ||
            (digits == UINT64_MAX / 10 && digit <= UINT64_MAX % 10 && !decimal->inexact)) {
            digits = digits * 10 + digit;
        } else {
            decimal->exponent++;
            decimal->inexact |= digit != 0;
        }
    }
    decimal->digits = digits;
    return at;
}

static bool read_exponent(const char *at, const char *end, struct decimal *decimal)
{
    bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    const char *first = at;
    int64_t exponent = 0;
    for (; at < end && is_digit(*at); at++)
        if (exponent < EXPONENT_CEILING)
            exponent = exponent * 10 + (*at - '0');
    decimal->exponent += negative ? -exponent : exponent;
    decimal->form = DECIMAL_REAL;
    return at > first && at == end;
}

static bool read_word(struct text word, struct decimal *decimal)
{
    bool nan = text_equal_folded(word, "nan");
    decimal->form = nan ? DECIMAL_NAN : DECIMAL_INFINITY;
    return nan || text_equal_folded(word, "infinity") || text_equal_folded(word, "inf");
}

bool decimal_read(struct text text, struct decimal *decimal)
{
    if (!text.length)
        return false;
    const char *end = text.bytes + text.length;
    *decimal = (struct decimal){.text = text, .negative = text.bytes[0] == '-'};
    const char *first = text.bytes + (decimal->negative | (text.bytes[0] == '+'));
    const char *at = read_digits(first, end, decimal);
    bool has_digits = at > first;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, decimal);
        decimal->exponent -= at - fraction;
        decimal->form = DECIMAL_REAL;
        has_digits |= at > fraction;
    }
    if (!has_digits)
        return read_word((struct text){first, (size_t)(end - first)}, decimal);
    return at == end || ((*at == 'e' || *at == 'E') && read_exponent(at + 1, end, decimal));
}

bool decimal_magnitude(const struct decimal *decimal, uint64_t *magnitude)
{
    uint64_t value = decimal->digits;
    if (decimal->form > DECIMAL_REAL || decimal->inexact)
        return false;
    for (int64_t exponent = decimal->exponent; exponent < 0 && value; exponent++) {
        if (value % 10)
            return false;
        value /= 10;
    }
    for (int64_t exponent = decimal->exponent; exponent > 0 && value; exponent--)
        if (__builtin_mul_overflow(value, 10, &value))
            return false;
    *magnitude = value;
    return true;
}

// With exact operands, one operation rounds correctly. Rounding the extended result again is
// right too, unless it fell exactly halfway between two doubles.
static double absolute_value(const struct decimal *decimal)
{
    int64_t power = llabs(decimal->exponent);
    if (decimal->digits >> DBL_MANT_DIG == 0 && power <= EXACT_DOUBLE_POWER) {
        double digits = (double)decimal->digits;
        return decimal->exponent < 0 ? digits / powers[power] : digits * powers[power];
    }
    if (LDBL_MANT_DIG >= 64 && !decimal->inexact && power <= EXACT_EXTENDED_POWER) {
        long double digits = decimal->digits, scale = extended_powers[power];
        long double extended = decimal->exponent < 0 ? digits / scale : digits * scale;
        double rounded = (double)extended;
        long double opposite = extended + (extended - rounded);
        if (extended == rounded || opposite != (double)opposite)
            return rounded;
    }
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); // the program's own may want a comma
    double value = strtod_l(decimal->text.bytes, NULL, plain);
    freelocale(plain);
    return fabs(value);
}

double decimal_double(const struct decimal *decimal)
{
    double value = decimal->form == DECIMAL_NAN        ? NAN
                   : decimal->form == DECIMAL_INFINITY ? INFINITY
                                                       : absolute_value(decimal);
    return copysign(value, 0.5 - decimal->negative);
}

static uint64_t narrow_bits(double value, const struct dtype_info *type)
{
    int fraction = (int)type->fraction_bits;
    uint64_t sign = UINT64_C(1) << (8 * type->size - 1), unit = UINT64_C(1) << fraction;
    uint64_t infinity = sign - unit, bits = isnan(value) ? infinity + unit / 2 : infinity;
    if (isfinite(value)) {
        int least = 1 - (int)(infinity >> fraction) / 2, exponent = ilogb(value);
        exponent = exponent > least ? exponent : least;
        // A significand that rounds up to the next power of two carries into the exponent.
        bits = (uint64_t)(exponent - least) * unit +
               (uint64_t)nearbyint(scalbn(fabs(value), fraction - exponent));
        bits = bits < infinity ? bits : infinity;
    }
    return signbit(value) ? sign | bits : bits;
}

uint64_t float_bits(double value, enum dtype dtype)
{
    uint64_t bits = 0;
    if (dtype == DTYPE_FLOAT64)
        memcpy(&bits, &value, sizeof value);
    else if (dtype == DTYPE_FLOAT32)
        memcpy(&bits, &(float){(float)value}, sizeof(float));
    else
        bits = narrow_bits(value, &dtypes[dtype]);
    return bits;
}
