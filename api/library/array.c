#include "api/library/array.h"

#include "api/library/result.h"
#include "api/library/sized.h"
#include "api/text/text.h"

static bool read_rows(struct job *job, const struct argsortd_array *array)
{
    size_t keys = 0;
    if (array->rows > SEGMENTS_MAX_KEYS ||
        (!array->offsets && __builtin_mul_overflow(array->rows, array->length, &keys)))
        return error_set(&job->error, ERROR_TOO_LARGE, "a job may have %zu keys or rows at most",
                         SEGMENTS_MAX_KEYS);
    job->query.segments = (struct segments){array->rows, keys ? array->length : 0, NULL};
    if (!array->offsets)
        return true;
    // The result may point to them.
    uint32_t *offsets = account_alloc(&job->account, (array->rows + 1) * sizeof *offsets);
    for (size_t i = 0; offsets && i <= array->rows; i++) {
        offsets[i] = array->offsets[i];
        if (i ? offsets[i] < offsets[i - 1] : offsets[0] != 0)
            return error_invalid(&job->error,
                                 "offsets must begin at 0 and never fall, but number %zu is %u", i,
                                 offsets[i]);
    }
    if (offsets)
        job->query.segments = segments_from_offsets(offsets, array->rows);
    return offsets != NULL;
}

bool array_plan(const struct argsortd_array *given, const struct planning *planning)
{
    struct job *job = planning->job;
    struct argsortd_array array;
    if (!sized_read(&array, sizeof array, given, "argsortd_array", &job->error) ||
        !plan_array(planning))
        return false;
    enum dtype dtype = dtype_named(array.dtype ? array.dtype : "");
    if (dtype == NO_DTYPE)
        return error_invalid(&job->error,
                             "the array's dtype is %s, but must be a type of number, bool or time",
                             quote(text_of(array.dtype ? array.dtype : "")).text);
    if (!plan_match_dtype(&job->error, job->query.columns, dtype) || !read_rows(job, &array))
        return false;
    if ((uintptr_t)array.keys % dtypes[dtype].size ||
        (!array.keys && segments_total(&job->query.segments)))
        return error_invalid(&job->error, "the keys must be given, and aligned to their size");
    job->query.columns->only.values = array.keys;
    return plan_collations(planning->options, &job->query, &job->error);
}
