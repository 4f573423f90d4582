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

static struct move move_of(const struct taken *taken, const struct moves *moves)
{
    const struct node *node = taken->node;
    struct move move = {
        .length = chunks_length(&node->chunks),
        .first_row = (size_t)(taken->gather.positions - moves->positions),
        .rows = taken->count,
        .validity = node->has_nulls ? taken->buffers[BUFFER_VALIDITY] : NULL,
        .values = taken->buffers[BUFFER_VALUES],
        .data = taken->buffers[BUFFER_DATA],
        .values_size = taken->sizes[BUFFER_VALUES],
        .data_size = taken->sizes[BUFFER_DATA],
    };
    chunks_give(&node->chunks, node->name, &move.column);
    move.column.is_inline = move.column.layout == LAYOUT_VIEWS && !move.data_size;
    if (!node_has_strings(node) && move.column.layout != LAYOUT_BITS) {
        move.column.layout = LAYOUT_FIXED_BYTES;
        move.column.dtype = DTYPE_STRING;
    }
    return move;
}

// In cache lines: one for a value, two more for a string, and those that are read and written
// whole.
static int64_t time_on_cpu(const struct taken *taken, size_t threads)
{
    const struct node *node = taken->node;
    size_t bytes = taken_bytes(taken);
    size_t whole = bytes / taken->count * chunks_length(&node->chunks);
    size_t reads = taken->count + 2 * bytes / CACHE_LINE;
    reads +=
        node_has_strings(node) ? taken->count + (taken->sizes[BUFFER_DATA] ? taken->count : 0) : 0;
    reads += reads / 4 * ((node->chunks.count > 1) + node->has_nulls);
    return (int64_t)(reads * (whole > TUNE_TAKE_SMALL ? TUNE_TAKE_MISS_PS : TUNE_TAKE_HIT_PS) /
                     1000 / threads);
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

// Lists the moves that are worth making, beside their arrays. False if together they are not.
static bool choose(const struct take *take, struct engine *device, struct moves *moves,
                   struct taken **chosen)
{
    bool is_named = take->schedule->engine == device->id;
    size_t threads = thread_pool_size(take->schedule->scheduler->threads);
    int64_t saved = -device->methods->move_latency(device, NULL, moves->rows);
    for (struct taken *each = take->first; each; each = each->next) {
        if (!suits_device(each, moves))
            continue;
        struct move *move = &moves->all[moves->count];
        *move = move_of(each, moves);
        int64_t saving =
            time_on_cpu(each, threads) - device->methods->move_latency(device, move, moves->rows);
        if (is_named || saving > 0) {
            chosen[moves->count++] = each;
            saved += saving;
        }
    }
    return moves->count && (is_named || saved > 0);
}

void offload_arrays(const struct take *take)
{
    const struct schedule *schedule = take->schedule;
    struct engine *device = schedule_device_for_moves(schedule);
    if (!device || !take->rows.count)
        return;
    struct moves moves = {malloc(take->count * sizeof *moves.all), 0, take->rows.positions,
                          take->rows.count, take->source};
    struct taken **chosen = malloc(take->count * sizeof(void *));
    if (moves.all && chosen && choose(take, device, &moves, chosen)) {
        if (!device->methods->move(device, &moves, take->arena->account, schedule->token) &&
            !is_cancelled(schedule->token))
            schedule->scheduler->fallbacks++;
        for (size_t i = 0; i < moves.count; i++) {
            const struct move *move = &moves.all[i];
            chosen[i]->is_filled = move->is_done;
            schedule->scheduler->arrays_moved += move->is_done;
            if (move->is_done && move->validity)
                chosen[i]->null_count = count_clear_bits(move->validity, move->rows);
        }
    }
    free(moves.all);
    free(chosen);
}
