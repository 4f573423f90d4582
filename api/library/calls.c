// The library's operations: each is one job, run on the caller's thread.
#include "api/library/array.h"
#include "api/library/export.h"
#include "api/library/handle.h"
#include "api/library/keys.h"
#include "api/library/null_rows.h"
#include "api/library/result.h"
#include "api/library/sized.h"
#include "api/text/text.h"
#include "core/base/machine.h"
#include "core/base/tuning.h"
#include "core/memory/copy.h"
#include "core/memory/pages.h"
#include "core/table/table.h"

struct request {
    struct runtime *runtime;
    struct argsortd_call call;
    const struct argsortd_array *array;
    struct given_parts keys, rows; // instead; the rows are to be taken, and may hold the keys
    const uint32_t *positions;     // to take
    size_t position_count;
    bool (*perform)(struct request *request);
    bool is_second_try; // which avoids the device, and takes nothing for a permutation

    struct job job;
    struct arena arena;
    struct given_table key_table, row_table;
    struct residence residence;
    struct argsortd_result *result;
};

static void open_job(struct request *request, const struct argsortd_token *token)
{
    struct context *context = &request->runtime->context;
    job_open(&request->job, operations, context);
    request->job.schedule.token = token ? &token->token : NULL;
    request->arena = (struct arena){.account = &request->job.account};
    request->key_table = request->row_table =
        (struct given_table){.import = {&request->arena, .threads = context->threads}};
}

static bool close_job(struct request *request, bool succeeded, struct argsortd_result **result)
{
    buffers_release(request->residence.memory);
    request->residence.memory = NULL;
    job_close(&request->job);
    if (succeeded && request->rows.count)
        parts_replace_streams(&request->rows, request->result->parts);
    if (result)
        *result = succeeded ? request->result : NULL;
    if (!result || !succeeded)
        argsortd_result_free(request->result);
    return succeeded || result_fail(&request->job.error);
}

static bool read_operation(struct job *job, const char *name)
{
    return (job->operation = operation_find(name)) ||
           error_set(&job->error, ERROR_ROUTE, "the operation is %s, but must be %s",
                     quote(text_of(name)).text, operation_list("").text);
}

static bool read_options(struct options *options, const char *const *settings, struct error *error)
{
    options->count = 0;
    for (; settings && *settings; settings++) {
        struct text name = {*settings, strcspn(*settings, "=")};
        enum option option;
        if (!option_find(name, &option, error) ||
            !options_add(options, option,
                         text_of(name.bytes + name.length + (name.bytes[name.length] == '=')),
                         error))
            return false;
    }
    return true;
}

static bool read_keys(struct request *request, const struct planning *planning)
{
    struct given_parts *keys = request->keys.count ? &request->keys : &request->rows;
    return request->array ? array_plan(request->array, planning)
                          : given_table_open(&request->key_table, keys) &&
                                keys_plan_table(&request->key_table, planning);
}

static struct node *read_rows(struct request *request)
{
    return given_table_open(&request->row_table, &request->rows)
               ? given_table_nodes(&request->row_table)
               : NULL;
}

static bool take_rows(struct request *request, struct node *nodes, const uint32_t *positions,
                      size_t count)
{
    struct job *job = &request->job;
    struct given_table *table = &request->row_table;
    if (count && !positions)
        return error_invalid(&job->error, "the positions must be given");
    struct selection selection = {positions, .count = count};
    size_t stray = take_find_stray(table->import.threads, positions, count, table->length,
                                   &selection.has_each_once);
    if (count && stray < count) {
        selection.has_each_once = false;
        if (!(selection.positions = null_rows_add(table, nodes, positions, count)))
            return false;
    }
    struct take take = {&job->schedule, .arena = &request->arena};
    selection.has_each_once &= !request->is_second_try;
    if (!(request->result = result_create(request->runtime, job, table->part_count)))
        return false;
    for (size_t i = 0; i < table->part_count; i++) {
        request->result->parts[i] = (struct argsortd_chunked){
            sizeof *table->parts, table->parts[i].schema, .name = table->parts[i].name,
            .output = table->parts[i].output};
    }
    bool taken =
        export_rows(request->runtime, &take, table, nodes, request->result->parts, selection);
    runtime_note_call(request->runtime, (int64_t)(count * take.count * TUNE_TABLE_KEY_PS / 1000),
                      job->schedule.engine == ENGINE_AUTO);
    return taken;
}

