// The loops that census.h calls for. The keys are as wide as the words.
#ifndef CORE_CPU_ALIKE_H
#define CORE_CPU_ALIKE_H

#include "core/cpu/kernels/words.h"

static inline signed_word magnitude_of(word bits)
{
    return (signed_word)(bits & ~TOP_BIT);
}

// In one pass, as the census then costs little more than the wait for the keys.
static inline struct census encode_and_count(struct key_code code, const void *restrict keys,
                                             size_t count, void *restrict encoded)
{
    const word *bits = keys;
    word *words = encoded;
    signed_word infinity = (signed_word)code.ceiling;
    word negatives = 0, zeros = 0, negative_zeros = 0, nans = 0;
    if (!code.sign) {
        encode(code, keys, count, words);
        return (struct census){0};
    }
    code.sign = TOP_BIT; // as it is, but now the compiler knows
    for (size_t i = 0; i < count; i++) {
        word key = bits[i];
        words[i] = encode_key(code, key);
        negatives += (signed_word)key <= (signed_word)(TOP_BIT | (word)infinity);
        zeros += magnitude_of(key) == 0;
        negative_zeros += key == TOP_BIT;
        nans += magnitude_of(key) > infinity;
    }
    return (struct census){(uint32_t)(negatives - negative_zeros), (uint32_t)zeros,
                           (uint32_t)negative_zeros, (uint32_t)nans};
}

// Copies the keys whose magnitudes are from `low` to `high`, until the places are full.
static inline void copy_between(const word *keys, size_t count, word low, word high,
                                struct places places, word *sorted)
{
    word found[SPAN];
    for (size_t span = 0; span < count && places.count; span += SPAN) {
        size_t span_end = min_size(span + SPAN, count), length = 0;
        for (size_t at = span; at < span_end; at += STRIDE) {
            size_t end = min_size(at + STRIDE, span_end);
            word any = end - at < STRIDE;
            if (!any) {
#pragma GCC unroll 1
                for (size_t i = 0; i < STRIDE; i++)
                    any |= (keys[at + i] & ~TOP_BIT) - low <= high - low;
            }
            for (size_t i = any ? at : end; i < end; i++) {
                word key = found[length] = keys[i];
                length += (key & ~TOP_BIT) - low <= high - low;
            }
        }
        length = min_size(length, places.count);
        memcpy(sorted + places.first, found, length * sizeof(word));
        places = (struct places){places.first + length, places.count - length};
    }
}

static void restore_alike(struct key_code code, const void *keys, size_t count,
                          struct alike_places places, void *sorted)
{
    copy_between(keys, count, 0, 0, places.zeros, sorted);
    copy_between(keys, count, (word)code.ceiling + 1, ~TOP_BIT, places.nans, sorted);
}

#endif
