// Key types, and the transform that turns every type and direction into unsigned order.
#ifndef CORE_DATA_KEYS_H
#define CORE_DATA_KEYS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum dtype {
    DTYPE_BOOL,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_STRING, // tables only
    DTYPE_TIME,   // an int64 whose least value is NaT
    DTYPE_COUNT,
};

enum dtype_kind { KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_STRING, KIND_TIME };

struct dtype_info {
    const char *name;
    enum dtype_kind kind;
    unsigned size;
    unsigned fraction_bits; // floats only
};

extern const struct dtype_info dtypes[DTYPE_COUNT];

static inline bool dtype_is_integer(enum dtype dtype)
{
    return dtype < DTYPE_COUNT &&
           (dtypes[dtype].kind == KIND_SIGNED || dtypes[dtype].kind == KIND_UNSIGNED);
}

// Of an integer type.
static inline uint64_t dtype_greatest(enum dtype dtype)
{
    return UINT64_MAX >> (64 - 8 * dtypes[dtype].size + (dtypes[dtype].kind == KIND_SIGNED));
}

// Bytes that belong to someone else.
struct text {
    const char *bytes;
    size_t length;
};

static inline bool text_equal(struct text a, struct text b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

struct order {
    bool descending;
    bool nan_first;
    bool nulls_first;
};

// A numeric dtype and an order, as the operands of key_encode.
struct key_code {
    uint64_t sign;    // a float's sign bit; 0 for integers
    uint64_t ceiling; // a float's infinity; the value above which integers are all alike
    uint64_t flip;
    uint64_t nan; // a NaN's word; for integers, an addend that rotates NaT to the right end
    unsigned size;
};

// The dtype of that kind and size (float16 rather than bfloat16), or DTYPE_COUNT.
enum dtype dtype_find(enum dtype_kind kind, unsigned size);

struct key_code key_code_of(enum dtype dtype, struct order order);

// Defines a function from a key's bits to a word that orders as the key does and is no wider.
// shaders/common/keys.glsl holds its twin.
#define KEY_DEFINE_ENCODER(name, word)                                                             \
    static inline word name(struct key_code code, word bits)                                       \
    {                                                                                              \
        word sign = (word)code.sign, ceiling = (word)code.ceiling;                                 \
        if (!sign)                                                                                 \
            return ((bits < ceiling ? bits : ceiling) ^ (word)code.flip) + (word)code.nan;         \
        word magnitude = bits & (sign - 1);                                                        \
        word negative = -(word)((bits & sign) != 0); /* a branch would be mispredicted */          \
        word ordered = sign + ((magnitude ^ negative) - negative);                                 \
        return magnitude > ceiling ? (word)code.nan : ordered ^ (word)code.flip;                   \
    }

KEY_DEFINE_ENCODER(key_encode, uint64_t)

// Element `index` of an aligned array of keys `size` bytes wide.
static inline uint64_t key_load(const void *keys, unsigned size, size_t index)
{
    switch (size) {
    case 1:
        return ((const uint8_t *)keys)[index];
    case 2:
        return ((const uint16_t *)keys)[index];
    case 4:
        return ((const uint32_t *)keys)[index];
    default:
        return ((const uint64_t *)keys)[index];
    }
}

static inline void key_store(void *keys, unsigned size, size_t index, uint64_t bits)
{
    switch (size) {
    case 1:
        ((uint8_t *)keys)[index] = (uint8_t)bits;
        break;
    case 2:
        ((uint16_t *)keys)[index] = (uint16_t)bits;
        break;
    case 4:
        ((uint32_t *)keys)[index] = (uint32_t)bits;
        break;
    default:
        ((uint64_t *)keys)[index] = bits;
    }
}

// to[i] = from[indices[i]]
void keys_gather(void *to, const void *from, unsigned size, const uint32_t *indices, size_t count);

#endif
