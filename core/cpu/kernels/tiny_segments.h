// Segments too short to fill the network are sorted many at a time, where they lie. A key moves up
// one place for each lesser key after it in its segment, and down one for each greater key before
// it, so a vector need not care where the segments within it end.
#ifndef CORE_CPU_TINY_SEGMENTS_H
#define CORE_CPU_TINY_SEGMENTS_H

#include "core/base/tuning.h"
#include "core/cpu/kernels/words.h"

enum {
    // In the narrowest vectors, the longest of these segments is quicker packed if its words are
    // wide.
    TINY = TUNE_CPU_TINY_SEGMENT - (LANES == 4 && WORD_BITS == 64),
    TINY_KEYS = TUNE_CPU_TINY_KEYS,
    TINY_STEP = sizeof(vector), // loops run on to a multiple of this, to have no remainder
};

typedef uint8_t byte_vector __attribute__((vector_size(16), aligned(1), may_alias));

_Static_assert(TINY <= sizeof(byte_vector), "one store describes a row");

// Consecutive segments, with the number of keys that are before and after each key in its segment.
struct tiny_segments {
    size_t segments, count, longest;
    uint8_t before[TINY_KEYS + sizeof(byte_vector)], after[TINY_KEYS + TINY_STEP];
};

static inline void take_tiny_segments(struct segments segments, size_t first, size_t end,
                                      struct tiny_segments *tiny)
{
    const byte_vector positions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t segment = first, count = 0, longest = 0;
    for (; segment < end; segment++) {
        size_t length = segments_length(&segments, segment);
        if (length > TINY || count + length > TINY_KEYS)
            break;
        *(byte_vector *)&tiny->before[count] = positions;
        *(byte_vector *)&tiny->after[count] = (uint8_t)(length - 1) - positions;
        count += length;
        longest = max_size(longest, length);
    }
    memset(tiny->after + count, 0, TINY_STEP);
    tiny->segments = segment - first;
    tiny->count = count;
    tiny->longest = longest;
}

// Words as signed lanes of 32 bits, which every instruction set can compare.
struct halves {
    _Alignas(vector) int32_t high[TINY_KEYS + 2 * TINY_STEP], low[TINY_KEYS + 2 * TINY_STEP];
};

static inline void read_halves(struct key_code code, const void *keys, size_t count,
                               struct halves *halves)
{
    _Alignas(vector) word words[TINY_KEYS + 2 * TINY_STEP];
    for (size_t i = 0; i < (size_t)2 * TINY_STEP; i += WORD_LANES)
        *(word_vector *)&words[count + i] = (word_vector){0};
    encode(code, keys, count, words);
    for (size_t i = 0; i < round_up(count, TINY_STEP) + TUNE_CPU_TINY_SEGMENT; i++) {
        halves->high[i] = (int32_t)((uint64_t)words[i] >> 32) ^ INT32_MIN;
        halves->low[i] = (int32_t)words[i] ^ INT32_MIN;
    }
}

// Marks each key that has a lesser one of its segment `distance` after it, and says if there are
// any.
IN_REGISTERS bool find_falls(const struct halves *halves, const struct tiny_segments *tiny,
                             uint8_t distance, uint8_t *restrict falls)
{
    size_t reach = round_up(tiny->count, TINY_STEP);
    uint8_t any = 0;
    memset(falls - TINY_STEP, 0, TINY_STEP);
    for (size_t i = 0; i < reach; i++) {
        size_t later = i + distance;
        int less = halves->low[later] < halves->low[i];
        if (WORD_BITS == 64)
            less = (halves->high[later] < halves->high[i]) |
                   ((halves->high[later] == halves->high[i]) & less);
        falls[i] = (uint8_t)(less & (tiny->after[i] >= distance));
        any |= falls[i];
    }
    return any;
}

// How far each key moves. It stays within its segment, whatever the words are.
static inline void find_moves(const struct halves *halves, const struct tiny_segments *tiny,
                              int8_t *restrict moves)
{
    _Alignas(vector) uint8_t falls[TINY][TINY_STEP + TINY_KEYS];
    // If no neighbours fall, the segments are in order.
    size_t longest = find_falls(halves, tiny, 1, falls[1] + TINY_STEP) ? tiny->longest : 1;
    for (size_t distance = 2; distance < longest; distance++)
        find_falls(halves, tiny, (uint8_t)distance, falls[distance] + TINY_STEP);
    for (size_t i = 0; i < tiny->count; i += sizeof(byte_vector)) {
        byte_vector move = {0};
        for (size_t distance = 1; distance < longest; distance++) {
            const uint8_t *own = falls[distance] + TINY_STEP + i;
            move += *(const byte_vector *)own - *(const byte_vector *)(own - distance);
        }
        *(byte_vector *)&moves[i] = move;
    }
}

static inline void sort_together(const struct sort *sort, size_t first,
                                 const struct tiny_segments *tiny)
{
    struct halves halves;
    int8_t moves[TINY_KEYS];
    word uncut[TINY_KEYS];
    const void *keys = segment_keys(sort, first);
    read_halves(sort->code, keys, tiny->count, &halves);
    find_moves(&halves, tiny, moves);

    size_t count = tiny->count, end = first + tiny->segments;
    unsigned size = sort_result_size(sort);
    bool cut = segments_start(&sort->kept, end) - segments_start(&sort->kept, first) < count;
    void *sorted = cut ? uncut : segment_results(sort, first);
    if (!sort->wants_keys) {
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)sorted)[i + (size_t)moves[i]] = tiny->before[i];
    } else if (size == sizeof(word)) {
        for (size_t i = 0; i < count; i++)
            ((word *)sorted)[i + (size_t)moves[i]] = ((const word *)keys)[i];
    } else {
        for (size_t i = 0; i < count; i++)
            key_store(sorted, size, i + (size_t)moves[i], key_load(keys, size, i));
    }
    for (size_t segment = first, at = 0; cut && segment < end;
         at += segments_length(&sort->segments, segment++))
        memcpy(segment_results(sort, segment), (char *)uncut + at * size,
               segments_length(&sort->kept, segment) * size);
}

// One tiny segment between longer ones would not repay the setting up.
static inline bool begins_tiny_segments(const struct segments *segments, size_t segment, size_t end)
{
    return segments_length(segments, segment) <= TINY && segment + 1 < end &&
           segments_length(segments, segment + 1) <= TINY;
}

// Sorts the tiny segments from `segment` on, and returns the one that follows them.
static __attribute__((noinline)) size_t sort_tiny_segments(const struct sort *sort, size_t segment,
                                                           size_t end)
{
    struct tiny_segments tiny;
    take_tiny_segments(sort->segments, segment, end, &tiny);
    // Segments of one length need describing only once.
    do {
        sort_together(sort, segment, &tiny);
        segment += tiny.segments;
    } while (!sort->segments.offsets && segment + tiny.segments <= end);
    return segment;
}

#endif
