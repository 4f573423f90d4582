// Words of WORD_BITS, and the loops over them that every kernel uses.
#ifndef CORE_CPU_WORDS_H
#define CORE_CPU_WORDS_H

#include "core/cpu/kernels/kernel_table.h"
#include "core/cpu/kernels/network.h"

#if WORD_BITS == 32
typedef uint32_t word;
typedef int32_t signed_word;
#else
typedef uint64_t word;
typedef int64_t signed_word;
#endif

#define WORD_LANES (sizeof(vector) / sizeof(word))
#define TOP_BIT ((word)1 << (WORD_BITS - 1))

// At any word's address. Only signed comparisons take one instruction before AVX-512.
typedef signed_word word_vector
    __attribute__((vector_size(sizeof(vector)), aligned(sizeof(word)), may_alias));

enum {
    STRIDE = 16, // values that a search for something rare tests at once
    SPAN = 256,  // values that a loop takes between two decisions
};

KEY_DEFINE_ENCODER(encode_key, word)

#define ENCODE_ALL(type)                                                                           \
    for (size_t i = 0; i < count; i++)                                                             \
    words[i] = encode_key(code, ((const type *)keys)[i])

static inline void encode(struct key_code code, const void *restrict keys, size_t count,
                          void *restrict encoded)
{
    word *words = encoded;
    if (code.size == sizeof(word) || WORD_BITS == 64)
        ENCODE_ALL(word);
    else if (code.size == 2)
        ENCODE_ALL(uint16_t);
    else
        ENCODE_ALL(uint8_t);
}

// The keys must be as wide as the words. Zeros and NaNs may come back with other bits: see
// census.h.
static inline void decode(struct key_code code, const void *restrict encoded, size_t count,
                          void *restrict decoded)
{
    const word *words = encoded;
    word *keys = decoded, flip = (word)code.flip;
    if (!code.sign) {
        for (size_t i = 0; i < count; i++)
            keys[i] = (words[i] - (word)code.nan) ^ flip;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        word ordered = words[i] ^ flip;
        keys[i] = ordered & TOP_BIT ? ordered ^ TOP_BIT : -ordered;
    }
}

// Reads `reach` words, and ignores those past the part.
IN_REGISTERS struct range range_within(struct part part, uint32_t reach)
{
    const word *words = part.words;
    word low = (word)-1, high = 0;
    for (uint32_t i = 0; i < reach; i++) {
        word past = -(word)(i >= (uint32_t)part.count);
        low = (words[i] | past) < low ? words[i] | past : low;
        high = (words[i] & ~past) > high ? words[i] & ~past : high;
    }
    return (struct range){low, high};
}

static struct range range_of(struct part part)
{
    return range_within(part, (uint32_t)part.count);
}

static inline uint32_t index_at(struct part part, size_t position)
{
    return part.indices ? part.indices[position] : part.first + (uint32_t)position;
}

static inline bool is_in_order(struct part part)
{
    const word *words = part.words;
    word falls = 0;
    for (size_t at = 1; at < part.count && !falls; at += SPAN) {
        size_t end = min_size(at + SPAN, part.count);
        for (size_t i = at; i < end; i++)
            falls |= words[i] < words[i - 1];
    }
    return !falls;
}

#endif
