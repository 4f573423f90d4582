#include "daemon/selftest/exercise.h"

#include "core/base/numbers.h"

#include <stdio.h>

enum { FEW = 7 };

static const char *const pattern_names[PATTERNS] = {"random", "few-valued", "sorted", "lopsided"};

// As floats, random bits include NaNs and subnormals of both signs.
static uint64_t key_at(enum pattern pattern, size_t position, uint64_t seed)
{
    uint64_t random = mix_bits(seed + position);
    switch (pattern) {
    case PATTERN_FEW:
        return mix_bits(random % FEW);
    case PATTERN_SORTED:
        return position / 2;
    case PATTERN_LOPSIDED:
        return position % 100003 == 1 ? random : random % 4096;
    default:
        return random;
    }
}

static bool make_rows(const struct exercise *exercise, struct job *job)
{
    job->query.segments = (struct segments){exercise->segments, exercise->length, NULL};
    if (!exercise->ragged)
        return true;
    uint32_t *offsets =
        account_alloc_zeroed(&job->account, (exercise->segments + 1) * sizeof *offsets);
    if (!offsets)
        return false;
    for (size_t row = 0; row < exercise->segments; row++)
        offsets[row + 1] =
            offsets[row] + (uint32_t)(exercise->length >> row % (bit_width(exercise->length) + 1));
    job->query.segments = segments_from_offsets(offsets, exercise->segments);
    return true;
}

static bool make_column(const struct exercise *exercise, struct job *job, size_t index)
{
    enum pattern pattern = index + 1 < exercise->columns ? PATTERN_FEW : exercise->pattern;
    size_t count = segments_total(&job->query.segments);
    unsigned size = dtypes[exercise->dtype].size;
    char *keys = account_alloc_as(
        &job->account, schedule_memory_for_keys(&job->schedule, count * size), count * size);
    if (!keys)
        return false;
    for (size_t i = 0; i < count; i++)
        key_store(keys, size, i, key_at(pattern, i, mix_bits(index + 1)));
    job->query.columns[index] =
        (struct column){exercise->dtype, {.descending = exercise->descending}, .only.values = keys};
    return true;
}

bool exercise_set(const struct exercise *exercise, struct job *job)
{
    struct query *query = &job->query;
    query->limit = exercise->limit ? exercise->limit : NO_LIMIT;
    query->ties = exercise->ties;
    query->column_count = exercise->columns;
    query->columns = account_alloc(&job->account, exercise->columns * sizeof *query->columns);
    if (!query->columns || !make_rows(exercise, job))
        return false;
    for (size_t i = 0; i < exercise->columns; i++)
        if (!make_column(exercise, job, i))
            return false;
    job_name_answer(job);
    return true;
}

void exercise_describe(const struct exercise *exercise, char *text, size_t size)
{
    char columns[48] = "", limit[32] = "";
    if (exercise->takes_rows) {
        snprintf(text, size, "take %zu rows of numbers, bits and strings", exercise->length);
        return;
    }
    if (exercise->columns > 1)
        snprintf(columns, sizeof columns, ", %zu columns", exercise->columns);
    if (exercise->limit)
        snprintf(limit, sizeof limit, ", limit %zu", exercise->limit);
    snprintf(text, size, "%s %zu x %s%zu %s %s%s%s", operations[exercise->operation].name,
             exercise->segments, exercise->ragged ? "up to " : "", exercise->length,
             pattern_names[exercise->pattern], dtypes[exercise->dtype].name, columns, limit);
}
