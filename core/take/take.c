#include "core/take/take.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/take/merge.h"
#include "core/take/offload.h"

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

bool take_select_all(const struct take *take, size_t count, struct selection *selection)
{
    uint32_t *all = arena_alloc(take->arena, count * sizeof *all);
    for (size_t i = 0; all && i < count; i++)
        all[i] = (uint32_t)i;
    *selection = (struct selection){all, count, .has_each_once = true};
    return all != NULL;
}

struct stray_search {
    const uint32_t *positions;
    size_t length;
    atomic_size_t first, sum;
};

WIDE_VECTORS static void find_stray(void *context, struct grain grain)
{
    struct stray_search *search = context;
    const uint32_t *positions = search->positions;
    uint32_t greatest = 0;
    size_t sum = 0;
    for (size_t i = grain.begin; i < grain.end; i++) {
        greatest = positions[i] > greatest ? positions[i] : greatest;
        sum += positions[i];
    }
    search->sum += sum;
    for (size_t i = grain.begin; greatest >= search->length && i < grain.end; i++)
        if (positions[i] >= search->length)
            note_failure(&search->first, i);
}

size_t take_find_stray(struct thread_pool *threads, const uint32_t *positions, size_t count,
                       size_t length, bool *seem_each_once)
{
    struct stray_search search = {positions, length, count, 0};
    parallel_for(threads, count, TUNE_COPY_GRAIN, find_stray, &search);
    *seem_each_once = count == length && search.sum == count * (count - 1) / 2;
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
    parallel_for(threads_of(take), gather->count, TUNE_TAKE_GRAIN, function, gather);
    return check_gather(take, gather);
}

static bool check_reach(const struct take *take, const struct node *node, size_t total)
{
    bool is_large = node->chunks.type.layout == LAYOUT_OFFSET_BYTES && node->chunks.type.width == 8;
    return total <= INT32_MAX || is_large ||
           error_set(error_of(take), ERROR_TOO_LARGE,
                     "column %s would hold %zu %s, more than 32-bit offsets can reach; send %s",
                     node->name, total, node->child_count ? "items" : "bytes",
                     node->child_count ? "fewer rows" : "it as large_string or large_binary");
}

static bool measure_strings(const struct take *take, struct taken *taken,
                            struct selection selection)
{
    struct gather *gather = &taken->gather;
    if (!run(take, gather,
             selection.has_each_once ? gather_measure_all_strings : gather_measure_strings))
        return false;
    taken->sizes[BUFFER_DATA] = min_size(gather->data_size, VAST);
    return check_reach(take, taken->node, gather->data_size);
}

// The offsets are worked out now, as the child cannot be measured without them.
static bool measure_lists(struct take *take, struct taken *taken)
{
    struct gather *gather = &taken->gather;
    struct type type = taken->node->chunks.type;
    size_t grains = divide_up(taken->count, TUNE_TAKE_GRAIN);
    size_t *starts = gather->starts = arena_alloc(take->arena, (grains + 1) * sizeof *starts);
    if (!starts || !run(take, gather, gather_measure_lists))
        return false;
    starts[0] = 0;
    for (size_t i = 0; i < grains; i++)
        starts[i + 1] = min_size(starts[i] + starts[i + 1], VAST);
    if (!check_reach(take, taken->node, starts[grains]) ||
        !(gather->items = arena_alloc(take->arena, starts[grains] * sizeof *gather->items)))
        return false;
    if (type.layout == LAYOUT_LIST) {
        taken->sizes[BUFFER_VALUES] = (taken->count + 1) * type.width;
        if (!(gather->buffers[BUFFER_VALUES] =
                  arena_alloc(take->arena, taken->sizes[BUFFER_VALUES])))
            return false;
        memset(gather->buffers[BUFFER_VALUES], 0, type.width);
    }
    struct selection items = {gather->items, .count = starts[grains]};
    return run(take, gather, gather_items) &&
           take_measure(take, taken->node->children, items, NULL);
}

bool take_measure(struct take *take, const struct node *node, struct selection selection,
                  const struct answer *item_order)
{
    struct type type = node->chunks.type;
    size_t count = selection.count;
    struct taken *taken = arena_alloc(take->arena, sizeof *taken);
    if (!taken)
        return false;
    *taken = (struct taken){
        node, count, node_has_strings(node) ? MAX_BUFFERS : layout_buffer_count(type.layout),
        .gather = {node, selection.positions, count, .fault = SIZE_MAX, .item_order = item_order}};
    *(take->last ? &take->last->next : &take->first) = taken;
    take->last = taken;
    take->count++;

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
    return !node_has_strings(node) || measure_strings(take, taken, selection);
}

