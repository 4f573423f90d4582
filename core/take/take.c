#include "core/take/take.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/memory/pages.h"
#include "core/take/merge.h"
#include "core/take/offload.h"
#include "core/take/order.h"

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
            atomic_lower(&search->first, i);
}

size_t take_find_stray(struct thread_pool *threads, const uint32_t *positions, size_t count,
                       size_t length, bool *seem_each_once)
{
    struct stray_search search = {positions, length, count, 0};
    parallel_share(threads, count, TUNE_COPY_GRAIN, find_stray, &search);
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

static size_t measuring_step(const struct take *take, const struct gather *gather)
{
    return parallel_step(threads_of(take), gather->count, TUNE_TAKE_GRAIN);
}

static bool run(const struct take *take, struct gather *gather, grain_function *function)
{
    parallel_for(threads_of(take), gather->count, measuring_step(take, gather), function, gather);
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

// The items of long lists need no positions of their own, if they can be copied a list at a time.
static bool select_items(const struct take *take, struct gather *gather, struct selection *items)
{
    const struct node *child = gather->node->children;
    bool are_runs = !gather->item_order && items->count >= TUNE_TAKE_LONG_LIST * gather->count &&
                    child->chunks.type.layout <= LAYOUT_FIXED_BYTES && !child->codebook;
    size_t count = are_runs ? 2 * gather->count + 1 : items->count;
    if (!(gather->items = arena_alloc(take->arena, count * sizeof *gather->items)))
        return false;
    if (are_runs) {
        gather->item_places = gather->items + gather->count;
        gather->item_places[0] = 0;
        items->runs =
            (struct run_list){{gather->count, .offsets = gather->item_places}, gather->items};
    } else {
        items->positions = gather->items;
    }
    return true;
}

// The offsets are worked out now, as the child cannot be measured without them.
static bool measure_lists(struct take *take, struct taken *taken)
{
    struct gather *gather = &taken->gather;
    struct type type = taken->node->chunks.type;
    size_t grains = divide_up(taken->count, measuring_step(take, gather));
    size_t *starts = gather->starts = arena_alloc(take->arena, (grains + 1) * sizeof *starts);
    if (!starts || !run(take, gather, gather_measure_lists))
        return false;
    starts[0] = 0;
    for (size_t i = 0; i < grains; i++)
        starts[i + 1] = min_size(starts[i] + starts[i + 1], VAST);
    struct selection items = {.count = starts[grains]};
    if (!check_reach(take, taken->node, items.count) || !select_items(take, gather, &items))
        return false;
    if (type.layout == LAYOUT_LIST) {
        taken->sizes[BUFFER_VALUES] = (taken->count + 1) * type.width;
        if (!(gather->buffers[BUFFER_VALUES] =
                  arena_alloc(take->arena, taken->sizes[BUFFER_VALUES])))
            return false;
        memset(gather->buffers[BUFFER_VALUES], 0, type.width);
    }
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
    *taken = (struct taken){node, count,
                            node_has_strings(node) ? MAX_BUFFERS : layout_buffer_count(type.layout),
                            .gather = {node, selection.positions, count, selection.runs,
                                       .fault = SIZE_MAX, .item_order = item_order}};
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

// One of the two loops over an array: for its validity, or for its values.
struct pass {
    struct taken *taken;
    grain_function *function;
    size_t bytes, work; // the second in numbers, or their like
    size_t step;
    bool is_whole; // one task, and not one for each grain
    size_t first_task;
};

// Several passes as one loop, so that threads do not wait for each other between them.
struct filling {
    const struct cancel_token *token;
    struct pass *passes;
    size_t count, work;
};

static void add_pass(struct filling *filling, struct taken *taken, grain_function *function,
                     size_t bytes, size_t work)
{
    filling->passes[filling->count++] =
        (struct pass){taken, function, bytes, .work = work + bytes / CACHE_LINE};
    filling->work += work + bytes / CACHE_LINE;
}

static void add_passes(struct filling *filling, struct taken *taken)
{
    struct gather *gather = &taken->gather;
    struct type type = taken->node->chunks.type;
    size_t count = taken->count;
    if (type.layout == LAYOUT_LIST)
        memcpy(taken->buffers[BUFFER_VALUES], gather->buffers[BUFFER_VALUES],
               taken->sizes[BUFFER_VALUES]);
    if (type.layout == LAYOUT_OFFSET_BYTES)
        memset(taken->buffers[BUFFER_VALUES], 0, type.width);
    memcpy(gather->buffers, taken->buffers, sizeof gather->buffers);
    gather->null_count = type.layout == LAYOUT_NULL ? count : 0;
    if (count && node_has_strings(taken->node))
        add_pass(filling, taken, gather_strings, taken_bytes(taken), 3 * count);
    else if (count && type.layout != LAYOUT_NULL && type.layout < LAYOUT_LIST)
        add_pass(filling, taken, gather_fixed, taken_bytes(taken), gather->positions ? count : 0);
    if (count && taken->node->has_nulls)
        add_pass(filling, taken, gather_validity, 0, count / 2);
}

// Each thread that shares a small array fetches nearly all of it into its own cache. So that has as
// few threads as will each have no more than a `share` of the work. Returns the number of tasks.
static size_t cut_pass(struct pass *pass, size_t share, bool is_small)
{
    size_t count = pass->taken->count, pieces = (pass->work + share / 2) / share;
    size_t least = pass->taken->gather.positions ? CACHE_LINE : 4; // as runs take no cache misses
    size_t longest =
        divide_up((size_t)TUNE_TAKE_GRAIN * CACHE_LINE, max_size(pass->bytes / count, least));
    if (is_small && pass->function != gather_strings)
        longest = count;
    pass->step = round_up(min_size(longest, divide_up(count, max_size(pieces, 1))), 8);
    pass->is_whole = pieces <= 1;
    return pass->is_whole ? 1 : divide_up(count, pass->step);
}

static void do_grain(const struct pass *pass, size_t index, size_t slot)
{
    size_t begin = index * pass->step, end = min_size(begin + pass->step, pass->taken->count);
    pass->function(&pass->taken->gather, (struct grain){index, begin, end, slot});
}

// A grain of strings waits for the one before, so a pass that is shared is never cut short.
static void do_tasks(void *context, struct grain grain)
{
    const struct filling *filling = context;
    for (size_t task = grain.begin; task < grain.end; task++) {
        const struct pass *pass = filling->passes;
        for (size_t count = filling->count; count > 1; count -= count / 2)
            pass += pass[count / 2].first_task <= task ? count / 2 : 0;
        if (!pass->is_whole)
            do_grain(pass, task - pass->first_task, grain.slot);
        else if (!is_cancelled(filling->token))
            for (size_t index = 0; index * pass->step < pass->taken->count; index++)
                do_grain(pass, index, grain.slot);
    }
}

static void do_passes(struct filling *filling, struct thread_pool *threads, bool are_small)
{
    size_t share = max_size(filling->work / thread_pool_size(threads), TUNE_TAKE_LEAST), tasks = 0;
    for (struct pass *pass = filling->passes; pass < filling->passes + filling->count; pass++) {
        pass->first_task = tasks;
        tasks += cut_pass(pass, share, are_small);
    }
    parallel_for(threads, tasks, filling->work < TUNE_TAKE_ALONE ? tasks + 1 : 1, do_tasks,
                 filling);
    filling->count = filling->work = 0;
}

static bool is_small(const struct taken *taken)
{
    return !taken->is_filled && taken->count + taken_bytes(taken) <= TUNE_TAKE_SMALL;
}

static bool fault_results_in(const struct take *take)
{
    struct iovec *ranges = arena_alloc(take->arena, take->count * MAX_BUFFERS * sizeof *ranges);
    size_t count = 0;
    for (const struct taken *each = take->first; ranges && each; each = each->next)
        for (size_t i = 0; i < each->buffer_count; i++)
            if (each->sizes[i] >= HUGE_PAGE)
                ranges[count++] = (struct iovec){each->buffers[i], each->sizes[i]};
    pages_fault_in(threads_of(take), ranges, count);
    return ranges != NULL;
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

// Strings take longest, and so go first.
static void fill_small_arrays(const struct take *take, struct filling *filling)
{
    for (int of_strings = 1; of_strings >= 0; of_strings--)
        for (struct taken *each = take->first; each; each = each->next)
            if (is_small(each) && node_has_strings(each->node) == of_strings)
                add_passes(filling, each);
    do_passes(filling, threads_of(take), true);
}

bool take_fill(struct take *take)
{
    struct thread_pool *threads = threads_of(take);
    struct existing_order order;
    struct filling filling = {take->schedule->token,
                              .passes =
                                  arena_alloc(take->arena, 2 * take->count * sizeof(struct pass))};
    if (!filling.passes || !give_scratch(take) || !fault_results_in(take) ||
        !order_find(&order, take->rows.positions, take->rows.count, threads, take->arena))
        return false;
    for (struct taken *each = take->first; each; each = each->next)
        if (each->gather.positions == take->rows.positions && each->count == take->rows.count &&
            order.runs.firsts)
            each->gather.runs = order.runs;
    offload_arrays(take, order.stays_in_cache);
    if (!schedule_check_wanted(take->schedule, error_of(take)))
        return false;
    fill_small_arrays(take, &filling);
    for (struct taken *each = take->first; each; each = each->next) {
        if (!each->is_filled && !is_small(each)) {
            add_passes(&filling, each);
            do_passes(&filling, threads, false);
        }
        if (!each->is_filled)
            each->null_count = each->gather.null_count;
        if (!check_gather(take, &each->gather))
            return false;
    }
    return true;
}
