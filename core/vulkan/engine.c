#include "core/vulkan/vulkan.h"

#include "core/vulkan/batch/cost.h"
#include "core/vulkan/device/pipelines.h"
#include "core/vulkan/known_answers.h"
#include "core/vulkan/table/columns.h"
#include "core/vulkan/table/moves.h"
#include "core/vulkan/table/table.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define FIRST_BACKOFF (100 * MILLISECOND)
#define LONGEST_BACKOFF (30 * SECOND)
// Occasional jobs are the usual kind, and making their scratch takes longer than sorting does.
#define IDLE_SCRATCH_AGE (300 * SECOND)

struct vulkan_engine {
    struct engine engine;
    struct vulkan_options options;
    struct vulkan_counters counters;
    struct kernel_list kernels;
    _Atomic uint64_t kernels_used;
    struct heap heap;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t woken;
    struct attempts inbox;
    atomic_bool inbox_filled;
    atomic_bool available, stopping;

    _Atomic int64_t backlog;     // the estimates of all unfinished attempts
    _Atomic double slowness;     // the batcher's
    _Atomic int64_t submit_time; // likewise
    _Atomic int64_t watchdog;    // by when the thread will have reset this, unless it is stuck

    // The thread's own.
    struct batcher *batcher;
    int64_t backoff, rebuilt_at, trimmed_at;
};

static struct vulkan_engine *vulkan_of(struct engine *engine)
{
    return (struct vulkan_engine *)engine;
}

static void reset_watchdog(struct vulkan_engine *vulkan, int64_t allowance)
{
    vulkan->watchdog = clock_now() + allowance + 3 * vulkan->options.timeout;
}

static void take_inbox(struct vulkan_engine *vulkan)
{
    pthread_mutex_lock(&vulkan->lock);
    struct attempts inbox = vulkan->inbox;
    vulkan->inbox.first = NULL;
    vulkan->inbox_filled = false;
    pthread_mutex_unlock(&vulkan->lock);
    for (struct attempt *attempt; (attempt = attempts_pop(&inbox));)
        batcher_add(vulkan->batcher, attempt);
}

static void sleep_until(struct vulkan_engine *vulkan, int64_t time)
{
    struct timespec until = clock_timespec(time);
    reset_watchdog(vulkan, time - clock_now());
    pthread_mutex_lock(&vulkan->lock);
    if (!vulkan->inbox_filled && !vulkan->stopping)
        pthread_cond_timedwait(&vulkan->woken, &vulkan->lock, &until);
    pthread_mutex_unlock(&vulkan->lock);
}

static void hand_back_attempts(struct vulkan_engine *vulkan)
{
    for (struct attempt *attempt; (attempt = attempts_pop(&vulkan->batcher->ended));) {
        vulkan->backlog -= attempt->estimate;
        vulkan->engine.attempts--;
        attempt->done(attempt);
    }
}

static uint64_t take_kernels_used(struct batcher *batcher)
{
    uint64_t used = 0;
    for (size_t i = 0; i < TUNE_BATCHES_IN_FLIGHT; i++) {
        used |= batcher->batches[i].kernels_used;
        batcher->batches[i].kernels_used = 0;
    }
    return used;
}

// Whoever finds the engine unavailable finds the loss noted. Attempts are handed back before the
// teardown, which may block.
static void give_up_device(struct vulkan_engine *vulkan)
{
    pthread_mutex_lock(&vulkan->lock);
    vulkan->available = false;
    heap_note_loss(&vulkan->heap);
    pthread_mutex_unlock(&vulkan->lock);
    take_inbox(vulkan);
    batcher_abandon(vulkan->batcher);
    hand_back_attempts(vulkan);
    reset_watchdog(vulkan, 0);
    batcher_destroy(vulkan->batcher);
    vulkan->batcher = NULL;
}

static bool open_device(struct vulkan_engine *vulkan, struct error *error)
{
    reset_watchdog(vulkan, 2 * KNOWN_ANSWERS_ALLOWANCE);
    vulkan->batcher = known_answers_open_batcher(&vulkan->options, &vulkan->heap, error);
    reset_watchdog(vulkan, 0);
    if (!vulkan->batcher)
        return false;
    vulkan->slowness = vulkan->batcher->slowness;
    // What the known-answer test did is not counted.
    vulkan->submit_time = vulkan->batcher->submit_time = 0;
    take_kernels_used(vulkan->batcher);
    return true;
}

