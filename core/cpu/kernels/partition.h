// Moves words to either side of pivots, without a branch on any word.
#ifndef CORE_CPU_PARTITION_H
#define CORE_CPU_PARTITION_H

#include "core/base/tuning.h"
#include "core/cpu/kernels/words.h"

// Each of these writes the words that do not exceed the pivot from `low` up, and the rest from
// `high` down, and returns the number of the rest. It writes one whole step to both places, which
// must coincide if they overlap.
IN_REGISTERS size_t partition_word(const word *from, word pivot, word *low, word *high)
{
    word value = *from;
    *low = high[-1] = value;
    return value > pivot;
}

#ifdef WITH_NEON
#define PARTITION_STEP (2 * WORD_LANES)
#else
#define PARTITION_STEP WORD_LANES
#endif

// Where a lane goes, when this set of the eight moves to the top.
#define PLACE(set, lane)                                                                           \
    ((set) >> (lane)&1 ? 8 - __builtin_popcount((set) >> (lane))                                   \
                       : __builtin_popcount(~(set) & ((1 << (lane)) - 1)))
#define LIST_32(f, x) LIST_8(f, x, 0), LIST_8(f, x, 8), LIST_8(f, x, 16), LIST_8(f, x, 24)
#define LIST_128(f, x)                                                                             \
    LIST_32(f, x), LIST_32(f, (x) + 32), LIST_32(f, (x) + 64), LIST_32(f, (x) + 96)
#define EACH_SET(f) LIST_128(f, 0), LIST_128(f, 128)

#if defined(__AVX512F__) && WORD_BITS == 32

// On AMD's processors, it is slow to compress straight to memory, or to store under a mask.
IN_REGISTERS size_t partition_vector(const word *from, word pivot, word *low, word *high)
{
    __m512i v = _mm512_loadu_si512(from);
    __mmask16 exceeds = _mm512_cmpgt_epu32_mask(v, _mm512_set1_epi32((int)pivot));
    vector above = (vector)_mm512_mask_compress_epi32(v, exceeds, v);
    v = _mm512_mask_compress_epi32((__m512i)MIRROR(above, LANES), _knot_mask16(exceeds), v);
    _mm512_storeu_si512(low, v);
    _mm512_storeu_si512(high - LANES, v);
    return (size_t)__builtin_popcount(exceeds);
}

#elif defined(__AVX2__)

// For each set of eight lanes, the permutation that moves them to the top, in four bits a lane.
#define SOURCE(set, lane) (lane##U << 4 * PLACE(set, lane))
#define PERMUTATION(base, n)                                                                       \
    (SOURCE((base) + (n), 1) | SOURCE((base) + (n), 2) | SOURCE((base) + (n), 3) |                 \
     SOURCE((base) + (n), 4) | SOURCE((base) + (n), 5) | SOURCE((base) + (n), 6) |                 \
     SOURCE((base) + (n), 7))

static const uint32_t permutations[256] = {EACH_SET(PERMUTATION)};

IN_REGISTERS size_t partition_vector(const word *from, word pivot, word *low, word *high)
{
    word_vector v = *(const word_vector *)from;
#ifdef __AVX512F__
    unsigned set = _mm512_cmpgt_epu64_mask((__m512i)v, _mm512_set1_epi64((long long)pivot));
    word_vector sources = (word_vector)((vector){0} + permutations[set]) >>
                          (word_vector){0, 4, 8, 12, 16, 20, 24, 28};
    v = (word_vector)_mm512_permutexvar_epi64((__m512i)sources, (__m512i)v);
#else
    // A word of 64 bits is two lanes that go the same way.
    word_vector exceeds = (v ^ (signed_word)TOP_BIT) > (signed_word)(pivot ^ TOP_BIT);
    unsigned set = (unsigned)_mm256_movemask_ps((__m256)exceeds);
    vector sources = ((vector){0} + permutations[set]) >> (vector){0, 4, 8, 12, 16, 20, 24, 28};
    v = (word_vector)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)sources);
#endif
    *(word_vector *)low = v;
    *(word_vector *)(high - WORD_LANES) = v;
    return (size_t)__builtin_popcount(set) / (8 / WORD_LANES);
}

#elif defined(WITH_NEON)

// For each set of the lanes of two vectors, the bytes to look up so that they move to the top.
#define SOURCE(set, lane) [PLACE(set, lane)] = (0x03020100U + 0x04040404U * (lane))
#define PERMUTATION(base, n)                                                                       \
    {                                                                                              \
        SOURCE((base) + (n), 0), SOURCE((base) + (n), 1), SOURCE((base) + (n), 2),                 \
            SOURCE((base) + (n), 3), SOURCE((base) + (n), 4), SOURCE((base) + (n), 5),             \
            SOURCE((base) + (n), 6), SOURCE((base) + (n), 7)                                       \
    }

static const _Alignas(CACHE_LINE) uint32_t permutations[256][8] = {EACH_SET(PERMUTATION)};

typedef word unsigned_vector __attribute__((vector_size(sizeof(vector))));

