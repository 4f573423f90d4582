#include "core/memory/copy.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

static void stream_lines(char *to, const char *from, size_t size)
{
#pragma GCC unroll 4
    for (size_t at = 0; at < size; at += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
}

#define end_streaming _mm_sfence
#else
#define stream_lines memcpy
#define end_streaming() ((void)0)
#endif

void outflow_open(struct outflow *outflow, char *to, bool passes_cache)
{
    outflow->to = to;
    outflow->held = 0;
    outflow->passes_cache = passes_cache;
}

void outflow_add(struct outflow *outflow, const char *from, size_t size)
{
    if (outflow->held || (uintptr_t)outflow->to % CACHE_LINE || !outflow->passes_cache) {
        size_t lacking = -((uintptr_t)outflow->to + outflow->held) % CACHE_LINE;
        size_t head = outflow->passes_cache ? min_size(size, lacking) : size;
        bool is_direct = !outflow->held;
        memcpy(is_direct ? outflow->to : outflow->line + outflow->held, from, head);
        outflow->to += is_direct ? head : 0;
        outflow->held += is_direct ? 0 : head;
        if (outflow->held == CACHE_LINE) {
            stream_lines(outflow->to, outflow->line, CACHE_LINE);
            outflow->to += CACHE_LINE;
        } else if (head == size) {
            return;
        }
        from += head;
        size -= head;
    }
    outflow->held = size % CACHE_LINE;
    size -= outflow->held;
    stream_lines(outflow->to, from, size);
    outflow->to += size;
    memcpy(outflow->line, from + size, outflow->held);
}

void outflow_close(struct outflow *outflow)
{
    memcpy(outflow->to, outflow->line, outflow->held);
    end_streaming();
}

void copy_past_cache(char *to, const char *from, size_t size)
{
    struct outflow outflow;
    outflow_open(&outflow, to, true);
    outflow_add(&outflow, from, size);
    outflow_close(&outflow);
}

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
