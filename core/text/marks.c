#include "core/text/marks.h"

#include <stdlib.h>
#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/utf16.h>

enum {
    FIRST_MARK = 0x300,
    JOINER = 0x34f,
    MAX_EXPANSION = 4, // of a character in NFD, in characters
    // No spelling of a run that is cut passes for short, so equivalent strings are cut alike.
    LONGEST_SHORT_RUN = 16,
    LONGEST_RUN = 64,
    PLACE_SHIFT = 24, // a character is sorted as its class, then its place, then its code point
    CLASS_SHIFT = 56,
};

static const UNormalizer2 *nfd(void)
{
    return unorm2_getNFDInstance(&(UErrorCode){U_ZERO_ERROR});
}

bool marks_run_long(const UChar *units, int32_t count)
{
    const UNormalizer2 *normalizer = count > LONGEST_SHORT_RUN ? nfd() : NULL;
    int run = 0;
    for (int32_t at = 0; normalizer && at < count && run <= LONGEST_SHORT_RUN;) {
        UChar32 character;
        U16_NEXT(units, at, count, character);
        run =
            character < FIRST_MARK || unorm2_hasBoundaryBefore(normalizer, character) ? 0 : run + 1;
    }
    return run > LONGEST_SHORT_RUN;
}

static size_t decompose(const UChar *units, int32_t count, uint64_t *characters)
{
    size_t length = 0;
    for (int32_t at = 0; at < count;) {
        UChar parts[2 * MAX_EXPANSION];
        int32_t first = at;
        U16_FWD_1(units, at, count);
        int32_t size = unorm2_normalize(nfd(), units + first, at - first, parts, 2 * MAX_EXPANSION,
                                        &(UErrorCode){U_ZERO_ERROR});
        for (int32_t i = 0; i < size; length++) {
            UChar32 part;
            U16_NEXT(parts, i, size, part);
            characters[length] = (uint64_t)u_getCombiningClass(part) << CLASS_SHIFT |
                                 length << PLACE_SHIFT | (uint64_t)part;
        }
    }
    return length;
}

static int compare(const void *first, const void *second)
{
    const uint64_t *a = first, *b = second;
    return (*a > *b) - (*a < *b);
}

static int32_t put_in_order(uint64_t *characters, size_t length, UChar *units)
{
    int32_t count = 0;
    for (size_t start = 0, end; start < length; start = end) {
        for (end = start + 1; end < length && characters[end] >> CLASS_SHIFT;)
            end++;
        qsort(characters + start, end - start, sizeof *characters, compare);
        for (size_t i = start; i < end; i++) {
            if (i > start && (i - start) % LONGEST_RUN == 0)
                units[count++] = JOINER;
            U16_APPEND_UNSAFE(units, count, characters[i] % (1U << PLACE_SHIFT));
        }
    }
    return count;
}

UChar *marks_cut_runs(const UChar *units, int32_t *count)
{
    size_t most = MAX_EXPANSION * (size_t)*count;
    uint64_t *characters = malloc(most * sizeof *characters);
    UChar *cut = characters ? malloc((2 * most + most / LONGEST_RUN) * sizeof *cut) : NULL;
    if (cut)
        *count = put_in_order(characters, decompose(units, *count, characters), cut);
    free(characters);
    return cut;
}