// NEON cannot gather a bit from each lane, so the lanes are summed: the sum's low byte is their
// set, and its high byte their count. A word of 64 bits is two lanes that go the same way.
IN_REGISTERS size_t partition_vector(const word *from, word pivot, word *low, word *high)
{
    const uint16x8_t weights = {0x101, 0x102, 0x104, 0x108, 0x110, 0x120, 0x140, 0x180};
    uint8x16x2_t v = vld1q_u8_x2((const uint8_t *)from);
    uint16x8_t exceeds = vuzp1q_u16((uint16x8_t)((unsigned_vector)v.val[0] > pivot),
                                    (uint16x8_t)((unsigned_vector)v.val[1] > pivot));
    size_t sum = vaddvq_u16(exceeds & weights);
    const uint8x16_t *sources = (const uint8x16_t *)permutations[sum & 0xff];
    word_vector first = (word_vector)vqtbl2q_u8(v, sources[0]),
                second = (word_vector)vqtbl2q_u8(v, sources[1]);
    word_vector *below = (word_vector *)low, *above = (word_vector *)high - 2;
    below[0] = first;
    below[1] = second;
    above[0] = first;
    above[1] = second;
    return (sum >> 8) / (WORD_BITS / 32);
}

#else

IN_REGISTERS size_t partition_vector(const word *from, word pivot, word *low, word *high)
{
    size_t count = 0;
    UNROLL for (size_t i = 0; i < WORD_LANES; i++) count +=
        partition_word(from + i, pivot, low + i - count, high - count);
    return count;
}

#endif

// Between the words that have gone to either side.
struct gap {
    word *low, *high;
};

IN_REGISTERS void partition_step(const word *from, word pivot, struct gap *gap)
{
    size_t above = partition_vector(from, pivot, gap->low, gap->high);
    gap->low += PARTITION_STEP - above;
    gap->high -= above;
}

// Puts first the words that do not exceed the pivot, and returns their number. To make room, a
// block at each end is set aside. Each further block is read from the end that has less.
static inline size_t partition(word *words, size_t count, word pivot)
{
    enum { LENGTH = TUNE_CPU_PARTITION_STEPS * PARTITION_STEP, AHEAD = 4 * LENGTH };
    _Alignas(vector) word aside[3 * LENGTH];
    struct gap gap = {words, words + count};
    if (count < COUNT_OF(aside)) {
        memcpy(aside, words, count * sizeof(word));
    } else {
        const word *front = gap.low + LENGTH, *back = gap.high - LENGTH;
        memcpy(aside, words, LENGTH * sizeof(word));
        memcpy(aside + LENGTH, back, LENGTH * sizeof(word));
        while (back - front >= LENGTH) {
            const word *from = front;
            if (front - gap.low > LENGTH) {
                from = back -= LENGTH;
                __builtin_prefetch(from - AHEAD);
            } else {
                front += LENGTH;
                __builtin_prefetch(from + AHEAD);
            }
            word_vector block[LENGTH / WORD_LANES];
            UNROLL for (size_t i = 0; i < COUNT_OF(block); i++) block[i] =
                ((const word_vector *)from)[i];
            UNROLL for (size_t i = 0; i < LENGTH; i += PARTITION_STEP)
                partition_step((const word *)block + i, pivot, &gap);
        }
        memcpy(aside + (size_t)2 * LENGTH, front, LENGTH * sizeof(word));
    }

    size_t left = (size_t)(gap.high - gap.low);
    for (; left % PARTITION_STEP; left--) {
        size_t above = partition_word(&aside[left - 1], pivot, gap.low, gap.high);
        gap = (struct gap){gap.low + 1 - above, gap.high - above};
    }
    for (size_t at = 0; at < left; at += PARTITION_STEP)
        partition_step(aside + at, pivot, &gap);
    return (size_t)(gap.low - words);
}

// The number of words that do not exceed the pivot, if they are in order.
static inline size_t find_cut(const word *words, size_t count, word pivot)
{
    size_t cut = 0;
    for (size_t step = (size_t)1 << bit_width(count); step > 0; step /= 2)
        if (cut + step <= count && words[cut + step - 1] <= pivot)
            cut += step;
    return cut;
}

static void divide(struct part part, const void *pivots, size_t pivot_count, uint32_t *ends)
{
    const word *pivot = pivots;
    ends[pivot_count] = part.first + (uint32_t)part.count;
    if (pivot_count == 0)
        return;
    // Partitions would undo an order, which spares the pieces their sort, and cannot part ties.
    if (is_in_order(part)) {
        for (size_t i = 0; i < pivot_count; i++)
            ends[i] = part.first + (uint32_t)find_cut(part.words, part.count, pivot[i]);
        return;
    }
    size_t middle = pivot_count / 2, cut = partition(part.words, part.count, pivot[middle]);
    divide(part_slice(part, sizeof(word), 0, cut), pivot, middle, ends);
    divide(part_slice(part, sizeof(word), cut, part.count - cut), pivot + middle + 1,
           pivot_count - middle - 1, ends + middle + 1);
}

#endif
