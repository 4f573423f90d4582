#include "core/take/take.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/take/merge.h"

// Beyond any memory, and small enough to be added up.
#define VAST ((size_t)1 << 44)

static struct thread_pool *threads_of(const struct take *take)
{
    return take->schedule->scheduler->threads;
}

static struct error *error_of(const struct take *take)
{
    return take->arena->account->error;
}

struct selection *take_select(const struct take *take, const uint32_t *positions, size_t count)
{
    struct selection *selection = arena_alloc(take->arena, sizeof *selection);
    uint32_t *all = positions ? NULL : arena_alloc(take->arena, count * sizeof *all);
    if (!selection || (!positions && !all))
        return NULL;
    for (size_t i = 0; all && i < count; i++)
        all[i] = (uint32_t)i;
    *selection = (struct selection){positions ? positions : all, .count = count};
    return selection;
}

struct stray_search {
    const uint32_t *positions;
    size_t length;
    atomic_size_t first;
};

WIDE_VECTORS static void find_stray(void *context, struct grain grain)
{
    struct stray_search *search = context;
    const uint32_t *positions = search->positions;
    uint32_t greatest = 0;
    for (size_t i = grain.begin; i < grain.end; i++)
        greatest = positions[i] > greatest ? positions[i] : greatest;
    for (size_t i = grain.begin; greatest >= search->length && i < grain.end; i++)
        if (positions[i] >= search->length)
            note_failure(&search->first, i);
}

size_t take_find_stray(struct thread_pool *threads, const uint32_t *positions, size_t count,
                       size_t length)
{
    struct stray_search search = {positions, length, count};
    parallel_for(threads, count, TUNE_COPY_GRAIN, find_stray, &search);
    return search.first;
}

static bool check_gather(const struct take *take, const struct gather *gather)
{
    const struct node *node = gather->node;
    enum fault fault = gather->fault % FAULTS;
    if (gather->fault == SIZE_MAX)
        return schedule_check_wanted(take->schedule, error_of(take));
    if (fault == FAULT_CHANGED)
        return error_invalid(error_of(take), "column %s changed while it was being read",
                             node->name);
    if (fault == FAULT_NARROW_CODE)
        return error_set(error_of(take), ERROR_TOO_LARGE,
                         "the dictionaries of column %s together have more entries than %s codes "
                         "can count; send wider codes",
                         node->name, dtypes[node->chunks.type.dtype].name);
    return error_invalid(error_of(take),
                         "column %s: the value at position %zu points outside its %s", node->name,
                         gather->fault / FAULTS, fault == FAULT_CODE ? "dictionary" : "data");
}

static bool run(const struct take *take, struct gather *gather, grain_function *function)
{
    parallel_for(threads_of(take), gather->count, gather->step, function, gather);
    return check_gather(take, gather);
}

static size_t average_bytes(const struct node *node)
{
    size_t bytes = node->bytes + (node->child_count ? node->children->bytes : 0);
    return bytes / max_size(chunks_length(&node->chunks), 1);
}

// A read at a random position costs at least a cache line.
static struct gather direct_gather(const struct node *node, const struct selection *selection)
{
    size_t step = divide_up(4UL * TUNE_COPY_GRAIN, max_size(average_bytes(node), CACHE_LINE));
    return (struct gather){node, selection->positions, selection->count, round_up(step, 8),
                           .fault = SIZE_MAX};
}

// Gives each grain its room.
static bool measure(const struct take *take, struct gather *gather, grain_function *function,
                    size_t *total)
{
    const struct node *node = gather->node;
    size_t grains = divide_up(gather->count, gather->step);
    size_t *starts = gather->starts = arena_alloc(take->arena, (grains + 1) * sizeof *starts);
    if (!starts || !run(take, gather, function))
        return false;
    starts[0] = 0;
    for (size_t i = 0; i < grains; i++)
        starts[i + 1] = min_size(starts[i] + starts[i + 1], VAST);
    *total = starts[grains];
    bool is_large = node->chunks.type.layout == LAYOUT_OFFSET_BYTES && node->chunks.type.width == 8;
    return *total <= INT32_MAX || is_large ||
           error_set(error_of(take), ERROR_TOO_LARGE,
                     "column %s would hold %zu %s, more than 32-bit offsets can reach; send %s",
                     node->name, *total, node->child_count ? "items" : "bytes",
                     node->child_count ? "fewer rows" : "it as large_string or large_binary");
}

static bool has_values(const struct node *node)
{
    return node->chunks.type.layout != LAYOUT_NULL && node->chunks.type.layout < LAYOUT_LIST;
}

