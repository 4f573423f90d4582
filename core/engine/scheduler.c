#include "core/engine/scheduler.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

bool schedule_check_wanted(const struct schedule *schedule, struct error *error)
{
    return !is_cancelled(schedule->token) ||
           error_set(error, ERROR_CANCELLED, "the caller cancelled it, or hung up");
}

static bool refuse_device(const struct schedule *schedule, enum outcome outcome,
                          struct error *error)
{
    static const char *const causes[] = {
        [OUTCOME_UNAVAILABLE] = "its device is being rebuilt",
        [OUTCOME_NO_MEMORY] = "it has no memory for this job",
        [OUTCOME_LOST] = "its device failed during this job",
    };
    return error_set(error, ERROR_ENGINE,
                     "the %s engine is unavailable: %s; engine=auto would use the CPU",
                     engine_names[schedule->engine],
                     schedule->scheduler->device ? causes[outcome] : "no device is in use");
}

static bool names_device(const struct schedule *schedule)
{
    return schedule->engine != ENGINE_AUTO && schedule->engine != ENGINE_CPU;
}

bool schedule_check_engine(const struct schedule *schedule, struct error *error)
{
    return !names_device(schedule) || schedule->attempt_failed ||
           engine_available(schedule->scheduler->device) ||
           refuse_device(schedule, OUTCOME_UNAVAILABLE, error);
}

static struct engine *choose_engine(const struct schedule *schedule, const struct sort *sort)
{
    struct engine *cpu = schedule->scheduler->cpu, *device = schedule->scheduler->device;
    if (schedule->engine != ENGINE_AUTO)
        return names_device(schedule) ? device : cpu;
    if (cpu->methods->effort(sort) <= TUNE_GPU_HAND_OFF_NS || !engine_available(device) ||
        device->only_by_name)
        return cpu;
    // Each sort on the device stands for a caller whose transfers take cores from the CPU engine.
    size_t threads = thread_pool_size(schedule->scheduler->threads);
    size_t on_cpu = (size_t)cpu->methods->latency(cpu, sort);
    on_cpu += on_cpu * TUNE_CALLER_CORES * min_size(device->attempts, threads) / threads;
    return (size_t)device->methods->latency(device, sort) < on_cpu ? device : cpu;
}

static struct attempt *prepare_attempt(struct schedule *schedule, struct sort *sort,
                                       void (*done)(struct attempt *))
{
    sort->token = schedule->token;
    schedule->submitted = clock_now();
    schedule->attempt = (struct attempt){sort, sort->token, .done = done};
    return &schedule->attempt;
}

static struct schedule *schedule_of(struct attempt *attempt)
{
    return (struct schedule *)((char *)attempt - offsetof(struct schedule, attempt));
}

static bool conclude(struct schedule *schedule, const struct engine *engine)
{
    const struct attempt *attempt = &schedule->attempt;
    schedule->attempt_failed = attempt->outcome != OUTCOME_DONE;
    if (schedule->attempt_failed)
        return false;
    if (attempt->started)
        schedule->device_wait += attempt->started - schedule->submitted;
    schedule->keys_sorted_by[engine->id] += segments_total(&attempt->sort->segments);
    return true;
}

static bool sort_on(struct schedule *schedule, struct engine *engine, struct sort *sort)
{
    engine_perform(engine, prepare_attempt(schedule, sort, NULL));
    return conclude(schedule, engine);
}

// After a failed attempt: whether the CPU may take over.
static bool may_fall_back(struct schedule *schedule, struct account *account)
{
    const struct attempt *attempt = &schedule->attempt;
    schedule->attempt_failed = false;
    if (attempt->outcome == OUTCOME_REFUSED || !schedule_check_wanted(schedule, account->error) ||
        !account_check_intact(account))
        return false;
    if (names_device(schedule))
        return account_could_hold(account, attempt->memory_lacking) &&
               refuse_device(schedule, attempt->outcome, account->error);
    schedule->scheduler->fallbacks++;
    return true;
}

