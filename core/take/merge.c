#include "core/take/merge.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

#define NO_CODE UINT32_MAX

static uint64_t hash_of(struct text text, uint64_t seed)
{
    uint64_t hash = mix_bits(seed + text.length);
    for (size_t at = 0; at < text.length; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, text.bytes + at, min_size(sizeof word, text.length - at));
        hash = mix_bits(hash ^ word);
    }
    return hash;
}

// False for a null, and for an entry that points nowhere, which gathering will report.
static bool read_entry(const struct node *entries, size_t position, struct text *bytes)
{
    struct cell cell = node_cell(entries, position);
    struct type type = entries->chunks.type;
    if (type.layout == LAYOUT_BITS)
        *bytes = text_of(bit_at(cell.chunk->values, cell.at) ? "1" : "0");
    return cell_is_valid(cell) &&
           (type.layout == LAYOUT_BITS || cell_bytes(cell, type.layout, type.width, bytes));
}

// A hash table of the entries that are kept.
struct distinct {
    const struct node *entries;
    const uint32_t *kept;
    uint32_t *codes;
    size_t mask;
    uint64_t seed; // which a caller cannot know, and so cannot make entries collide
};

// Where the entry's code is, or is to go.
static uint32_t *find_code(const struct distinct *distinct, struct text bytes)
{
    for (size_t slot = hash_of(bytes, distinct->seed);; slot++) {
        uint32_t *code = &distinct->codes[slot & distinct->mask];
        struct text other;
        if (*code == NO_CODE || (read_entry(distinct->entries, distinct->kept[*code], &other) &&
                                 text_equal(bytes, other)))
            return code;
    }
}

bool merge_dictionaries(struct codebook *codebook, struct arena *arena, struct thread_pool *threads)
{
    const struct node *entries = &codebook->entries;
    struct account *account = arena->account;
    enum layout layout = entries->chunks.type.layout;
    if (codebook->codes)
        return true;
    size_t count = codebook->kept_count = chunks_length(&entries->chunks);
    if (!codebook->has_several || layout == LAYOUT_NULL || layout >= LAYOUT_LIST)
        return true;

    size_t slots = (size_t)2 << bit_width(count);
    uint32_t *kept = arena_alloc(arena, 2 * count * sizeof *kept);
    struct distinct distinct = {entries, kept, NULL, slots - 1, (uint64_t)clock_now()};
    // Shared views could otherwise make the hashing take any time.
    if (!kept || !account_could_hold(account, node_bytes(entries, threads)) ||
        !(distinct.codes = account_alloc(account, slots * sizeof *distinct.codes)))
        return false;
    memset(distinct.codes, 0xff, slots * sizeof *distinct.codes);
    uint32_t *codes = kept + count, null_code = NO_CODE, kept_count = 0;
    for (size_t position = 0; position < count; position++) {
        struct text bytes;
        uint32_t own_code = NO_CODE, *code = &own_code;
        if (read_entry(entries, position, &bytes))
            code = find_code(&distinct, bytes);
        else if (!cell_is_valid(node_cell(entries, position)))
            code = &null_code;
        if (*code == NO_CODE)
            kept[ *code = kept_count++] = (uint32_t)position;
        codes[position] = *code;
    }
    account_free(account, distinct.codes);
    codebook->kept_count = kept_count;
    codebook->kept = kept;
    codebook->codes = codes;
    return true;
}

bool merge_ordered(struct node *node, struct thread_pool *threads)
{
    struct codebook *codebook = node->codebook;
    struct chunks *chunks = &node->chunks;
    if (!codebook->has_several)
        return true;
    if (!merge_dictionaries(codebook, chunks->arena, threads))
        return false;
    struct chunk longest = {0};
    size_t checked = 0; // of the entries, as many chunks may have one dictionary
    for (const struct chunk *chunk = chunks->items; chunk < chunks->items + chunks->count;
         chunk++) {
        size_t start = chunk->child_start;
        for (checked = max_size(checked, start); checked < start + chunk->child_size; checked++)
            if (!codebook->codes || codebook->codes[checked] != checked - start)
                return error_invalid(
                    chunks->arena->account->error,
                    "the chunks of column %s, an ordered dictionary, disagree on its order",
                    node->name);
        longest = chunk->child_size > longest.child_size ? *chunk : longest;
    }
    for (size_t i = 0; i < chunks->count; i++)
        chunks->items[i].child_start = longest.child_start;
    return true;
}
