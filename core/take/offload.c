#include "core/take/offload.h"

#include "core/base/numbers.h"

#include <stdlib.h>

// The CPU copies longer values at the speed of memory.
enum { MAX_AVERAGE_BYTES = 256 };

// Lists' items have positions of their own, and codes are narrow.
static bool suits_device(const struct taken *taken, const struct moves *moves)
{
    struct type type = taken->node->chunks.type;
    size_t bytes = taken_bytes(taken);
    return (uintptr_t)taken->gather.positions - (uintptr_t)moves->positions <
               moves->rows * sizeof(uint32_t) &&
           type.layout < LAYOUT_LIST && !taken->node->codebook && taken->count &&
           taken->sizes[BUFFER_VALUES] && bytes <= taken->count * MAX_AVERAGE_BYTES &&
           taken->sizes[BUFFER_DATA] <= UINT32_MAX;
}

static bool is_same_chunk(const struct chunk *a, const struct chunk *b)
{
    bool same = a->values == b->values && a->validity == b->validity && a->skip == b->skip &&
                a->child_start == b->child_start && a->data_count == b->data_count;
    for (size_t i = 0; same && i < a->data_count; i++)
        same = a->data[i].bytes == b->data[i].bytes;
    return same;
}

// Values of one fixed width move alike, whatever they stand for.
static bool is_same_array(const struct column *key, const struct column *array)
{
    bool is_fixed = key->layout == LAYOUT_NUMBERS || key->layout == LAYOUT_WIDE_INTEGERS;
    size_t count = column_chunk_count(key);
    bool same = (is_fixed ? LAYOUT_FIXED_BYTES : key->layout) == array->layout &&
                column_width(key) == array->width && count == column_chunk_count(array);
    for (size_t i = 0; same && i < count; i++)
        same = is_same_chunk(column_chunk(key, i), column_chunk(array, i)) &&
               segments_start(&key->chunk_segments, i) == segments_start(&array->chunk_segments, i);
    return same;
}

static uint64_t find_resident(const struct residence *residence, const struct column *array)
{
    for (size_t i = 0; residence && i < residence->column_count; i++)
        if (residence->addresses[i] && is_same_array(&residence->columns[i], array))
            return residence->addresses[i];
    return 0;
}

static struct move move_of(struct taken *taken, const struct moves *moves)
{
    const struct node *node = taken->node;
    struct move move = {
        .owner = taken,
        .length = chunks_length(&node->chunks),
        .first_row = (size_t)(taken->gather.positions - moves->positions),
        .rows = taken->count,
        .validity = node->has_nulls ? taken->buffers[BUFFER_VALIDITY] : NULL,
        .values = taken->buffers[BUFFER_VALUES],
        .data = taken->buffers[BUFFER_DATA],
        .values_size = taken->sizes[BUFFER_VALUES],
        .data_size = taken->sizes[BUFFER_DATA],
        .shares_strings = node->shares_strings,
    };
    chunks_give(&node->chunks, node->name, &move.column);
    move.column.is_inline = move.column.layout == LAYOUT_VIEWS && !move.data_size;
    if (!column_has_strings(&move.column) && move.column.layout != LAYOUT_BITS) {
        move.column.layout = LAYOUT_FIXED_BYTES;
        move.column.dtype = DTYPE_STRING;
    }
    move.resident = find_resident(moves->residence, &move.column);
    return move;
}

static size_t count_clear_bits(const char *bits, size_t count)
{
    size_t set = 0;
    for (size_t at = 0; at < divide_up(count, 8); at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bits + at, min_size(sizeof word, divide_up(count, 8) - at));
        set += (size_t)__builtin_popcountll(word);
    }
    return count - set;
}

void offload_arrays(const struct take *take, bool stays_in_cache)
{
    const struct schedule *schedule = take->schedule;
    struct residence *residence = schedule->residence;
    if (!schedule_may_move(schedule) || !take->rows.count)
        return;
    struct moves moves = {malloc(take->count * sizeof *moves.all),
                          .positions = take->rows.positions,
                          .rows = take->rows.count,
                          .source = take->source,
                          .residence = residence && residence->memory ? residence : NULL,
                          .stays_in_cache = stays_in_cache};
    for (struct taken *each = take->first; moves.all && each; each = each->next)
        if (suits_device(each, &moves))
            moves.all[moves.count++] = move_of(each, &moves);
    schedule_moves(schedule, &moves, take->arena->account);
    for (const struct move *move = moves.all; move && move < moves.all + moves.count; move++) {
        struct taken *taken = move->owner;
        taken->is_filled = move->is_done;
        if (move->is_done && move->validity)
            taken->null_count = count_clear_bits(move->validity, move->rows);
    }
    free(moves.all);
}
