#include "core/cpu/cpu.h"

#include "core/base/tuning.h"
#include "core/cpu/long_indices.h"
#include "core/cpu/long_keys.h"
#include "core/cpu/merge.h"
#include "core/cpu/scratch.h"

extern const struct cpu_kernels cpu_kernels_portable_32, cpu_kernels_portable_64,
    cpu_kernels_avx2_32, cpu_kernels_avx2_64, cpu_kernels_avx512_32, cpu_kernels_avx512_64,
    cpu_kernels_neon_32, cpu_kernels_neon_64;

const char *const instruction_names[] = {
    [INSTRUCTIONS_PORTABLE] = "portable",
#if defined(__x86_64__)
    [INSTRUCTIONS_AVX2] = "avx2",
    [INSTRUCTIONS_AVX512] = "avx512",
#elif defined(__aarch64__)
    [INSTRUCTIONS_NEON] = "neon",
#endif
};

static const struct cpu_kernels *const kernel_sets[][2] = {
    [INSTRUCTIONS_PORTABLE] = {&cpu_kernels_portable_32, &cpu_kernels_portable_64},
#if defined(__x86_64__)
    [INSTRUCTIONS_AVX2] = {&cpu_kernels_avx2_32, &cpu_kernels_avx2_64},
    [INSTRUCTIONS_AVX512] = {&cpu_kernels_avx512_32, &cpu_kernels_avx512_64},
#elif defined(__aarch64__)
    [INSTRUCTIONS_NEON] = {&cpu_kernels_neon_32, &cpu_kernels_neon_64},
#endif
};

enum instructions cpu_best_instructions(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
        return INSTRUCTIONS_PORTABLE;
    bool wide = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                __builtin_cpu_supports("avx512dq");
    return wide ? INSTRUCTIONS_AVX512 : INSTRUCTIONS_AVX2;
#else
    return INSTRUCTION_SETS - 1; // every aarch64 processor has NEON
#endif
}

struct cached_segments {
    const struct cpu_kernels *kernels;
    const struct sort *sort;
    struct scratch scratch;
};

// A grain takes the segments that begin within it.
static void sort_cached_segments(void *context, struct grain grain)
{
    const struct cached_segments *work = context;
    const struct segments *segments = &work->sort->segments;
    struct workspace space = scratch_slot(&work->scratch, grain.slot);
    if (sort_is_cancelled(work->sort))
        return;
    work->kernels->sort_segments(work->sort, segments_from(segments, grain.begin),
                                 segments_from(segments, grain.end), space.sides, space.order);
}

static size_t grain_of(const struct segments *segments)
{
    return segments->offsets ? TUNE_CPU_GRAIN : max_size(TUNE_CPU_GRAIN, segments->length);
}

// A lone segment's indices are worth all the threads long before it outgrows a cache.
static bool is_shared(const struct cpu_engine *engine, const struct sort *sort)
{
    return sort->segments.count == 1 && sort->segments.length > TUNE_CPU_SHARED &&
           !sort->wants_keys && sort->kept.length > TUNE_CPU_LEAF / 2 &&
           thread_pool_size(engine->threads) > 1;
}

static bool sort_long_segment(struct cpu_engine *engine, const struct cpu_kernels *kernels,
                              const struct sort *sort, size_t segment)
{
    bool merged, alone = sort->wants_keys && sort->code.size == kernels->word_size &&
                         segments_length(&sort->kept, segment) > TUNE_CPU_LEAF / 2;
    if (!merge_segment(kernels, engine->threads, sort, segment, &merged))
        return false;
    engine->merges += merged;
    return merged ||
           (alone ? long_keys_sort : long_segment_sort)(kernels, engine->threads, sort, segment);
}

static bool sort_segments(struct cpu_engine *engine, const struct sort *sort)
{
    const struct segments *segments = &sort->segments;
    const struct cpu_kernels *kernels = kernel_sets[engine->instructions][sort->code.size == 8];
    if (is_shared(engine, sort))
        return sort_long_segment(engine, kernels, sort, 0);
    if (segments->offsets || segments->length <= TUNE_CPU_CACHED) {
        struct cached_segments work = {kernels, sort, {0}};
        size_t slots =
            parallel_slots(engine->threads, segments_total(segments), grain_of(segments));
        if (segments->length > TUNE_CPU_LEAF &&
            !scratch_alloc(&work.scratch, sort->account, slots,
                           min_size(segments->length, TUNE_CPU_CACHED), kernels->word_size))
            return false;
        parallel_for(engine->threads, segments_total(segments), grain_of(segments),
                     sort_cached_segments, &work);
        account_free(sort->account, work.scratch.memory);
    }
    for (size_t segment = 0; segments->length > TUNE_CPU_CACHED && segment < segments->count;
         segment++)
        if (segments_length(segments, segment) > TUNE_CPU_CACHED &&
            !sort_long_segment(engine, kernels, sort, segment))
            return false;
    return true;
}

