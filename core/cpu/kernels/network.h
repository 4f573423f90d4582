// A bitonic sorting network for uint32, over the widest vectors that the compiler is allowed.
// Every comparison sends the lesser value down, so a partner beyond the end is simply left out.
//
// Until the last step, a block's values are in order down its columns: lane 0 of each vector, then
// lane 1. Neighbours, which are compared most often, then need no shuffle to meet.
#ifndef CORE_CPU_NETWORK_H
#define CORE_CPU_NETWORK_H

#include "core/base/numbers.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(WITH_NEON)
#include <arm_neon.h>
#endif

#define LIST_4(f, x, n) f(x, n), f(x, (n) + 1), f(x, (n) + 2), f(x, (n) + 3)
#define LIST_8(f, x, n) LIST_4(f, x, n), LIST_4(f, x, (n) + 4)

#if defined(__AVX512F__)
#define LANES 16U
#define EACH_LANE(f, x) LIST_8(f, x, 0), LIST_8(f, x, 8)
#define VECTOR_MIN(a, b) ((vector)_mm512_min_epu32((__m512i)(a), (__m512i)(b)))
#define VECTOR_MAX(a, b) ((vector)_mm512_max_epu32((__m512i)(a), (__m512i)(b)))
#elif defined(__AVX2__)
#define LANES 8U
#define EACH_LANE(f, x) LIST_8(f, x, 0)
#define VECTOR_MIN(a, b) ((vector)_mm256_min_epu32((__m256i)(a), (__m256i)(b)))
#define VECTOR_MAX(a, b) ((vector)_mm256_max_epu32((__m256i)(a), (__m256i)(b)))
#elif defined(WITH_NEON)
#define LANES 4U
#define EACH_LANE(f, x) LIST_4(f, x, 0)
#define VECTOR_MIN vminq_u32
#define VECTOR_MAX vmaxq_u32
#else
#define LANES 4U
#define EACH_LANE(f, x) LIST_4(f, x, 0)
#define VECTOR_MIN(a, b) ((a) ^ (((a) ^ (b)) & (vector)((b) < (a))))
#define VECTOR_MAX(a, b) ((b) ^ (((a) ^ (b)) & (vector)((b) < (a))))
#endif

typedef uint32_t vector __attribute__((vector_size(LANES * sizeof(uint32_t)), may_alias));

// The vectors that are sorted in registers.
#ifdef WITH_NEON
#define BLOCK ((size_t)16)
#else
#define BLOCK ((size_t)8)
#endif
#define IN_REGISTERS static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#define PARTNER(mask, lane) (((lane) ^ (mask)) % LANES)
#define INTERLEAVED(first, lane) ((first) + (lane) / 2 + (lane) % 2 * LANES)

// The lanes of `a`, but those of `b` where a lane's number has this bit. On Arm, gcc would make of
// the shuffle a look-up in two registers, which it must first copy side by side.
#ifdef WITH_NEON
#define CHOOSER(bit, lane) ((lane) & (bit) ? UINT32_MAX : 0)
#define BLEND(a, b, bit) vbslq_u32((vector){EACH_LANE(CHOOSER, bit)}, b, a)
#else
#define CHOOSER(bit, lane) ((lane) & (bit) ? LANES + (lane) : (lane))
#define BLEND(a, b, bit) __builtin_shufflevector(a, b, EACH_LANE(CHOOSER, bit))
#endif

// Reverses each group of `width` lanes.
#define MIRROR(v, width) __builtin_shufflevector(v, v, EACH_LANE(PARTNER, (width)-1))

// Orders lanes that are `bit` apart, if that is within `distance`.
#define ORDER_LANES(v, bit, distance)                                                              \
    if ((bit) <= (distance)) {                                                                     \
        vector other = __builtin_shufflevector(v, v, EACH_LANE(PARTNER, bit));                     \
        (v) = BLEND(VECTOR_MIN(v, other), VECTOR_MAX(v, other), bit);                              \
    }

// The first step of a merge of sorted runs of `bit` columns.
#define ORDER_COLUMNS_MIRRORED(v, count, bit)                                                      \
    UNROLL for (size_t i = 0; i < ((count) + 1) / 2; i++)                                          \
    {                                                                                              \
        vector own = (v)[i], other = MIRROR((v)[(count)-1 - i], 2 * (bit));                        \
        vector low = VECTOR_MIN(own, other), high = VECTOR_MAX(own, other);                        \
        other = BLEND(high, low, bit);                                                             \
        (v)[(count)-1 - i] = MIRROR(other, 2 * (bit));                                             \
        (v)[i] = BLEND(low, high, bit);                                                            \
    }

IN_REGISTERS void order(vector *low, vector *high)
{
    vector a = *low, b = *high;
    *low = VECTOR_MIN(a, b);
    *high = VECTOR_MAX(a, b);
}

// The first step of a merge. The greater values may stay mirrored: they are bitonic either way.
IN_REGISTERS void order_mirrored(vector *low, vector *high)
{
    *high = MIRROR(*high, LANES);
    order(low, high);
}

#ifdef WITH_NEON

// Orders the lanes of two vectors, which may be the same, from `distance` down. NEON compares the
// neighbours of two vectors in one instruction.
IN_REGISTERS void order_lanes(vector *first, vector *second, size_t distance)
{
    vector a = *first, b = *second;
    if (distance == 1) {
        *first = vzip1q_u32(vpminq_u32(a, b), vpmaxq_u32(a, b));
        *second = vzip2q_u32(vpminq_u32(a, b), vpmaxq_u32(a, b));
    } else if (distance == 2) {
        vector low = __builtin_shufflevector(a, b, 0, 1, 4, 5),
               high = __builtin_shufflevector(a, b, 2, 3, 6, 7);
        order(&low, &high);
        *first = vtrn1q_u32(vpminq_u32(low, high), vpmaxq_u32(low, high));
        *second = vtrn2q_u32(vpminq_u32(low, high), vpmaxq_u32(low, high));
    }
}

