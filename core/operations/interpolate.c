#include "core/operations/interpolate.h"

#include "core/base/numbers.h"

#include <float.h>
#include <math.h>

static uint64_t sign_of(const struct dtype_info *type)
{
    return UINT64_C(1) << (8 * type->size - 1);
}

struct number number_of_word(const struct column *key, uint64_t word)
{
    const struct dtype_info *type = &dtypes[key->dtype];
    uint64_t sign = sign_of(type);
    if (type->kind == KIND_FLOAT)
        return (struct number){
            {(word < sign) * sign | (((word - sign) ^ -(uint64_t)(word < sign)) + (word < sign))}};
    if (type->kind == KIND_UNSIGNED)
        return (struct number){{word}};
    uint64_t bits = word + (type->kind == KIND_TIME) - sign, extension = -(bits >> 63);
    return (struct number){{bits, extension, extension, extension}};
}

struct number number_of_row(const struct column *key, const struct column *column,
                            uint32_t position)
{
    struct parts parts;
    column_read(column, 0, &position, 0, 1, &parts);
    struct number number = number_of_word(key, parts.values[0]);
    unsigned limbs = part_is_clamped(parts.values[0]) ? column_limbs(column) : 0;
    for (unsigned part = 1; part <= limbs; part++) {
        column_read(column, part, &position, 0, 1, &parts);
        number.limbs[limbs - part] = parts.values[0] ^ (uint64_t)(part == 1) << 63;
    }
    for (unsigned limb = limbs; limbs && limb < MOST_LIMBS; limb++)
        number.limbs[limb] = -(number.limbs[limbs - 1] >> 63);
    return number;
}

static double float_of(const struct dtype_info *type, uint64_t bits)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } native = {bits};
    if (type->size > 2)
        return type->size == sizeof(double) ? native.wide : native.narrow;
    uint64_t sign = sign_of(type), magnitude = bits & (sign - 1);
    uint64_t one = UINT64_C(1) << type->fraction_bits, exponent = magnitude / one,
             greatest = sign / one - 1;
    int power = (int)max_size(exponent, 1) - (int)(greatest / 2) - (int)type->fraction_bits;
    double number = exponent == greatest
                        ? (magnitude % one ? NAN : INFINITY)
                        : ldexp((double)(magnitude % one + (exponent ? one : 0)), power);
    return bits & sign ? -number : number;
}

// Exact, if it fits 64 bits.
static long double integer_of(struct number number)
{
    bool negative = number.limbs[MOST_LIMBS - 1] >> 63;
    long double magnitude = 0;
    uint64_t extension = -(number.limbs[0] >> 63);
    if (number.limbs[1] == extension && number.limbs[2] == extension &&
        number.limbs[3] == extension)
        return (int64_t)number.limbs[0];
    for (size_t limb = MOST_LIMBS; limb-- > 0;)
        magnitude = magnitude * 0x1p64L + (negative ? ~number.limbs[limb] : number.limbs[limb]);
    return negative ? -magnitude - 1 : magnitude;
}

// It starts from the nearer end, as numpy does, but is also right where the difference is not
// finite.
static double between_floats(double low, double high, double share)
{
    double difference = high - low;
    if (low == high)
        return low;
    if (!isfinite(difference))
        return low * (1 - share) + high * share;
    return share < 0.5 ? low + difference * share : high - difference * (1 - share);
}

// If float64 holds both the digits and their power of ten, one division rounds only once.
static double between_decimals(struct number low, struct number high, double share, int32_t scale)
{
    long double digits = integer_of(low) + (integer_of(high) - integer_of(low)) * share;
    long double power = powl(10, fabsl((long double)scale));
    if ((double)digits == digits && (double)power == power)
        return scale < 0 ? (double)digits * (double)power : (double)digits / (double)power;
    return (double)(scale < 0 ? digits * power : digits / power);
}

// The share is a whole number over a power of two, so this is exact until it rounds, half to even.
static int64_t between_ticks(int64_t low, int64_t high, double share)
{
    int exponent;
    uint64_t numerator = (uint64_t)ldexp(frexp(share, &exponent), DBL_MANT_DIG);
    unsigned shift = (unsigned)min_size((size_t)(DBL_MANT_DIG - exponent), 127);
    unsigned __int128 product = (unsigned __int128)((uint64_t)high - (uint64_t)low) * numerator;
    unsigned __int128 half = (unsigned __int128)1 << (shift - 1), rest = product & (2 * half - 1);
    uint64_t below = (uint64_t)low + (uint64_t)(product >> shift);
    return (int64_t)(below + (rest > half || (rest == half && below % 2)));
}