bool take_measure_dictionary(struct take *take, struct codebook *codebook)
{
    if (!merge_dictionaries(codebook, take->arena, threads_of(take)))
        return false;
    struct selection kept = {codebook->kept, .count = codebook->kept_count};
    return (kept.positions || take_select_all(take, kept.count, &kept)) &&
           take_measure(take, &codebook->entries, kept, NULL);
}

// With no `threads`, on this one alone, which has the slot given.
static void loop(struct thread_pool *threads, size_t slot, struct taken *taken,
                 grain_function *function)
{
    size_t count = taken->count, average = taken_bytes(taken) / max_size(count, 1);
    size_t step =
        round_up(divide_up((size_t)TUNE_TAKE_GRAIN * CACHE_LINE, max_size(average, CACHE_LINE)), 8);
    if (threads)
        parallel_for(threads, count, step, function, &taken->gather);
    for (size_t at = 0; !threads && at < count; at += step)
        function(&taken->gather, (struct grain){at / step, at, min_size(at + step, count), slot});
}

static void fill(struct thread_pool *threads, size_t slot, struct taken *taken)
{
    struct gather *gather = &taken->gather;
    struct type type = taken->node->chunks.type;
    if (type.layout == LAYOUT_LIST)
        memcpy(taken->buffers[BUFFER_VALUES], gather->buffers[BUFFER_VALUES],
               taken->sizes[BUFFER_VALUES]);
    if (type.layout == LAYOUT_OFFSET_BYTES)
        memset(taken->buffers[BUFFER_VALUES], 0, type.width);
    memcpy(gather->buffers, taken->buffers, sizeof gather->buffers);
    if (taken->node->has_nulls)
        loop(threads, slot, taken, gather_validity);
    if (type.layout != LAYOUT_NULL && type.layout < LAYOUT_LIST)
        loop(threads, slot, taken, node_has_strings(taken->node) ? gather_strings : gather_fixed);
    taken->null_count = type.layout == LAYOUT_NULL ? taken->count : gather->null_count;
}

static bool is_small(const struct taken *taken)
{
    return !taken->is_filled && taken->count + taken_bytes(taken) <= TUNE_TAKE_SMALL;
}

struct small_arrays {
    const struct cancel_token *token;
    struct taken **all;
    size_t count, rows;
};

static void fill_small(void *context, struct grain grain)
{
    const struct small_arrays *small = context;
    for (size_t i = grain.begin; i < grain.end && !is_cancelled(small->token); i++)
        fill(NULL, grain.slot, small->all[i]);
}

// All the arrays of strings share it, as no two are filled in one slot at once.
static bool give_scratch(const struct take *take)
{
    size_t longest = 0;
    for (const struct taken *each = take->first; each; each = each->next)
        longest = max_size(longest, node_has_strings(each->node) ? each->count : 0);
    size_t room = min_size(longest, TUNE_TAKE_GRAIN);
    struct found_string *found =
        arena_alloc(take->arena, thread_pool_size(threads_of(take)) * room * sizeof *found);
    for (struct taken *each = take->first; each; each = each->next) {
        each->gather.found = found;
        each->gather.found_room = room;
    }
    return found != NULL;
}

// Of many small arrays each thread takes whole ones, which then stay in its own cache.
bool take_fill(struct take *take)
{
    struct thread_pool *threads = threads_of(take);
    struct small_arrays small = {take->schedule->token,
                                 .all = arena_alloc(take->arena, take->count * sizeof(void *))};
    if (!small.all || !give_scratch(take))
        return false;
    offload_arrays(take);
    if (!schedule_check_wanted(take->schedule, error_of(take)))
        return false;
    for (struct taken *each = take->first; each; each = each->next) {
        if (is_small(each)) {
            small.all[small.count++] = each;
            small.rows += each->count;
        }
    }
    bool has_many_small = small.count >= 4 * thread_pool_size(threads);
    if (has_many_small)
        parallel_for(threads, small.count, divide_up(small.count * TUNE_TAKE_GRAIN, small.rows + 1),
                     fill_small, &small);
    for (struct taken *each = take->first; each; each = each->next) {
        if (!each->is_filled && !(has_many_small && is_small(each)))
            fill(threads, 0, each);
        if (!check_gather(take, &each->gather))
            return false;
    }
    return true;
}