// A rebuilt device has the same ones.
static void list_kernels(struct vulkan_engine *vulkan)
{
    const struct kernels *kernels = &vulkan->batcher->kernels;
    vulkan->kernels.count = kernels->count;
    for (size_t i = 0; i < kernels->count; i++)
        vulkan->kernels.all[i] = pipeline_describe(&kernels->all[i]);
}

// The wait doubles with each try, until a device has lasted longer than the longest wait.
static void rebuild(struct vulkan_engine *vulkan)
{
    if (clock_now() - vulkan->rebuilt_at > LONGEST_BACKOFF)
        vulkan->backoff = FIRST_BACKOFF;
    for (struct error error;; vulkan->options.report(true, error.detail)) {
        for (int64_t end = clock_now() + vulkan->backoff; clock_now() < end && !vulkan->stopping;)
            sleep_until(vulkan, end);
        vulkan->backoff =
            vulkan->backoff < LONGEST_BACKOFF / 2 ? 2 * vulkan->backoff : LONGEST_BACKOFF;
        if (vulkan->stopping)
            return;
        if (open_device(vulkan, &error))
            break;
    }
    vulkan->rebuilt_at = clock_now();
    vulkan->counters.rebuilds++;
    vulkan->available = true;
    vulkan->options.report(false, "the device was rebuilt");
}

// Under load the next job is microseconds away, and waking costs more than that.
static void idle(struct vulkan_engine *vulkan, int64_t since)
{
    if (vulkan->options.device.type != DEVICE_SOFTWARE && clock_now() - since < TUNE_LOOKOUT_NS)
        sched_yield();
    else
        sleep_until(vulkan, clock_now() + SECOND);
}

// Once a second.
static void age_scratch_and_slowness(struct vulkan_engine *vulkan)
{
    struct batcher *batcher = vulkan->batcher;
    if (clock_now() - vulkan->trimmed_at < SECOND)
        return;
    vulkan->trimmed_at = clock_now();
    if (heap_owns_scratch(&vulkan->heap))
        pool_trim(vulkan->heap.scratch, IDLE_SCRATCH_AGE);
    // A device that was once slow would get no more jobs, and so never be measured again.
    if (vulkan->options.device.type != DEVICE_SOFTWARE)
        vulkan->slowness = batcher->slowness += (1 - batcher->slowness) / 16;
    vulkan->submit_time = batcher->submit_time -= batcher->submit_time / 16;
}

static void *drive_device(void *argument)
{
    struct vulkan_engine *vulkan = argument;
    pthread_setname_np(pthread_self(), "vulkan");
    while (vulkan->batcher && !vulkan->stopping) {
        struct error error;
        reset_watchdog(vulkan, 0);
        if (vulkan->inbox_filled)
            take_inbox(vulkan);
        age_scratch_and_slowness(vulkan);
        if (batcher_idle(vulkan->batcher)) {
            idle(vulkan, vulkan->batcher->progress_time);
        } else if (batcher_advance(vulkan->batcher, &error)) {
            vulkan->slowness = vulkan->batcher->slowness;
            vulkan->submit_time = vulkan->batcher->submit_time;
            if (vulkan->batcher->ended.first)
                vulkan->kernels_used |= take_kernels_used(vulkan->batcher);
            hand_back_attempts(vulkan);
        } else {
            vulkan->counters.faults++;
            vulkan->options.report(true, error.detail);
            give_up_device(vulkan);
            rebuild(vulkan);
        }
    }
    return NULL;
}

static bool is_available(struct engine *engine)
{
    return vulkan_of(engine)->available && !vulkan_stuck(engine);
}

static bool would_import(const struct heap *heap, const struct slab *slab)
{
    return slab->keeper ? slab->attachment != NULL
                        : !slab->withheld && heap_could_import(heap, slab->size);
}

// Results that have no memory yet will be given what suits the engine.
static size_t staged_bytes(const struct vulkan_engine *vulkan, const struct account *account,
                           const void *data, size_t size)
{
    const struct buffer *exposed = account_find_exposed(account, data);
    bool imported = exposed ? would_import(&vulkan->heap, exposed->slab)
                            : !data && heap_could_import(&vulkan->heap, size);
    return size > TUNE_STAGED_MAX && imported ? 0 : size;
}

