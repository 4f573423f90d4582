// Moves words to either side of pivots, from one array to another and without a branch on any word.
#ifndef CORE_CPU_PARTITION_H
#define CORE_CPU_PARTITION_H

#include "core/cpu/words.h"

// Each of these writes the words that do not exceed the pivot from `low` up, and the rest from
// `high` down, and returns the number of the rest. It may overwrite whatever lies between, which is
// room for a whole number of its steps.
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

#if defined(__AVX512F__)

#if WORD_BITS == 32
#define EXCEEDS(v, pivot) _mm512_cmpgt_epu32_mask(v, _mm512_set1_epi32((int)(pivot)))
#define COMPRESS _mm512_mask_compress_epi32
#define STORE_SOME _mm512_mask_storeu_epi32
#else
#define EXCEEDS(v, pivot) _mm512_cmpgt_epu64_mask(v, _mm512_set1_epi64((long long)(pivot)))
#define COMPRESS _mm512_mask_compress_epi64
#define STORE_SOME _mm512_mask_storeu_epi64
#endif

// Compressing straight to memory is microcoded on AMD's processors.
IN_REGISTERS size_t partition_vector(const word *from, word pivot, word *low, word *high)
{
    __m512i v = _mm512_loadu_si512(from);
    unsigned exceeds = EXCEEDS(v, pivot), count = (unsigned)__builtin_popcount(exceeds);
    _mm512_storeu_si512(low, COMPRESS(v, ~exceeds, v));
    STORE_SOME(high - count, (1U << count) - 1, COMPRESS(v, exceeds, v));
    return count;
}

#elif defined(__AVX2__)

// For each set of lanes, the permutation that moves them to the top, in four bits a lane.
#define SOURCE(set, lane) (lane##U << 4 * PLACE(set, lane))
#define PERMUTATION(base, n)                                                                       \
    (SOURCE((base) + (n), 1) | SOURCE((base) + (n), 2) | SOURCE((base) + (n), 3) |                 \
     SOURCE((base) + (n), 4) | SOURCE((base) + (n), 5) | SOURCE((base) + (n), 6) |                 \
     SOURCE((base) + (n), 7))

static const uint32_t permutations[256] = {EACH_SET(PERMUTATION)};

// A word of 64 bits is two lanes that go the same way.
IN_REGISTERS size_t partition_vector(const word *from, word pivot, word *low, word *high)
{
    word_vector v = *(const word_vector *)from;
    word_vector exceeds = (v ^ (signed_word)TOP_BIT) > (signed_word)(pivot ^ TOP_BIT);
    unsigned set = (unsigned)_mm256_movemask_ps((__m256)exceeds);
    vector sources = ((vector){0} + permutations[set]) >> (vector){0, 4, 8, 12, 16, 20, 24, 28};
    v = (word_vector)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)sources);
    *(word_vector *)low = v;
    *(word_vector *)(high - WORD_LANES) = v;
    return (size_t)__builtin_popcount(set) / (WORD_BITS / 32);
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

// Puts first the words that do not exceed the pivot, and returns their number.
static inline size_t partition(const word *from, size_t count, word pivot, word *to)
{
    const word *end = from + count;
    word *low = to, *high = to + count;
    for (size_t odd = count % PARTITION_STEP; odd > 0; odd--, from++) {
        size_t above = partition_word(from, pivot, low, high);
        low += 1 - above;
        high -= above;
    }
    for (; from < end; from += PARTITION_STEP) {
        size_t above = partition_vector(from, pivot, low, high);
        low += PARTITION_STEP - above;
        high -= above;
    }
    return (size_t)(low - to);
}

struct division {
    const word *pivots;
    size_t pivot_count;
    word *to;
    uint32_t *ends;
};

static void put_piece(const struct division *division, size_t piece, const word *words,
                      size_t begin, size_t end)
{
    const word *pivots = division->pivots;
    word low = piece ? pivots[piece - 1] + 1 : 0;
    if (low != (piece < division->pivot_count ? pivots[piece] : (word)-1))
        memcpy(division->to + begin, words + begin, (end - begin) * sizeof(word));
    division->ends[piece] = (uint32_t)end;
}

// Divides the words from `begin` to `end` into the pieces from `first` to `last`.
static void divide_between(const struct division *division, word *words, word *spare, size_t begin,
                           size_t end, size_t first, size_t last)
{
    if (first == last) {
        put_piece(division, first, words, begin, end);
        return;
    }
    size_t middle = (first + last) / 2;
    size_t cut =
        begin + partition(words + begin, end - begin, division->pivots[middle], spare + begin);
    divide_between(division, spare, words, begin, cut, first, middle);
    divide_between(division, spare, words, cut, end, middle + 1, last);
}

static void divide(struct part part, void *spare, const void *pivots, size_t pivot_count, void *to,
                   uint32_t *ends)
{
    struct division division = {pivots, pivot_count, to, ends};
    const word *words = part.words;
    if (!is_in_order(part)) {
        divide_between(&division, part.words, spare, 0, part.count, 0, pivot_count);
        return;
    }
    // Partitions would undo the order, which spares the pieces their sort.
    size_t end = 0;
    for (size_t i = 0; i < pivot_count; i++) {
        size_t begin = end;
        for (size_t step = (size_t)1 << bit_width(part.count); step > 0; step /= 2)
            if (end + step <= part.count && words[end + step - 1] <= division.pivots[i])
                end += step;
        put_piece(&division, i, words, begin, end);
    }
    put_piece(&division, pivot_count, words, end, part.count);
}

#endif
