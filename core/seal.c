// The checksum is a sum of words, each weighted by its address. So it notices words that have
// moved, and the checksums of parts add up to that of the whole wherever they are cut.
#include "core/seal.h"

#include "core/numbers.h"
#include "core/tuning.h"

typedef uint64_t pair __attribute__((vector_size(16)));

enum { LINE = 64, PAIRS = LINE / sizeof(pair), MIXER = 1000003 };

#ifdef __SSE2__
#include <emmintrin.h>
#define STREAM(to, words) _mm_stream_si128((__m128i *)(to), (__m128i)(words))
#define END_STREAMING() _mm_sfence()
#else
#define STREAM(to, words) memcpy(to, &(words), sizeof(pair))
#define END_STREAMING()
#endif

// Fletcher's sums, for whole lines that belong at `address`. They are copied if there is a `to`.
static inline uint64_t sum_lines(uintptr_t address, const char *from, size_t size, char *to)
{
    pair sums[PAIRS] = {0}, running[PAIRS] = {0};
    for (size_t at = 0; at < size; at += LINE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < PAIRS; i++) {
            pair words;
            memcpy(&words, from + at + i * sizeof words, sizeof words);
            running[i] += sums[i] += words;
            if (to)
                STREAM(to + at + i * sizeof words, words);
        }
    }
    uint64_t total = 0, end = (address + size) / LINE;
#pragma GCC unroll 4
    for (size_t i = 0; i < PAIRS; i++) {
        pair weighted = 2 * (end * sums[i] - running[i]) + sums[i];
        total = (total * MIXER + weighted[0]) * MIXER + weighted[1];
    }
    return total;
}

static uint64_t sum_part_of_line(uintptr_t address, const char *from, size_t size, char *to)
{
    char line[LINE] = {0};
    memcpy(line + address % LINE, from, size);
    if (to)
        memcpy(to, from, size);
    return sum_lines(address - address % LINE, line, LINE, NULL);
}

static inline uint64_t sum(const char *place, struct text from, char *to)
{
    uintptr_t address = (uintptr_t)place;
    size_t head = min_size(-address % LINE, from.length);
    size_t tail = from.length - (from.length - head) % LINE;
    return sum_part_of_line(address, from.bytes, head, to) +
           sum_lines(address + head, from.bytes + head, tail - head, to ? to + head : NULL) +
           sum_part_of_line(address + tail, from.bytes + tail, from.length - tail,
                            to ? to + tail : NULL);
}

struct summing {
    const char *bytes;
    _Atomic uint64_t total;
};

static void add_grain(void *context, struct grain grain)
{
    struct summing *summing = context;
    struct text part = {summing->bytes + grain.begin, grain.end - grain.begin};
    summing->total += sum(part.bytes, part, NULL);
}

struct seal seal_make(struct workers *workers, struct text bytes)
{
    struct summing summing = {bytes.bytes, 0};
    workers_for(workers, bytes.length, TUNE_INLINE_BYTES, add_grain, &summing);
    return (struct seal){bytes, summing.total};
}

void seal_append(struct seal *seal, char *to, struct text from)
{
    seal->checksum += sum(to, from, to);
    END_STREAMING();
    seal->bytes = (struct text){to - seal->bytes.length, seal->bytes.length + from.length};
}
