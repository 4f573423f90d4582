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

bool node_add_nulls(struct node *node, size_t count)
{
    static const struct text no_bytes = {"", 0};
    struct chunks *chunks = &node->chunks;
    struct type type = chunks->type;
    bool is_fixed_list = type.layout == LAYOUT_FIXED_LIST;
    size_t items = type.layout == LAYOUT_STRUCT ? count : is_fixed_list ? count * type.width : 0;
    if (count > SEGMENTS_MAX_KEYS - chunks_length(chunks))
        return error_set(chunks->arena->account->error, ERROR_TOO_LARGE,
                         "column %s is too long to be given a null row", node->name);
    if (!count)
        return true;
    size_t size = (count + 1) * (is_fixed_list ? 1 : max_size(type.width, 1));
    char *zeros = arena_alloc(chunks->arena, size);
    struct chunk *chunk = zeros ? chunks_push(chunks, count) : NULL;
    if (!chunk)
        return false;
    memset(zeros, 0, size);
    *chunk = (struct chunk){zeros, type.layout == LAYOUT_NULL ? NULL : zeros, .data = &no_bytes,
                            type.layout == LAYOUT_OFFSET_BYTES};
    if (is_fixed_list) {
        chunk->child_start = chunks_length(&node->children->chunks);
        chunk->child_size = items;
    }
    for (size_t i = 0; i < node->child_count; i++)
        if (!node_add_nulls(&node->children[i], items))
            return false;
    return true;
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
