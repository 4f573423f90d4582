#include "core/take/key.h"

#include "core/take/merge.h"

bool node_make_key(struct node *node, struct key_meaning meaning, struct thread_pool *threads,
                   struct column *column, size_t *string_bytes)
{
    struct codebook *codebook = node->codebook;
    if (codebook && meaning.ordered &&
        !(node_prepare(&codebook->entries) && merge_ordered(node, threads)))
        return false;
    *string_bytes = chunks_describe(&node->chunks, threads, node->name, column);
    if (!codebook) {
        column->unit = meaning.unit;
        return true;
    }
    const struct chunks *chunks = &codebook->entries.chunks;
    struct column *entries = arena_alloc(chunks->arena, sizeof *entries);
    if (!entries || !(column->dictionary = arena_alloc(chunks->arena, sizeof *column->dictionary)))
        return false;
    *column->dictionary =
        (struct dictionary){entries, chunks_length(chunks), .ordered = meaning.ordered};
    entries->order = column->order;
    *string_bytes = chunks_describe(chunks, threads, node->name, entries);
    return true;
}