// Some operations leave their values where they worked them out.
static bool move_to_output(struct request *request)
{
    struct answer *answer = &request->job.answer;
    struct iovec output = answer->output;
    size_t size = answer_bytes(answer);
    if (!output.iov_base || answer->values == output.iov_base)
        return true;
    if (size > output.iov_len)
        return error_set(&request->job.error, ERROR_TOO_LARGE,
                         "the output has %zu bytes, but the values need %zu", output.iov_len, size);
    if (size)
        copy_in_parallel(request->runtime->context.threads, output.iov_base, answer->values, size);
    answer->values = output.iov_base;
    return true;
}

static bool prepare_engine(struct request *request)
{
    struct schedule *schedule = &request->job.schedule;
    if (request->is_second_try && schedule->engine == ENGINE_AUTO)
        schedule->engine = ENGINE_CPU;
    return schedule_check_wanted(schedule, &request->job.error) &&
           (schedule->engine != ENGINE_VULKAN ||
            runtime_await_device(request->runtime, schedule->token, &request->job.error));
}

static bool run_job(struct request *request)
{
    struct job *job = &request->job;
    job_name_answer(job);
    job->answer.followed = true; // the caller keeps it, so no device may
    job->answer.output = (struct iovec){request->call.output, request->call.output_size};
    if ((uintptr_t)request->call.output % dtypes[job->answer.dtype].size)
        return error_invalid(&job->error, "the output must be aligned to the size of its values");
    if (!operation_check(job->operation, &job->query, &job->error) || !prepare_engine(request))
        return false;
    bool suits_device = job->schedule.engine == ENGINE_AUTO;
    int64_t effort = table_estimate(&job->query);
    bool ran = job_run(job);
    runtime_note_call(request->runtime, effort, suits_device);
    return ran && move_to_output(request);
}

static bool answer_alone(struct request *request)
{
    return run_job(request) &&
           (request->result = result_create(request->runtime, &request->job, 0));
}

// The nodes come first, so that a column that cannot be taken costs no sort.
static bool answer_and_take(struct request *request)
{
    struct job *job = &request->job;
    const struct answer *answer = &job->answer;
    if (job->operation->returns_keys) // a sorted table is an argsort, and then a take
        job->operation = &operations[OPERATION_ARGSORT];
    bool is_order = job->operation == &operations[OPERATION_ARGSORT];
    if (!is_order && job->operation != &operations[OPERATION_UNIQUE])
        return error_option(&job->error, "%s picks no rows to take; argsort and unique do",
                            job->operation->name);
    if (request->key_table.has_list_key)
        return error_invalid(
            &job->error,
            "a table cannot be sorted by a column of lists; argsort gives each list's order");
    struct node *nodes = read_rows(request);
    if (nodes && request->row_table.length != request->key_table.length)
        return error_invalid(&job->error, "the keys have %zu rows, but the table has %zu",
                             request->key_table.length, request->row_table.length);
    request->residence.answer = answer;
    job->schedule.residence = is_order ? &request->residence : NULL;
    return nodes && run_job(request) &&
           take_rows(request, nodes, is_order ? answer->values : answer->indices,
                     segments_total(&answer->segments));
}

static bool perform(struct request *request)
{
    struct job *job = &request->job;
    struct options *options = account_alloc(&job->account, sizeof *options);
    struct planning planning = {
        options, job, arena_alloc(&request->arena, (QUERY_MAX_COLUMNS + 1) * sizeof(struct column)),
        .engine = ENGINE_AUTO};
    if (!options || !planning.columns ||
        !read_operation(job, request->call.operation ? request->call.operation : "") ||
        !read_options(options, request->call.options, &job->error))
        return false;
    return read_keys(request, &planning) &&
           (request->rows.count ? answer_and_take(request) : answer_alone(request)) &&
           result_adopt_answer(request->result, job, request->key_table.key_format);
}

static bool perform_take(struct request *request)
{
    struct job *job = &request->job;
    struct options *options = account_alloc(&job->account, sizeof *options);
    if (!options || !read_options(options, request->call.options, &job->error))
        return false;
    if (options_count(options, OPTION_ENGINE) < options->count)
        return error_option(&job->error, "engine is the only option of take");
    if (request->position_count > SEGMENTS_MAX_KEYS)
        return error_set(&job->error, ERROR_TOO_LARGE, "%zu rows at most can be taken",
                         SEGMENTS_MAX_KEYS);
    job->schedule.engine = options_number(options, OPTION_ENGINE, 0, ENGINE_AUTO);
    struct node *nodes = read_rows(request);
    return nodes && prepare_engine(request) &&
           take_rows(request, nodes, request->positions, request->position_count);
}