bool schedule_sort(struct schedule *schedule, struct sort *sort)
{
    if (segments_total(&sort->kept) == 0)
        return true;
    if (!schedule->attempt_failed && sort_on(schedule, choose_engine(schedule, sort), sort))
        return true;
    while (may_fall_back(schedule, sort->account))
        if (sort_on(schedule, schedule->scheduler->cpu, sort))
            return true;
    return false;
}

bool schedule_is_brief(const struct schedule *schedule, const struct sort *sort)
{
    struct engine *cpu = schedule->scheduler->cpu;
    return segments_total(&sort->kept) == 0 ||
           (cpu->methods->effort(sort) <= TUNE_INLINE_NS && choose_engine(schedule, sort) == cpu);
}

static void end_submitted(struct attempt *attempt)
{
    struct schedule *schedule = schedule_of(attempt);
    schedule->done(schedule->context, conclude(schedule, schedule->scheduler->device));
}

// A device takes milliseconds over its first sight of a large slab.
static bool is_new_to_device(const struct sort *sort, const void *data)
{
    const struct buffer *exposed = account_find_exposed(sort->account, data);
    return exposed && !exposed->slab->keeper && exposed->slab->size > 4UL * TUNE_INLINE_BYTES;
}

bool schedule_submit(struct schedule *schedule, struct sort *sort,
                     void (*done)(void *context, bool sorted), void *context)
{
    struct engine *device = schedule->scheduler->device;
    if (!device || choose_engine(schedule, sort) != device || is_new_to_device(sort, sort->keys) ||
        is_new_to_device(sort, sort->results))
        return false;
    schedule->done = done;
    schedule->context = context;
    device->methods->start(device, prepare_attempt(schedule, sort, end_submitted));
    return true;
}

bool schedule_prefers_device(const struct schedule *schedule, const struct query *query,
                             const struct account *account, int64_t effort)
{
    struct engine *device = schedule->scheduler->device;
    if (schedule->engine == ENGINE_CPU || !engine_available(device) || !query->limit ||
        !segments_total(&query->segments))
        return false;
    if (names_device(schedule))
        return true;
    // Each thread after the first adds about two thirds of a core, once they are woken.
    struct thread_pool *threads = schedule->scheduler->threads;
    size_t rows = segments_total(&query->segments);
    size_t slots = parallel_slots(threads, rows, parallel_step(threads, rows, TUNE_CPU_GRAIN));
    int64_t on_host =
        3 * effort / (int64_t)(2 * slots + 1) + (slots > 1 ? TUNE_CPU_HAND_OFF_NS : 0);
    return !device->only_by_name &&
           device->methods->table_latency(device, query, account) < on_host;
}

struct sorter *schedule_open_sorter(struct schedule *schedule, const struct query *query,
                                    struct account *account, int64_t effort)
{
    struct engine *device = schedule->scheduler->device;
    if (!schedule_prefers_device(schedule, query, account, effort))
        return NULL;
    return device->methods->open_sorter(device, query, account, schedule->token);
}

bool schedule_may_move(const struct schedule *schedule)
{
    struct engine *device = schedule->scheduler->device;
    return schedule->engine != ENGINE_CPU && engine_available(device) &&
           (names_device(schedule) || !device->only_by_name);
}

// Of one core. It counts cache lines: one for a value, two more for a string, and those that are
// read and written whole.
static size_t effort_of_move(const struct move *move, bool stays_in_cache)
{
    const struct column *column = &move->column;
    size_t bytes = move->values_size + move->data_size, reads = move->rows + 2 * bytes / CACHE_LINE;
    if (column->layout == LAYOUT_OFFSET_BYTES ||
        (column->layout == LAYOUT_VIEWS && !move->shares_strings))
        reads += move->data_size ? 2 * move->rows : move->rows;
    reads += reads / 4 * ((column->chunks != NULL) + (move->validity != NULL));
    bool is_large = bytes / move->rows * move->length > TUNE_TAKE_CACHED;
    size_t each = stays_in_cache ? TUNE_TAKE_LOCAL_PS
                  : is_large     ? TUNE_TAKE_MISS_PS
                                 : TUNE_TAKE_HIT_PS;
    return reads * each / 1000;
}

