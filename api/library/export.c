#include "api/library/export.h"

#include "core/base/numbers.h"

#include <stdlib.h>

enum { ALIGNMENT = 64 };

// An array's private data.
struct owned {
    struct runtime *runtime;
    struct buffer *memory;
    const void *buffers[MAX_BUFFERS + 1];
    int64_t data_size;             // views end with a list of these
    struct shared_strings *shared; // instead, if it has no strings of its own
    struct ArrowArray **links;
    size_t inner_count;
    struct ArrowArray inner[]; // its children, or its dictionary; and then `links`
};

struct exporter {
    struct runtime *runtime;
    struct take *take;
    struct account *account;
};

static void release_array(struct ArrowArray *array)
{
    struct owned *owned = array->private_data;
    for (struct ArrowArray *each = owned->inner; each < owned->inner + owned->inner_count; each++)
        if (each->release)
            each->release(each);
    if (runtime_is_ours(owned->runtime))
        loans_return(owned->shared);
    runtime_release(owned->runtime, owned->memory);
    free(owned);
    array->release = NULL;
}

static bool give_buffers(const struct exporter *exporter, struct taken *taken, struct owned *owned,
                         char *output)
{
    size_t size = 0, own_count = output ? BUFFER_VALUES : taken->buffer_count;
    owned->buffers[BUFFER_VALUES] = taken->buffers[BUFFER_VALUES] = output;
    for (size_t i = 0; i < own_count; i++)
        size += round_up(taken->sizes[i], ALIGNMENT);
    if (!account_could_hold(exporter->account, size + ALIGNMENT))
        return false;
    // One to spare, so that even an empty buffer has an address of its own.
    if (!(owned->memory = pool_take(exporter->account->pool, SLAB_PRIVATE, size + ALIGNMENT)))
        return account_refuse_as_pool(exporter->account, size);
    owned->memory->next = NULL;
    char *at = buffer_data(owned->memory);
    for (size_t i = 0; i < own_count; i++) {
        size_t padded = round_up(taken->sizes[i], ALIGNMENT);
        owned->buffers[i] = taken->buffers[i] = at;
        memset(at + taken->sizes[i], 0, padded - taken->sizes[i]);
        at += padded;
    }
    if (!taken->node->has_nulls)
        owned->buffers[BUFFER_VALIDITY] = NULL;
    owned->data_size = (int64_t)taken->sizes[BUFFER_DATA];
    owned->buffers[MAX_BUFFERS] = &owned->data_size;
    return true;
}

// Makes an array of what was measured at `cursor`, and moves that past all within it.
static bool build(const struct exporter *exporter, struct taken **cursor, struct ArrowArray *array,
                  char *output)
{
    struct taken *taken = *cursor;
    const struct node *node = taken->node;
    size_t count = node->child_count + (node->codebook != NULL);
    struct owned *owned = calloc(1, sizeof *owned + count * (sizeof *array + sizeof(void *)));
    if (!owned)
        return error_out_of_memory(exporter->account->error);
    owned->runtime = runtime_hold(exporter->runtime);
    owned->inner_count = count;
    owned->links = (struct ArrowArray **)(owned->inner + count);
    *array = (struct ArrowArray){
        .length = (int64_t)taken->count,
        .n_buffers = (int64_t)taken->buffer_count + (node->chunks.type.layout == LAYOUT_VIEWS),
        .n_children = (int64_t)node->child_count,
        .buffers = owned->buffers,
        .children = owned->links,
        .dictionary = node->codebook ? owned->inner : NULL,
        .release = release_array,
        .private_data = owned,
    };
    *cursor = taken->next;
    for (size_t i = 0; i < node->child_count; i++)
        if (!build(exporter, cursor, owned->links[i] = &owned->inner[i], NULL))
            return false;
    if (node->codebook) {
        struct taken *before = exporter->take->last;
        if (!take_measure_dictionary(exporter->take, node->codebook))
            return false;
        struct taken *entries = before->next;
        if (!build(exporter, &entries, array->dictionary, NULL))
            return false;
    }
    taken->owner = array;
    return give_buffers(exporter, taken, owned, output);
}