// The data is the caller's and whole, so a job that a failing device damaged is simply run again.
// So is a take whose positions only seemed a permutation, which makes the table seem to change.
static bool run(struct request *request, struct argsortd_result **result)
{
    for (;; request->is_second_try = true) {
        open_job(request, request->call.token);
        request->job.account.threads = request->runtime->context.threads;
        if (close_job(request, request->perform(request), result))
            return true;
        request->result = NULL;
        enum error_code code = request->job.error.code;
        if (request->is_second_try ||
            (code != ERROR_DEVICE_LOST && !(code == ERROR_INVALID && request->positions)))
            return false;
    }
}

static bool begin(struct argsortd *context, const struct argsortd_call *call,
                  struct request *request, struct argsortd_result **result)
{
    struct error error;
    if (result)
        *result = NULL;
    return (request->runtime = handle_runtime(context)) &&
           (sized_read(&request->call, sizeof *call, call, "argsortd_call", &error) ||
            result_fail(&error));
}

static bool add_parts(struct given_parts *to, const struct argsortd_chunked *parts, size_t count)
{
    struct error error;
    return parts_read(to, parts, count, &error) || result_fail(&error);
}

static bool end(struct request *request, bool succeeded)
{
    parts_close(&request->keys);
    parts_close(&request->rows);
    return succeeded;
}

bool argsortd_run_array(struct argsortd *context, const struct argsortd_call *call,
                        const struct argsortd_array *array, struct argsortd_result **result)
{
    static const struct argsortd_array missing;
    struct request request = {.perform = perform, .array = array ? array : &missing};
    return begin(context, call, &request, result) && run(&request, result);
}

bool argsortd_run_table(struct argsortd *context, const struct argsortd_call *call,
                        const struct argsortd_chunked *parts, size_t part_count,
                        struct argsortd_result **result)
{
    struct request request = {.perform = perform};
    if (!begin(context, call, &request, result))
        return false;
    const char *name = request.call.operation;
    const struct operation *operation = operation_find(name ? name : "");
    struct given_parts *given =
        operation && operation->returns_keys ? &request.rows : &request.keys;
    return end(&request, add_parts(given, parts, part_count) && run(&request, result));
}

bool argsortd_run_and_take(struct argsortd *context, const struct argsortd_call *call,
                           const struct argsortd_chunked *keys, size_t key_count,
                           const struct argsortd_chunked *parts, size_t part_count,
                           struct argsortd_result **result)
{
    struct request request = {.perform = perform};
    return end(&request, begin(context, call, &request, result) &&
                             (!key_count || add_parts(&request.keys, keys, key_count)) &&
                             add_parts(&request.rows, parts, part_count) && run(&request, result));
}

bool argsortd_take(struct argsortd *context, const struct argsortd_call *call,
                   const struct argsortd_chunked *parts, size_t part_count,
                   const uint32_t *positions, size_t count, struct argsortd_result **result)
{
    static const struct argsortd_call plain = {.size = sizeof plain};
    struct request request = {
        .perform = perform_take, .positions = positions, .position_count = count};
    return end(&request, begin(context, call ? call : &plain, &request, result) &&
                             add_parts(&request.rows, parts, part_count) && run(&request, result));
}

bool argsortd_allocate(struct argsortd *context, size_t size, struct argsortd_result **result)
{
    struct request request = {.runtime = handle_runtime(context)};
    struct job *job = &request.job;
    *result = NULL;
    if (!request.runtime)
        return false;
    open_job(&request, NULL);
    struct thread_pool *threads = request.runtime->context.threads;
    if (size >= thread_pool_size(threads) * HUGE_PAGE) // a take faults smaller ones in together
        job->account.threads = threads;
    job->answer = (struct answer){"bytes", DTYPE_UINT8, .segments = {1, size, NULL}};
    bool allocated = answer_allocate(&job->answer, &job->account, SLAB_PRIVATE) &&
                     (request.result = result_create(request.runtime, job, 0)) &&
                     result_adopt_answer(request.result, job, NULL);
    runtime_note_call(request.runtime, (int64_t)size, false);
    return close_job(&request, allocated, result);
}

struct widening {
    const uint32_t *from;
    int64_t *to;
};

WIDE_VECTORS static void widen(void *context, struct grain grain)
{
    const struct widening widening = *(const struct widening *)context;
    for (size_t i = grain.begin; i < grain.end; i++)
        widening.to[i] = widening.from[i];
}

bool argsortd_widen(struct argsortd *context, const uint32_t *indices, size_t count, int64_t *wide)
{
    struct runtime *runtime = handle_runtime(context);
    if (runtime)
        parallel_for(runtime->context.threads, count, TUNE_CPU_GRAIN, widen,
                     &(struct widening){indices, wide});
    return runtime != NULL;
}

unsigned argsortd_cores(void)
{
    return (unsigned)machine_cores("");
}

bool argsortd_can_take(const struct ArrowSchema *schema)
{
    return !import_obstacle(schema);
}