// A route must not cost a job that is near its limit the memory for its result.
static bool deserves_route(const struct take *take, const struct node *node, size_t count)
{
    const struct account *account = take->arena->account;
    size_t average = average_bytes(node), between = count * average;
    return has_values(node) && node->chunks.type.layout != LAYOUT_BITS &&
           node->bytes > TUNE_TAKE_CACHED && average < TUNE_TAKE_WIDE &&
           count * TUNE_TAKE_SPARSE >= chunks_length(&node->chunks) &&
           between <= count * TUNE_TAKE_SCRATCH_A_ROW + TUNE_TAKE_SCRATCH &&
           account->held + between + 2 * count * sizeof(uint32_t) <= pool_limit(account->pool) / 2;
}

static bool choose_passes(const struct take *take, struct taken *taken, struct selection *selection)
{
    const struct node *node = taken->node;
    struct route *route = &selection->route;
    taken->gather = direct_gather(node, selection);
    if (!deserves_route(take, node, selection->count))
        return true;
    if (!route->block && !route_plan(route, selection->positions, selection->count,
                                     chunks_length(&node->chunks), threads_of(take), take->arena))
        return false;
    if ((taken->is_routed = route->by_block)) {
        taken->gather.positions = route->by_block;
        taken->gather.step = route->block;
    }
    return true;
}

// The offsets are worked out now, as the child cannot be measured without them.
static bool measure_lists(struct take *take, struct taken *taken)
{
    struct gather *gather = &taken->gather;
    struct type type = taken->node->chunks.type;
    size_t total;
    if (!measure(take, gather, gather_measure_lists, &total) ||
        !(gather->items = arena_alloc(take->arena, total * sizeof *gather->items)))
        return false;
    if (type.layout == LAYOUT_LIST) {
        taken->sizes[BUFFER_VALUES] = (taken->count + 1) * type.width;
        if (!(gather->buffers[BUFFER_VALUES] =
                  arena_alloc(take->arena, taken->sizes[BUFFER_VALUES])))
            return false;
        memset(gather->buffers[BUFFER_VALUES], 0, type.width);
    }
    struct selection *items = take_select(take, gather->items, total);
    return items && run(take, gather, gather_items) &&
           take_measure(take, taken->node->children, items, NULL);
}

bool take_measure(struct take *take, const struct node *node, struct selection *selection,
                  const struct answer *item_order)
{
    struct type type = node->chunks.type;
    size_t count = selection->count;
    struct taken *taken = arena_alloc(take->arena, sizeof *taken);
    if (!taken)
        return false;
    *taken = (struct taken){node, count,
                            node_has_strings(node) ? MAX_BUFFERS : layout_buffer_count(type.layout),
                            .selection = selection};
    *(take->last ? &take->last->next : &take->first) = taken;
    take->last = taken;
    take->count++;
    if (!choose_passes(take, taken, selection))
        return false;
    taken->gather.item_order = item_order;

    size_t *sizes = taken->sizes;
    sizes[BUFFER_VALIDITY] = node->has_nulls ? divide_up(count, 8) : 0;
    if (type.layout == LAYOUT_LIST || type.layout == LAYOUT_FIXED_LIST)
        return measure_lists(take, taken);
    for (size_t i = 0; i < node->child_count; i++)
        if (!take_measure(take, &node->children[i], selection, NULL))
            return false;
    sizes[BUFFER_VALUES] =
        type.layout == LAYOUT_BITS
            ? divide_up(count, 8)
            : min_size((count + (type.layout == LAYOUT_OFFSET_BYTES)) * type.width, VAST);
    return !node_has_strings(node) ||
           measure(take, &taken->gather, gather_measure_strings, &sizes[BUFFER_DATA]);
}

bool take_measure_dictionary(struct take *take, struct codebook *codebook)
{
    struct selection *kept = merge_dictionaries(codebook, take->arena)
                                 ? take_select(take, codebook->kept, codebook->kept_count)
                                 : NULL;
    return kept && take_measure(take, &codebook->entries, kept, NULL);
}

static void aim(struct gather *gather, char *values, char *data)
{
    gather->buffers[BUFFER_VALUES] = values;
    gather->buffers[BUFFER_DATA] = data;
    if (gather->node->chunks.type.layout == LAYOUT_OFFSET_BYTES)
        memset(values, 0, gather->node->chunks.type.width);
}

// For a gather that was not the one measured, and must find the same total.
static bool fill_afresh(const struct take *take, const struct taken *taken, struct gather *gather)
{
    size_t total = 0;
    if (node_has_strings(gather->node) && !measure(take, gather, gather_measure_strings, &total))
        return false;
    if (total != taken->sizes[BUFFER_DATA])
        gather->fault = FAULT_CHANGED;
    aim(gather, taken->buffers[BUFFER_VALUES], taken->buffers[BUFFER_DATA]);
    return check_gather(take, gather) && run(take, gather, gather_values);
}

