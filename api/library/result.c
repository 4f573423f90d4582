#include "api/library/result.h"

#include "api/library/format.h"
#include "api/library/parts.h"
#include "core/base/numbers.h"

#include <math.h>
#include <stdlib.h>

struct result {
    struct argsortd_result public; // first, so that the caller's pointer leads here
    atomic_size_t references;
    struct runtime *runtime;
    struct buffer *memory;
    enum dtype dtype;
    const char *name;
    char *format; // of its values, if they have the key's unit
    bool nan_is_null;
    struct argsortd_chunked parts[];
};

static _Thread_local struct error last_cause;
static _Thread_local struct argsortd_error last_error = {"", "", 0};

bool result_fail(const struct error *error)
{
    const struct error_info *info = &error_infos[error->code];
    last_cause = *error;
    last_error = (struct argsortd_error){info->name, last_cause.detail, info->status};
    return false;
}

const struct argsortd_error *argsortd_last_error(void)
{
    return &last_error;
}

static const char *name_of(enum dtype dtype)
{
    return dtype == DTYPE_TIME ? "time" : dtypes[dtype].name;
}

enum dtype dtype_named(const char *name)
{
    enum dtype dtype = 0;
    while (dtype < DTYPE_COUNT && (dtype == DTYPE_STRING || strcmp(name, name_of(dtype)) != 0))
        dtype++;
    return dtype;
}

struct argsortd_result *result_create(struct runtime *runtime, struct job *job, size_t part_count)
{
    struct result *result = calloc(1, sizeof *result + part_count * sizeof *result->parts);
    if (!result) {
        error_out_of_memory(&job->error);
        return NULL;
    }
    result->public = (struct argsortd_result){
        .parts = result->parts,
        .part_count = part_count,
        .engine = engine_names[schedule_engine_used(&job->schedule)],
    };
    result->references = 1;
    result->runtime = runtime_hold(runtime);
    result->dtype = DTYPE_COUNT;
    return &result->public;
}

bool result_adopt_answer(struct argsortd_result *result, struct job *job, const char *key_format)
{
    struct result *own = (struct result *)result;
    const struct answer *answer = &job->answer;
    if (answer->has_unit && !(own->format = strdup(key_format)))
        return error_out_of_memory(&job->error);
    own->dtype = answer->dtype;
    result->dtype = answer->width == 16 ? "int128" : answer->width ? "int256" : name_of(own->dtype);
    result->values = answer->values;
    result->count = segments_total(&answer->segments);
    result->nulls = answer->nulls;
    result->rows = answer->segments.count;
    result->length = answer->segments.length;
    result->offsets = answer->segments.offsets;
    result->indices = answer->indexing ? answer->indices : NULL;
    result->index_count = answer->indexing == INDEXES_EACH_SEGMENT ? result->rows
                          : answer->indexing                       ? result->count
                                                                   : 0;
    result->inverse = answer->inverse;
    result->inverse_count = segments_total(&answer->key_segments);
    own->name = answer->name;
    own->nan_is_null = answer->nullable && answer->dtype == DTYPE_FLOAT64;

    const struct iovec kept[] = {{result->values, 0},
                                 {answer->nulls, 0},
                                 {(void *)result->offsets, 0},
                                 {result->indices, 0},
                                 {result->inverse, 0}};
    account_keep_only(&job->account, kept, COUNT_OF(kept));
    own->memory = job->account.buffers;
    job->account.buffers = NULL;
    return true;
}

void argsortd_result_free(struct argsortd_result *result)
{
    struct result *own = (struct result *)result;
    if (!own || --own->references)
        return;
    for (size_t i = 0; i < result->part_count; i++)
        parts_release_chunks(&own->parts[i]);
    runtime_release(own->runtime, own->memory);
    free(own->format);
    free(own);
}

struct exported_values {
    struct argsortd_result *result;
    const void *buffers[2];
    unsigned char validity[];
};

static void release_values(struct ArrowArray *array)
{
    struct exported_values *exported = array->private_data;
    argsortd_result_free(exported->result);
    free(exported);
    array->release = NULL;
}

static void release_schema(struct ArrowSchema *schema)
{
    free(schema->private_data);
    schema->release = NULL;
}

bool argsortd_result_export(struct argsortd_result *result, struct ArrowSchema *schema,
                            struct ArrowArray *array)
{
    struct result *own = (struct result *)result;
    struct error error;
    const char *format = own->format ? own->format : format_of_dtype(own->dtype);
    if (!format)
        return error_set(
                   &error, ERROR_UNSUPPORTED,
                   "only values that are integers, or floats of Arrow's own, can be exported") ||
               result_fail(&error);
    size_t marked = result->nulls || own->nan_is_null ? result->count : 0, null_count = 0;
    struct exported_values *exported = calloc(1, sizeof *exported + divide_up(marked, 8));
    char *own_format = strdup(format); // as the schema may outlive the array
    if (!exported || !own_format) {
        free(exported);
        free(own_format);
        return error_out_of_memory(&error) || result_fail(&error);
    }
    for (size_t i = 0; i < marked; i++) {
        bool is_null =
            result->nulls ? result->nulls[i] : isnan(((const double *)result->values)[i]);
        exported->validity[i / 8] |= !is_null << i % 8;
        null_count += is_null;
    }
    own->references++;
    exported->result = result;
    exported->buffers[0] = null_count ? exported->validity : NULL;
    exported->buffers[1] = result->values;
    *schema = (struct ArrowSchema){own_format, own->name, .flags = ARROW_FLAG_NULLABLE,
                                   .release = release_schema, own_format};
    *array = (struct ArrowArray){
        (int64_t)result->count,       (int64_t)null_count,       .n_buffers = 2,
        .buffers = exported->buffers, .release = release_values, .private_data = exported};
    return true;
}