// Portions of one part, measured and in order.
struct portion {
    struct taken *taken;
    struct portion *next;
};

// Rows whose strings are beyond 32-bit offsets are halved until they fit. The portions are put
// before those that `portions` has.
static bool measure(const struct exporter *exporter, const struct node *node,
                    struct selection selection, struct portion **portions)
{
    struct take *take = exporter->take, before = *take;
    struct error *error = exporter->account->error;
    struct portion *portion = arena_alloc(take->arena, sizeof *portion);
    if (portion && take_measure(take, node, selection, NULL)) {
        *portion = (struct portion){before.last ? before.last->next : take->first, *portions};
        *portions = portion;
        return true;
    }
    if (!portion || error->code != ERROR_TOO_LARGE || selection.count < 2)
        return false;
    *error = (struct error){0};
    *take = before;
    if (take->last)
        take->last->next = NULL;
    size_t half = selection.count / 2;
    return measure(exporter, node,
                   (struct selection){selection.positions + half, .count = selection.count - half},
                   portions) &&
           measure(exporter, node, (struct selection){selection.positions, .count = half},
                   portions);
}

static bool export_part(const struct exporter *exporter, const struct node *node,
                        struct selection selection, struct argsortd_chunked *part)
{
    enum layout layout = node->chunks.type.layout;
    if (part->output && layout != LAYOUT_NUMBERS && layout != LAYOUT_WIDE_INTEGERS &&
        layout != LAYOUT_FIXED_BYTES)
        return error_invalid(exporter->account->error,
                             "column %s has an output, but no fixed width", node->name);
    if (layout == LAYOUT_NUMBERS && (uintptr_t)part->output % node->chunks.type.width)
        return error_invalid(exporter->account->error,
                             "the output of column %s must be aligned to the size of its values",
                             node->name);
    struct portion *portions = NULL;
    if (!measure(exporter, node, selection, &portions))
        return false;
    size_t count = 1;
    for (const struct portion *each = portions->next; each; each = each->next)
        count++;
    if (!(part->chunks = calloc(count, sizeof *part->chunks)))
        return error_out_of_memory(exporter->account->error);
    for (struct portion *each = portions; each; each = each->next)
        if (!build(exporter, &each->taken, &part->chunks[part->chunk_count++], part->output))
            return false;
    return true;
}

static void share_strings(struct ArrowArray *array, struct shared_strings *shared)
{
    struct owned *owned = array->private_data;
    owned->shared = shared;
    array->buffers = memcpy(shared->buffers, owned->buffers, BUFFER_DATA * sizeof(void *));
    array->n_buffers = (int64_t)(BUFFER_DATA + shared->count + 1);
}

bool export_rows(struct runtime *runtime, struct take *take, const struct given_table *table,
                 struct node *nodes, struct argsortd_chunked *parts, struct selection selection)
{
    take->rows = selection;
    struct exporter exporter = {runtime, take, take->arena->account};
    for (size_t i = 0; i < table->part_count; i++) {
        // A few rows are not to keep all the strings alive.
        bool shares = table->parts[i].shares_strings && 2 * selection.count >= table->length &&
                      nodes[i].chunks.type.layout == LAYOUT_VIEWS;
        struct shared_strings *shared =
            shares ? loans_share(&runtime->loans, &nodes[i], table->parts[i].chunks) : NULL;
        if (!export_part(&exporter, &nodes[i], selection, &parts[i])) {
            loans_return(shared);
            return false;
        }
        if (shared)
            share_strings(parts[i].chunks, shared);
    }
    if (!take_fill(take))
        return false;
    for (const struct taken *each = take->first; each; each = each->next)
        ((struct ArrowArray *)each->owner)->null_count = (int64_t)each->null_count;
    return true;
}
