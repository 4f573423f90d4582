// Gathers bits, values of a fixed width, and codes.
#include "core/memory/copy.h"
#include "core/take/walk.h"

enum { BLOCK = 64 };

// Returns how many are clear. A column's bits are few enough to stay in the cache.
SPECIALIZED size_t copy_bits(const struct gather *gather, struct grain grain, size_t buffer,
                             bool has_one_chunk)
{
    const struct node node = *gather->node;
    const struct chunk only = *node.chunks.items;
    size_t set = 0;
    for (size_t first = grain.begin; first < grain.end; first += 64) {
        size_t count = min_size(64, grain.end - first);
        uint64_t word = 0;
        for (size_t i = count; i-- > 0;) {
            size_t position = gather->positions[first + i];
            struct cell cell = has_one_chunk ? (struct cell){&only, only.skip + position}
                                             : node_cell(&node, position);
            word = 2 * word + (buffer == BUFFER_VALIDITY ? cell_is_valid(cell)
                                                         : bit_at(cell.chunk->values, cell.at));
        }
        set += (size_t)__builtin_popcountll(word);
        memcpy(gather->buffers[buffer] + first / 8, &word, divide_up(count, 8));
    }
    return grain.end - grain.begin - set;
}

static size_t gather_bits(const struct gather *gather, struct grain grain, size_t buffer)
{
    if (gather->runs.firsts)
        return gather_bits_in_runs(gather, grain, buffer);
    return buffer == BUFFER_VALIDITY ? BY_CHUNKS(copy_bits, gather, grain, BUFFER_VALIDITY)
                                     : BY_CHUNKS(copy_bits, gather, grain, BUFFER_VALUES);
}

void gather_validity(void *context, struct grain grain)
{
    struct gather *gather = context;
    gather->null_count += gather_bits(gather, grain, BUFFER_VALIDITY);
}

// A large result is gathered a block at a time, which then goes past the cache.
SPECIALIZED void copy_values(const struct gather *gather, struct grain grain, size_t width,
                             bool are_views, bool has_one_chunk)
{
    char *to = gather->buffers[BUFFER_VALUES], block[BLOCK * CACHE_LINE];
    bool is_large = gather->count * width > TUNE_TAKE_SMALL;
    struct cell ahead[TUNE_TAKE_AHEAD];
    struct walk walk;
    struct outflow outflow;
    walk_open(&walk, gather, grain, width, has_one_chunk, ahead);
    outflow_open(&outflow, to + grain.begin * width, true);
    for (size_t first = grain.begin; first < grain.end; first += BLOCK) {
        size_t count = min_size(BLOCK, grain.end - first);
        char *own = is_large ? block : to + first * width;
        for (size_t i = 0; i < count; i++) {
            struct cell cell = walk_to(&walk, first + i);
            struct view view = are_views ? view_shared(cell) : (struct view){0};
            memcpy(own + i * width,
                   are_views ? (const char *)&view : cell.chunk->values + cell.at * width, width);
        }
        if (is_large)
            outflow_add(&outflow, block, count * width);
    }
    outflow_close(&outflow);
}

static void copy_wide_values(const struct gather *gather, struct grain grain, size_t width)
{
    struct cell ahead[TUNE_TAKE_AHEAD];
    struct walk walk;
    struct outflow outflow;
    walk_open(&walk, gather, grain, width, false, ahead);
    outflow_open(&outflow, gather->buffers[BUFFER_VALUES] + grain.begin * width,
                 gather->count * width > TUNE_TAKE_SMALL);
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct cell cell = walk_to(&walk, i),
                    soon = ahead[(i + GATHER_WIDE_AHEAD) % TUNE_TAKE_AHEAD];
        gather_prefetch(soon.chunk->values + soon.at * width, width);
        outflow_add(&outflow, cell.chunk->values + cell.at * width, width);
    }
    outflow_close(&outflow);
}

// Taken as they are, the codes would still count within their own chunk's dictionary.
SPECIALIZED void copy_codes(struct gather *gather, struct grain grain, bool has_one_chunk)
{
    char *to = gather->buffers[BUFFER_VALUES];
    struct type type = gather->node->chunks.type;
    const uint32_t *codes = gather->node->codebook->codes;
    size_t greatest = dtype_greatest(type.dtype);
    struct cell ahead[TUNE_TAKE_AHEAD];
    struct walk walk;
    walk_open(&walk, gather, grain, type.width, has_one_chunk, ahead);
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct cell cell = walk_to(&walk, i);
        size_t code = 0, entry;
        if (cell_is_valid(cell)) {
            if (cell_entry(cell, type.dtype, &entry))
                code = codes ? codes[entry] : entry;
            else
                gather_note_fault(gather, i, FAULT_CODE);
        }
        if (code > greatest)
            gather_note_fault(gather, i, FAULT_NARROW_CODE);
        key_store(to, (unsigned)type.width, i, code);
    }
}

void gather_fixed(void *context, struct grain grain)
{
    struct gather *gather = context;
    size_t width = gather->node->chunks.type.width;
    if (gather->node->chunks.type.layout == LAYOUT_BITS)
        gather_bits(gather, grain, BUFFER_VALUES);
    else if (gather->node->codebook)
        BY_CHUNKS(copy_codes, gather, grain);
    else if (width && gather->runs.firsts)
        gather_values_in_runs(gather, grain);
    else if (gather->node->shares_strings && gather->node->chunks.count > 1)
        copy_values(gather, grain, sizeof(struct view), true, false);
    else if (width >= CACHE_LINE)
        copy_wide_values(gather, grain, width);
    else if (width == 16)
        BY_CHUNKS(copy_values, gather, grain, 16, false);
    else if (width == 8)
        BY_CHUNKS(copy_values, gather, grain, 8, false);
    else if (width == 4)
        BY_CHUNKS(copy_values, gather, grain, 4, false);
    else if (width == 2)
        BY_CHUNKS(copy_values, gather, grain, 2, false);
    else if (width == 1)
        BY_CHUNKS(copy_values, gather, grain, 1, false);
    else if (width)
        copy_values(gather, grain, width, false, false);
}