static struct cpu_engine *cpu_of(struct engine *engine)
{
    return (struct cpu_engine *)engine;
}

static size_t estimate_scratch(struct engine *engine, const struct segments *segments,
                               unsigned key_size)
{
    struct scratch scratch = {NULL, segments->length, key_size == 8 ? 8 : 4};
    if (segments->length > TUNE_CPU_CACHED)
        return segments->length * (scratch.word_size + sizeof(uint32_t));
    size_t slots =
        parallel_slots(cpu_of(engine)->threads, segments_total(segments), grain_of(segments));
    return segments->length > TUNE_CPU_LEAF ? slots * scratch_slot_size(&scratch) : 0;
}

static int64_t estimate_effort(const struct sort *sort)
{
    const struct segments *segments = &sort->segments;
    size_t cost = segments->length <= TUNE_CPU_LEAF ? TUNE_CPU_SHORT_KEY_PS : TUNE_CPU_LONG_KEY_PS;
    if (sort->kept.length <= min_size(TUNE_CPU_LEAF / 2, segments->length / TUNE_CPU_SELECT_RATIO))
        cost = TUNE_CPU_SHORT_KEY_PS / 4;
    if (sort->code.size == 8)
        cost += cost / 2;
    return (int64_t)((segments_total(segments) + segments->count) * cost / 1000);
}

static int64_t estimate_latency(struct engine *engine, const struct sort *sort)
{
    const struct cpu_engine *cpu = cpu_of(engine);
    const struct segments *segments = &sort->segments;
    size_t grain = segments->length > TUNE_CPU_CACHED || is_shared(cpu, sort)
                       ? parallel_step(cpu->threads, segments->length, TUNE_CPU_GRAIN)
                       : grain_of(segments);
    size_t slots = max_size(1, parallel_slots(cpu->threads, segments_total(segments), grain));
    size_t alone = (size_t)estimate_effort(sort), threads = thread_pool_size(cpu->threads);
    // Each thread after the first adds 0.8 of a core to short segments' one loop, or else half.
    if (alone > TUNE_INLINE_NS && segments->length <= TUNE_CPU_LEAF)
        alone = 5 * alone / (4 * slots + 1) + TUNE_CPU_HAND_OFF_NS / 4;
    else if (alone > TUNE_INLINE_NS)
        alone = 2 * alone / (slots + 1) + TUNE_CPU_HAND_OFF_NS;
    return (int64_t)(alone + min_size((size_t)cpu->backlog / threads, alone * threads));
}

static void start(struct engine *engine, struct attempt *attempt)
{
    struct cpu_engine *cpu = cpu_of(engine);
    // Counting the briefest sorts would cost more than knowing of them is worth.
    int64_t effort = estimate_effort(attempt->sort);
    bool counted = effort > TUNE_GPU_HAND_OFF_NS;
    if (counted)
        cpu->backlog += effort;
    bool sorted = sort_segments(cpu, attempt->sort);
    if (counted)
        cpu->backlog -= effort;
    attempt->outcome = sort_is_cancelled(attempt->sort) ? OUTCOME_CANCELLED
                       : sorted                         ? OUTCOME_DONE
                                                        : OUTCOME_REFUSED;
    attempt->done(attempt);
}

static bool is_available(struct engine *engine)
{
    (void)engine;
    return true;
}

struct engine *cpu_open(struct cpu_engine *cpu, struct thread_pool *threads)
{
    static const struct engine_methods methods = {is_available, estimate_effort, estimate_latency,
                                                  estimate_scratch, .start = start};
    *cpu = (struct cpu_engine){
        {&methods, .id = ENGINE_CPU}, threads, .instructions = cpu_best_instructions()};
    return &cpu->engine;
}