// The device waits for its batches, if one takes longer to submit than to run.
static int64_t device_time(const struct vulkan_engine *vulkan, int64_t cost)
{
    double starvation = (double)vulkan->submit_time / TUNE_BATCH_NS;
    return (int64_t)((double)cost * vulkan->slowness * (starvation > 1 ? starvation : 1));
}

static int64_t staging_time(const struct vulkan_engine *vulkan, size_t bytes)
{
    size_t slots = parallel_slots(vulkan->options.threads, bytes, TUNE_COPY_GRAIN);
    return cost_of(2 * bytes / (slots + 1), TUNE_STAGING_BYTE_PS);
}

static int64_t own_time(const struct vulkan_engine *vulkan, const struct sort *sort)
{
    size_t staged = staged_bytes(vulkan, sort->account, sort->keys, sort_input_bytes(sort)) +
                    staged_bytes(vulkan, sort->account, sort->results, sort_output_bytes(sort));
    return device_time(vulkan, cost_of_sort(sort)) + staging_time(vulkan, staged);
}

// A job overtakes much longer ones, so it waits at most for the batches in flight and for rivals of
// about its own length.
static int64_t queueing_time(const struct vulkan_engine *vulkan, int64_t own)
{
    int64_t backlog = vulkan->backlog;
    int64_t turns = own * (int64_t)vulkan->engine.attempts + 2 * (int64_t)TUNE_BATCH_NS;
    return backlog < turns ? backlog : turns;
}

static int64_t estimate_latency(struct engine *engine, const struct sort *sort)
{
    const struct vulkan_engine *vulkan = vulkan_of(engine);
    int64_t own = own_time(vulkan, sort);
    int64_t splits = sort->segments.length > TUNE_GPU_TYPICAL_SEGMENT ? TUNE_GPU_SPLIT_NS : 0;
    return TUNE_GPU_HAND_OFF_NS + vulkan->submit_time + splits + own + queueing_time(vulkan, own);
}

// A long segment has its keys on the device, and two sides for the splits.
static size_t estimate_scratch(struct engine *engine, const struct segments *segments,
                               unsigned key_size)
{
    size_t side = max_size(key_size, sizeof(uint32_t)) + sizeof(uint32_t);
    return heap_owns_scratch(&vulkan_of(engine)->heap) ? 0
                                                       : segments->length * (key_size + 2 * side);
}

static void start(struct engine *engine, struct attempt *attempt)
{
    struct vulkan_engine *vulkan = vulkan_of(engine);
    const struct sort *sort = attempt->sort;
    struct piece *piece = attempt->piece;
    if (sort && is_available(engine)) {
        heap_import(&vulkan->heap, account_find_exposed(sort->account, sort->keys),
                    sort_input_bytes(sort));
        heap_import(&vulkan->heap, account_find_exposed(sort->account, sort->results),
                    sort_output_bytes(sort));
        attempt->estimate = own_time(vulkan, sort);
    } else if (piece) {
        attempt->estimate = device_time(vulkan, piece_cost(piece));
    }
    pthread_mutex_lock(&vulkan->lock);
    if (!is_available(engine) || (piece && piece->losses != heap_losses(&vulkan->heap))) {
        pthread_mutex_unlock(&vulkan->lock);
        piece_free(piece);
        attempt->outcome = OUTCOME_UNAVAILABLE;
        attempt->done(attempt);
        return;
    }
    vulkan->backlog += attempt->estimate;
    engine->attempts++;
    attempts_push(&vulkan->inbox, attempt);
    vulkan->inbox_filled = true;
    pthread_mutex_unlock(&vulkan->lock);
    pthread_cond_signal(&vulkan->woken);
}

// Before the columns are measured, each part is taken to need a round.
static int64_t estimate_table(struct engine *engine, const struct query *query,
                              const struct account *account)
{
    const struct vulkan_engine *vulkan = vulkan_of(engine);
    size_t rows = segments_total(&query->segments), bytes = 0, rounds = 0;
    for (size_t i = 0; i < query->column_count; i++) {
        bytes += columns_size(query, &query->columns[i]).bytes;
        rounds += column_likely_parts(&query->columns[i], rows);
    }
    size_t staged = staged_bytes(vulkan, account, query->source.bytes, bytes);
    int64_t work = cost_of(bytes + rows * sizeof(uint32_t), TUNE_BUS_BYTE_PS) +
                   cost_of(rows * rounds, 3 * TUNE_GPU_GATHER_PS + 8 * TUNE_GPU_LONG_BYTE_PS);
    int64_t own = device_time(vulkan, work) + staging_time(vulkan, staged);
    int64_t round = TUNE_GPU_ROUND_NS + 2 * vulkan->submit_time; // to measure, and to sort
    return TUNE_GPU_HAND_OFF_NS + (int64_t)rounds * round + own + queueing_time(vulkan, own);
}