static int64_t between_times(const struct column *key, int64_t low, int64_t high, double share)
{
    const int64_t day = INT64_C(24) * 60 * 60 * 1000;
    if (key->unit.kind == UNIT_DATE && low % day == 0 && high % day == 0 && low <= high)
        return between_ticks(low / day, high / day, share) * day;
    return between_ticks(low, high, share);
}

double number_as_double(const struct column *key, struct number number)
{
    if (key->unit.kind == UNIT_DECIMAL)
        return between_decimals(number, number, 0, key->unit.scale);
    const struct dtype_info *type = &dtypes[key->dtype];
    return type->kind == KIND_FLOAT ? float_of(type, number.limbs[0]) : (double)integer_of(number);
}

__attribute__((flatten)) void column_read_doubles(const struct column *column,
                                                  const uint32_t *positions, size_t count,
                                                  double *values)
{
    const struct column own = *column;
    struct parts parts;
    column_read(column, 0, positions, 0, count, &parts);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = parts.values[i];
        struct number number = own.dtype == DTYPE_BOOL ? (struct number){{word}}
                               : column_limbs(&own) && part_is_clamped(word)
                                   ? number_of_row(column, column, positions[i])
                                   : number_of_word(&own, word);
        values[i] = parts.nulls[i] ? 0 : number_as_double(&own, number);
    }
}

double quantile_place(enum method method, size_t count, double fraction)
{
    double exact = fraction * (double)(count - 1);
    switch (method) {
    case METHOD_LOWER:
        return floor(exact);
    case METHOD_HIGHER:
        return ceil(exact);
    case METHOD_NEAREST:
        return nearbyint(exact);
    case METHOD_MIDPOINT:
        return (floor(exact) + ceil(exact)) / 2;
    case METHOD_INVERTED_CDF:
        return fmax(ceil(fraction * (double)count) - 1, 0);
    default:
        return exact;
    }
}

bool interpolate_allocate(struct answer *answer, struct account *account)
{
    return answer_allocate(answer, account, SLAB_PRIVATE) &&
           (answer->dtype == DTYPE_FLOAT64 || answer->dtype == DTYPE_TIME ||
            (answer->nulls = account_alloc(account, segments_total(&answer->segments))));
}

bool interpolate(const struct column *key, struct number low, struct number high, double share,
                 struct answer *answer, size_t index)
{
    const struct dtype_info *type = &dtypes[key->dtype];
    if (answer->dtype != DTYPE_FLOAT64) {
        size_t size = answer_value_size(answer);
        if (answer->nulls)
            answer->nulls[index] = false;
        if (share > 0) // of the rest, only times have the key's type
            low.limbs[0] =
                (uint64_t)between_times(key, (int64_t)low.limbs[0], (int64_t)high.limbs[0], share);
        memcpy((char *)answer->values + index * size, low.limbs, size);
        return true;
    }
    double *value = (double *)answer->values + index;
    if (key->unit.kind == UNIT_DECIMAL) {
        *value = between_decimals(low, high, share, key->unit.scale);
    } else if (type->kind == KIND_FLOAT) {
        *value = between_floats(float_of(type, low.limbs[0]), float_of(type, high.limbs[0]), share);
    } else {
        long double exact = integer_of(low);
        *value = between_floats((double)exact, (double)integer_of(high), share);
        return share > 0 || (double)exact == exact;
    }
    return true;
}

void interpolate_nothing(struct answer *answer, size_t index)
{
    const struct dtype_info *type = &dtypes[answer->dtype];
    uint64_t sign = sign_of(type), quiet = UINT64_C(1) << type->fraction_bits >> 1;
    struct number number = {{type->kind == KIND_FLOAT  ? sign - quiet
                             : type->kind == KIND_TIME ? sign
                                                       : 0}};
    size_t size = answer_value_size(answer);
    memcpy((char *)answer->values + index * size, number.limbs, size);
    if (answer->nulls)
        answer->nulls[index] = true;
}

__attribute__((flatten)) bool interpolate_words(const struct column *key,
                                                const struct neighbours *neighbours,
                                                struct answer *answer, size_t first)
{
    const struct column own_key = *key; // copies, which no value that is written can change
    struct answer own = *answer;
    bool is_exact = true;
    for (size_t i = 0; i < neighbours->count; i++) {
        if (isnan(neighbours->shares[i]))
            interpolate_nothing(&own, first + i);
        else
            is_exact &= interpolate(&own_key, number_of_word(&own_key, neighbours->lows[i]),
                                    number_of_word(&own_key, neighbours->highs[i]),
                                    neighbours->shares[i], &own, first + i);
    }
    return is_exact;
}

bool interpolate_check(enum method method, bool was_rounded, struct error *error)
{
    return !(was_rounded && method_picks(method)) ||
           error_set(error, ERROR_INEXACT,
                     "a quantile is an integer that float64 would round; result=key gives it in "
                     "the key's type");
}
