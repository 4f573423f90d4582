#include "core/memory/copy.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

void copy_past_cache(char *to, const char *from, size_t size)
{
    size_t head = min_size(-(uintptr_t)to % CACHE_LINE, size),
           tail = size - (size - head) % CACHE_LINE;
    memcpy(to, from, head);
#pragma GCC unroll 4
    for (size_t at = head; at < tail; at += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    _mm_sfence();
    memcpy(to + tail, from + tail, size - tail);
}
#else
void copy_past_cache(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}
#endif

struct copy {
    char *to;
    const char *from;
};

static void copy_grain(void *context, struct grain grain)
{
    const struct copy *copy = context;
    copy_past_cache(copy->to + grain.begin, copy->from + grain.begin, grain.end - grain.begin);
}

void copy_in_parallel(struct thread_pool *threads, char *to, const char *from, size_t size)
{
    if (size <= TUNE_INLINE_BYTES)
        memcpy(to, from, size);
    else
        parallel_for(threads, size, TUNE_COPY_GRAIN, copy_grain, &(struct copy){to, from});
}