void schedule_moves(const struct schedule *schedule, struct moves *moves, struct account *account)
{
    struct scheduler *scheduler = schedule->scheduler;
    struct engine *device = scheduler->device;
    size_t threads = thread_pool_size(scheduler->threads), offered = moves->count;
    int64_t saved =
        -device->methods->move_latency(device, NULL, moves->residence ? 0 : moves->rows);
    moves->count = 0;
    for (size_t i = 0; i < offered; i++) {
        struct move move = moves->all[i];
        int64_t saving = (int64_t)(effort_of_move(&move, moves->stays_in_cache) / threads) -
                         device->methods->move_latency(device, &move, moves->rows);
        if (names_device(schedule) || saving > 0) {
            moves->all[moves->count++] = move;
            saved += saving;
        }
    }
    if (!moves->count || (!names_device(schedule) && saved <= 0))
        return;
    if (!device->methods->move(device, moves, account, schedule->token) &&
        !is_cancelled(schedule->token))
        scheduler->fallbacks++;
    for (const struct move *move = moves->all; move < moves->all + moves->count; move++) {
        scheduler->arrays_moved += move->is_done;
        scheduler->arrays_resident += move->is_done && move->resident;
    }
}

void schedule_credit_device(struct schedule *schedule, size_t keys)
{
    schedule->keys_sorted_by[schedule->scheduler->device->id] += keys;
}

bool schedule_may_start_afresh(struct schedule *schedule, struct account *account)
{
    if (account->error->code || !schedule_check_wanted(schedule, account->error) ||
        !account_check_intact(account))
        return false;
    if (!names_device(schedule))
        schedule->engine = ENGINE_CPU;
    memset(schedule->keys_sorted_by, 0, sizeof schedule->keys_sorted_by);
    return true;
}

enum slab_kind schedule_memory_for_keys(const struct schedule *schedule, size_t size)
{
    struct engine *device = schedule->scheduler->device;
    bool may_go = names_device(schedule) || (schedule->engine == ENGINE_AUTO && device &&
                                             !device->only_by_name && size > TUNE_STAGED_MAX);
    return may_go && engine_available(device) ? SLAB_IMPORTABLE : SLAB_PRIVATE;
}

// Small results are quicker to copy than to settle.
enum slab_kind schedule_memory_for_results(const struct schedule *schedule, const struct sort *sort)
{
    size_t size = sort_output_bytes(sort);
    return size > TUNE_STAGED_MAX && choose_engine(schedule, sort) != schedule->scheduler->cpu
               ? schedule_memory_for_keys(schedule, size)
               : SLAB_PRIVATE;
}

bool schedule_must_settle(const struct schedule *schedule, const struct account *account)
{
    return account_is_in_reach(account) && schedule->scheduler->device->attempts > 0;
}

static void end_settling(struct attempt *attempt)
{
    struct schedule *schedule = schedule_of(attempt);
    schedule->done(schedule->context, attempt->outcome == OUTCOME_DONE);
}

void schedule_settle(struct schedule *schedule)
{
    engine_perform(schedule->scheduler->device, &(struct attempt){0});
}

void schedule_settle_later(struct schedule *schedule, void (*done)(void *context, bool settled),
                           void *context)
{
    struct engine *device = schedule->scheduler->device;
    schedule->done = done;
    schedule->context = context;
    schedule->attempt = (struct attempt){.done = end_settling};
    device->methods->start(device, &schedule->attempt);
}

// A job with nothing to sort reaches no engine, but answers as the one it named would.
enum engine_id schedule_engine_used(const struct schedule *schedule)
{
    const size_t *keys = schedule->keys_sorted_by;
    return names_device(schedule) || keys[ENGINE_VULKAN] > keys[ENGINE_CPU] ? ENGINE_VULKAN
                                                                            : ENGINE_CPU;
}
