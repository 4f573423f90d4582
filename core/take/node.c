#include "core/take/node.h"

#include "core/base/numbers.h"

// So that few positions share an entry with the end of a chunk.
enum { ENTRIES_A_CHUNK = 64 };

static bool make_directory(struct node *node)
{
    const struct chunks *chunks = &node->chunks;
    size_t length = chunks_length(chunks),
           wanted = min_size(chunks->count * ENTRIES_A_CHUNK, 4 * KIB);
    node->shift = bit_width(length / (max_size(wanted, chunks->count) + 1));
    size_t count = (length >> node->shift) + 2;
    uint32_t *directory = arena_alloc(chunks->arena, count * sizeof *directory);
    for (size_t i = 0, index = 0; directory && i < count; i++) {
        while (index + 1 < chunks->count && chunks->starts[index + 1] <= i << node->shift)
            index++;
        directory[i] = (uint32_t)index;
    }
    node->directory = directory;
    return directory != NULL;
}

bool node_prepare(struct node *node)
{
    for (size_t i = 0; i < node->chunks.count; i++)
        node->has_nulls |= node->chunks.items[i].validity != NULL;
    for (size_t i = 0; i < node->child_count; i++)
        if (!node_prepare(&node->children[i]))
            return false;
    return make_directory(node);
}

size_t node_bytes(const struct node *node, struct thread_pool *threads)
{
    const struct chunks *chunks = &node->chunks;
    size_t width = max_size(chunks->type.layout == LAYOUT_FIXED_LIST ? 0 : chunks->type.width, 1);
    size_t bytes = chunks_length(chunks) * width + chunks_string_bytes(chunks, threads);
    for (size_t i = 0; i < node->child_count; i++)
        bytes += node_bytes(&node->children[i], threads);
    return bytes;
}
