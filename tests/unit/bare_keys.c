// Keys that the CPU sorts without their indices, spread so as to take each of its methods. They are
// made in order and then shuffled, so the answer is known.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "tests/unit/rig.h"
#include "tests/unit/suites.h"

enum spacing {
    EVEN,       // which suits bins
    DENSE,      // with about as many keys as values
    PAIRED,     // so that some bins overflow
    CLUMPED,    // so that too many do, though no keys are equal
    ONE_CLUMP,  // in every few thousand keys, which one bin must take
    WIDENING,   // which suits bins only over short stretches
    OUTLYING,   // so that most keys are in one bin of any split
    FEW_VALUES, // each of which is heavy
    REPEATED,   // so that they are counted, if need be after some partitions
    LONG_TAIL,  // so that a count begins, and meets too many values
    SPACINGS,
};

// From key `i` of `count` to the next. A gap of `mean` would just fill the type's range.
static uint64_t gap_after(enum spacing spacing, size_t i, size_t count, uint64_t mean)
{
    uint64_t even = random_next() % mean;
    const uint64_t gaps[SPACINGS] = {
        [EVEN] = even,
        [DENSE] = random_below(3),
        [PAIRED] = i % 2 * even,
        [CLUMPED] = i % 20 ? 1 : 10 * mean,
        [ONE_CLUMP] = i % 3000 < 100 ? random_below(3) : even,
        [WIDENING] = even >> (8 - 8 * i / count),
        [OUTLYING] = i == count - count / 10 ? mean * (count / 2) : 1 + random_below(2),
        [FEW_VALUES] = i % (count / 7) ? 0 : even,
        [REPEATED] = random_below(200) ? 0 : even,
        [LONG_TAIL] = i % 200 && i < count - count / 4 ? 0 : even,
    };
    return gaps[spacing];
}

static void check_sort(struct context *context, enum dtype dtype, enum spacing spacing,
                       size_t count)
{
    unsigned size = dtypes[dtype].size;
    struct job job;
    job_open(&job, &operations[OPERATION_SORT], context);
    char *sorted = job_alloc(&job, count * size), *keys = job_alloc(&job, count * size);
    uint64_t greatest = dtype_greatest(dtype), key = 0;
    for (size_t i = 0; i < count; i++) {
        key_store(sorted, size, i, key);
        key += gap_after(spacing, i, count, greatest / count);
    }
    // The greatest word is also what pads a bin.
    uint64_t lift = random_below(2) ? greatest - key_load(sorted, size, count - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(i + 1);
        key_store(sorted, size, i, key_load(sorted, size, i) + lift);
        key_store(keys, size, i, key_load(keys, size, other));
        key_store(keys, size, other, key_load(sorted, size, i));
    }

    size_t limit = random_below(4) ? count : count / 8 + random_below(count / 2);
    job.schedule.engine = ENGINE_CPU;
    job.query.segments = (struct segments){1, count, NULL};
    job.query.columns = &(struct column){dtype, .only.values = keys};
    job.query.column_count = 1;
    job.query.limit = limit;
    job_name_answer(&job);
    ck_assert(job_run(&job));
    ck_assert_uint_eq(answer_bytes(&job.answer), limit * size);
    ck_assert_msg(!memcmp(job.answer.values, sorted, limit * size), "%zu of %zu keys of %u bytes",
                  limit, count, size);
    job_close(&job);
}

START_TEST(each_spacing_in_the_cache)
{
    enum dtype dtype = _i % 2 ? DTYPE_UINT64 : DTYPE_UINT32;
    size_t binned = TUNE_CPU_BINNED_BYTES / dtypes[dtype].size;
    random_seed((uint64_t)_i);
    const size_t counts[] = {TUNE_CPU_TIED_LEAF,
                             TUNE_CPU_BARE_LEAF + 1,
                             binned / 2 + random_below(999),
                             binned,
                             binned + 1,
                             7 * binned};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        check_sort(&rig.context, dtype, (enum spacing)(_i / 2), counts[i]);
}
END_TEST

// The wider its vectors, the longer a row must be before it is split.
START_TEST(each_spacing_in_a_long_row)
{
    random_seed((uint64_t)_i);
    bool widest = !strcmp(instruction_names[rig.context.cpu.instructions], "avx512");
    size_t count = TUNE_CPU_CACHED + 1 + random_below(9999);
    check_sort(&rig.context, DTYPE_UINT64, (enum spacing)_i, count);
    bool longer = widest && (_i == EVEN || _i == DENSE);
    check_sort(&rig.context, DTYPE_UINT32, (enum spacing)_i, longer ? 11 * count : count);
}
END_TEST

START_TEST(a_long_row_on_one_thread)
{
    struct context alone;
    struct error error;
    ck_assert(context_open(&alone, 1, GIB, &error));
    alone.cpu.instructions = rig.context.cpu.instructions;
    random_seed(0);
    check_sort(&alone, DTYPE_UINT32, EVEN, TUNE_CPU_CACHED + 1);
    check_sort(&alone, DTYPE_UINT64, FEW_VALUES, TUNE_CPU_CACHED + 1);
    context_close(&alone);
}
END_TEST

void add_bare_key_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_spacing_in_the_cache, 0, 2 * SPACINGS);
    tcase_add_loop_test(tests, each_spacing_in_a_long_row, 0, SPACINGS);
    tcase_add_test(tests, a_long_row_on_one_thread);
}