// What the first pass leaves is a column of one chunk, with no nulls and its codes final.
static bool fill_in_two_passes(const struct take *take, struct taken *taken, char *between)
{
    const struct node *source = taken->node;
    char *data = between + taken->sizes[BUFFER_VALUES];
    struct chunk chunk = {between, .data = &(struct text){data, taken->sizes[BUFFER_DATA]}, 1};
    struct node node = {
        source->name,
        {.type = source->chunks.type, 1, .items = &chunk, (uint32_t[]){0, (uint32_t)taken->count}},
        .directory = (uint32_t[]){0, 0},
        .shift = 31,
    };
    struct gather second = {&node, taken->selection->route.places, taken->count, taken->gather.step,
                            .fault = SIZE_MAX};
    aim(&taken->gather, between, data);
    return run(take, &taken->gather, gather_values) && fill_afresh(take, taken, &second);
}

// With no memory to spare, one pass will do.
static bool fill_routed(const struct take *take, struct taken *taken, struct buffer *between)
{
    struct gather direct = direct_gather(taken->node, taken->selection);
    return between ? fill_in_two_passes(take, taken, buffer_data(between))
                   : fill_afresh(take, taken, &direct);
}

static void loop(struct thread_pool *threads, struct gather *gather, grain_function *function)
{
    if (threads)
        parallel_for(threads, gather->count, gather->step, function, gather);
    for (size_t at = 0; !threads && at < gather->count; at += gather->step)
        function(gather, (struct grain){at / gather->step, at,
                                        min_size(at + gather->step, gather->count), 0});
}

// All but routed values. With no `threads`, on this one alone.
static void fill_directly(struct thread_pool *threads, struct taken *taken)
{
    const struct node *node = taken->node;
    struct gather validity = direct_gather(node, taken->selection);
    validity.buffers[BUFFER_VALIDITY] = taken->buffers[BUFFER_VALIDITY];
    if (node->has_nulls)
        loop(threads, &validity, gather_validity);
    taken->null_count =
        node->chunks.type.layout == LAYOUT_NULL ? taken->count : validity.null_count;
    if (node->chunks.type.layout == LAYOUT_LIST)
        memcpy(taken->buffers[BUFFER_VALUES], taken->gather.buffers[BUFFER_VALUES],
               taken->sizes[BUFFER_VALUES]);
    if (has_values(node) && !taken->is_routed) {
        aim(&taken->gather, taken->buffers[BUFFER_VALUES], taken->buffers[BUFFER_DATA]);
        loop(threads, &taken->gather, gather_values);
    }
}

static size_t bytes_of(const struct taken *taken)
{
    return taken->sizes[BUFFER_VALUES] + taken->sizes[BUFFER_DATA];
}

static bool is_small(const struct taken *taken)
{
    return !taken->is_routed && taken->count + bytes_of(taken) <= TUNE_TAKE_CACHED;
}

struct small_arrays {
    const struct cancel_token *token;
    struct taken **all;
};

static void fill_small(void *context, struct grain grain)
{
    const struct small_arrays *small = context;
    for (size_t i = grain.begin; i < grain.end && !is_cancelled(small->token); i++)
        fill_directly(NULL, small->all[i]);
}

// Of many small arrays each thread takes whole ones, which then stay in its own cache.
static bool fill_many_small(const struct take *take, bool *filled)
{
    struct small_arrays small = {take->schedule->token,
                                 arena_alloc(take->arena, take->count * sizeof(void *))};
    size_t count = 0, rows = 0;
    for (struct taken *each = take->first; small.all && each; each = each->next) {
        if (is_small(each)) {
            small.all[count++] = each;
            rows += each->count;
        }
    }
    if ((*filled = count >= 4 * thread_pool_size(threads_of(take))))
        parallel_for(threads_of(take), count, divide_up(count * TUNE_CPU_GRAIN, rows + 1),
                     fill_small, &small);
    return small.all != NULL;
}

bool take_fill(struct take *take)
{
    size_t most_between = 0;
    for (const struct taken *each = take->first; each; each = each->next)
        most_between = max_size(most_between, each->is_routed ? bytes_of(each) : 0);
    struct buffer *between =
        most_between ? pool_take(take->arena->account->pool, SLAB_PRIVATE, most_between) : NULL;
    bool small_are_filled, sound = fill_many_small(take, &small_are_filled);
    for (struct taken *each = take->first; sound && each; each = each->next) {
        if (!small_are_filled || !is_small(each))
            fill_directly(threads_of(take), each);
        sound = check_gather(take, &each->gather) &&
                (!each->is_routed || fill_routed(take, each, between));
    }
    buffer_release(between);
    return sound;
}