#endif

// The later steps of a merge: between lanes, and then between vectors, from these distances down.
IN_REGISTERS void merge_registers(vector *v, size_t count, size_t lanes, size_t vectors)
{
#ifdef WITH_NEON
    UNROLL for (size_t i = 0; i < count; i += 2) order_lanes(&v[i], &v[i + (count > 1)], lanes);
#else
    UNROLL for (size_t i = 0; i < count; i++)
    {
        ORDER_LANES(v[i], 8, lanes);
        ORDER_LANES(v[i], 4, lanes);
        ORDER_LANES(v[i], 2, lanes);
        ORDER_LANES(v[i], 1, lanes);
    }
#endif
    UNROLL for (size_t step = BLOCK / 2; step > 0; step /= 2)
    {
        UNROLL for (size_t i = 0; i < count; i++) if (step <= vectors && !(i & step))
            order(&v[i], &v[i | step]);
    }
}

#define MERGE_COLUMNS(v, count, bit)                                                               \
    if ((bit) < LANES) {                                                                           \
        ORDER_COLUMNS_MIRRORED(v, count, bit)                                                      \
        merge_registers(v, count, (bit) / 2, (count) / 2);                                         \
    }

IN_REGISTERS void sort_block(vector *block, size_t count)
{
    vector v[BLOCK];
    UNROLL for (size_t i = 0; i < count; i++) v[i] = block[i];
    UNROLL for (size_t width = 2; width <= count; width *= 2)
    {
        UNROLL for (size_t i = 0; i < count; i++) if (!(i & width / 2))
            order(&v[i], &v[(i ^ (width - 1)) % BLOCK]); // gcc 13 cannot see the bound
        merge_registers(v, count, 0, width / 4);
    }
    MERGE_COLUMNS(v, count, 1)
    MERGE_COLUMNS(v, count, 2)
    MERGE_COLUMNS(v, count, 4)
    MERGE_COLUMNS(v, count, 8)
    UNROLL for (size_t i = 0; i < count; i++) block[i] = v[i];
}

IN_REGISTERS void merge_block(vector *block)
{
    vector v[BLOCK];
    UNROLL for (size_t i = 0; i < BLOCK; i++) v[i] = block[i];
    merge_registers(v, BLOCK, LANES / 2, BLOCK / 2);
    UNROLL for (size_t i = 0; i < BLOCK; i++) block[i] = v[i];
}

// From the order of the columns to that of memory, by interleaving the block's halves.
IN_REGISTERS void transpose_block(vector *block, size_t count)
{
    vector v[BLOCK], next[BLOCK];
    UNROLL for (size_t i = 0; i < count; i++) v[i] = block[i];
    UNROLL for (size_t width = 2; width <= count; width *= 2)
    {
        UNROLL for (size_t i = 0; i < count / 2; i++)
        {
            vector a = v[i], b = v[i + count / 2];
            next[2 * i] = __builtin_shufflevector(a, b, EACH_LANE(INTERLEAVED, 0));
            next[2 * i + 1] = __builtin_shufflevector(a, b, EACH_LANE(INTERLEAVED, LANES / 2));
        }
        UNROLL for (size_t i = 0; i < count; i++) v[i] = next[i];
    }
    UNROLL for (size_t i = 0; i < count; i++) block[i] = v[i];
}

IN_REGISTERS void sort_only_block(vector *block, size_t count)
{
    sort_block(block, count);
    transpose_block(block, count);
}

// Merges the sorted halves of `width` vectors, of which the first `count` exist.
static inline void merge_vectors(vector *v, size_t width, size_t count)
{
    for (size_t i = width / 2; i < count; i++)
        order_mirrored(&v[width - 1 - i], &v[i]);
    for (size_t distance = width / 4; distance >= BLOCK; distance /= 2)
        for (size_t base = distance; base < count; base += 2 * distance)
            for (size_t i = base; i < min_size(base + distance, count); i++)
                order(&v[i - distance], &v[i]);
    for (size_t i = 0; i < count; i += BLOCK)
        merge_block(v + i);
}

// The number of values to pass to network_sort for `count` real ones; the rest are UINT32_MAX.
static inline size_t network_length(size_t count)
{
    return count <= BLOCK * LANES ? (size_t)1 << bit_width((count - 1) | (LANES - 1))
                                  : round_up(count, BLOCK * LANES);
}

// `values` is aligned to a vector.
static inline void network_sort(uint32_t *values, size_t length)
{
    vector *v = (vector *)values;
    size_t count = length / LANES;
    if (count == 1)
        sort_only_block(v, 1);
    else if (count == 2)
        sort_only_block(v, 2);
    else if (count == 4)
        sort_only_block(v, 4);
    else if (count == 8 && BLOCK > 8)
        sort_only_block(v, 8);
    for (size_t i = 0; i + BLOCK <= count; i += BLOCK)
        sort_block(v + i, BLOCK);
    for (size_t width = 2 * BLOCK; width / 2 < count; width *= 2)
        for (size_t i = 0; i + width / 2 < count; i += width)
            merge_vectors(v + i, width, min_size(width, count - i));
    for (size_t i = 0; i + BLOCK <= count; i += BLOCK)
        transpose_block(v + i, BLOCK);
}

#endif