static void perform_piece(void *engine, struct attempt *attempt)
{
    engine_perform(engine, attempt);
}

static struct sorter *open_sorter(struct engine *engine, const struct query *query,
                                  struct account *account, const struct cancel_token *token)
{
    struct heap *heap = &vulkan_of(engine)->heap;
    size_t losses = heap_losses(heap); // first, or a device that is being rebuilt could be pinned
    if (!is_available(engine))
        return NULL;
    return device_sorter_open(
        (struct workspace){heap, losses, perform_piece, engine, account, .token = token}, query);
}

// The host's copies overlap with the bus, and the gathering is a trifle beside either.
static int64_t estimate_move(struct engine *engine, const struct move *move, size_t rows)
{
    const struct vulkan_engine *vulkan = vulkan_of(engine);
    size_t bytes = move ? moves_traffic(move) : rows * sizeof(uint32_t);
    int64_t bus = device_time(vulkan, cost_of(bytes, TUNE_GPU_TAKEN_BYTE_PS));
    int64_t copies = staging_time(vulkan, bytes), own = bus > copies ? bus : copies;
    return move ? own : own + TUNE_GPU_MOVES_NS + queueing_time(vulkan, own + TUNE_GPU_MOVES_NS);
}

static bool move_rows(struct engine *engine, const struct moves *moves, struct account *account,
                      const struct cancel_token *token)
{
    struct heap *heap = &vulkan_of(engine)->heap;
    size_t losses = heap_losses(heap);
    return is_available(engine) &&
           moves_perform(
               (struct workspace){heap, losses, perform_piece, engine, account, .token = token},
               moves);
}

static void free_engine(struct vulkan_engine *vulkan)
{
    batcher_destroy(vulkan->batcher);
    heap_destroy(&vulkan->heap);
    free(vulkan);
}

struct engine *vulkan_create(const struct vulkan_options *options, struct error *error)
{
    static const struct engine_methods methods = {is_available,     cost_of_sort,  estimate_latency,
                                                  estimate_scratch, start,         estimate_table,
                                                  open_sorter,      estimate_move, move_rows};
    struct vulkan_engine *vulkan = malloc(sizeof *vulkan);
    if (!vulkan) {
        error_out_of_memory(error);
        return NULL;
    }
    *vulkan = (struct vulkan_engine){
        .engine = {&methods, ENGINE_VULKAN,
                   .only_by_name = options->device.type == DEVICE_SOFTWARE},
        .options = *options,
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .available = true,
        .backoff = FIRST_BACKOFF,
    };
    condition_init(&vulkan->woken);
    if ((heap_create(&vulkan->heap, options, &vulkan->counters) || error_out_of_memory(error)) &&
        open_device(vulkan, error)) {
        list_kernels(vulkan);
        if (thread_start(&vulkan->thread, drive_device, vulkan))
            return &vulkan->engine;
        error_set(error, ERROR_BUSY, "cannot start the Vulkan engine's thread");
    }
    free_engine(vulkan);
    return NULL;
}

void vulkan_destroy(struct engine *engine)
{
    struct vulkan_engine *vulkan = vulkan_of(engine);
    if (!vulkan)
        return;
    pthread_mutex_lock(&vulkan->lock);
    vulkan->stopping = true;
    pthread_mutex_unlock(&vulkan->lock);
    pthread_cond_signal(&vulkan->woken);
    pthread_join(vulkan->thread, NULL);
    free_engine(vulkan);
}

bool vulkan_stuck(struct engine *engine)
{
    return clock_now() > vulkan_of(engine)->watchdog;
}

const struct device_info *vulkan_device(struct engine *engine)
{
    return &vulkan_of(engine)->options.device;
}

const struct vulkan_counters *vulkan_counters(struct engine *engine)
{
    return &vulkan_of(engine)->counters;
}

const struct kernel_list *vulkan_kernels(struct engine *engine)
{
    return &vulkan_of(engine)->kernels;
}

uint64_t vulkan_take_kernels_used(struct engine *engine)
{
    return atomic_exchange(&vulkan_of(engine)->kernels_used, 0);
}
