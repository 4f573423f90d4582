#include "core/take/route.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"

#include <string.h>

enum { RECIPROCAL_BITS = 46, GRAIN = 1 << 17, SAMPLE = 256 };

struct routing {
    struct route *route;
    const uint32_t *positions;
    uint64_t reciprocal; // of a block's length
    size_t blocks;
    uint32_t *cursors; // for each grain, one for each block
};

static size_t block_of(uint64_t reciprocal, size_t position)
{
    return position * reciprocal >> RECIPROCAL_BITS;
}

static bool is_scattered(const struct routing *routing, size_t count)
{
    size_t leaps = 0;
    for (size_t i = 0; i < SAMPLE; i++) {
        const uint32_t *pair = routing->positions + mix_bits(i) % (count - 1);
        leaps += max_size(pair[0], pair[1]) - min_size(pair[0], pair[1]) >=
                 CACHE_LINE / sizeof(uint64_t);
    }
    return leaps > SAMPLE / 4;
}

static void count_blocks(void *context, struct grain grain)
{
    const struct routing routing = *(struct routing *)context;
    uint32_t *counts = routing.cursors + grain.index * routing.blocks;
    memset(counts, 0, routing.blocks * sizeof *counts);
    for (size_t i = grain.begin; i < grain.end; i++)
        counts[block_of(routing.reciprocal, routing.positions[i])]++;
}

static void place_positions(void *context, struct grain grain)
{
    const struct routing routing = *(struct routing *)context;
    const struct route route = *routing.route;
    uint32_t *cursors = routing.cursors + grain.index * routing.blocks;
    for (size_t i = grain.begin; i < grain.end; i++) {
        uint32_t position = routing.positions[i];
        uint32_t place = cursors[block_of(routing.reciprocal, position)]++;
        __builtin_prefetch(route.by_block + place + CACHE_LINE / sizeof place, 1);
        route.by_block[place] = position;
        route.places[i] = place;
    }
}

bool route_plan(struct route *route, const uint32_t *positions, size_t count, size_t length,
                struct thread_pool *threads, struct arena *arena)
{
    size_t block =
        TUNE_TAKE_BLOCK * divide_up(length, (size_t)TUNE_TAKE_BLOCK * TUNE_TAKE_MAX_BLOCKS);
    struct routing routing = {route, positions,
                              .reciprocal = divide_up((size_t)1 << RECIPROCAL_BITS, block)};
    *route = (struct route){.block = block};
    if (count < 2 || !is_scattered(&routing, count))
        return true;
    size_t grains = divide_up(count, GRAIN);
    routing.blocks =
        round_up(block_of(routing.reciprocal, length) + 1, CACHE_LINE / sizeof(uint32_t));
    if (!(routing.cursors = arena_alloc(arena, grains * routing.blocks * sizeof(uint32_t))) ||
        !(route->by_block = account_alloc(arena->account, count * sizeof(uint32_t) + CACHE_LINE)) ||
        !(route->places = account_alloc(arena->account, count * sizeof(uint32_t))))
        return false;

    parallel_for(threads, count, GRAIN, count_blocks, &routing);
    uint32_t start = 0;
    for (size_t each = 0; each < routing.blocks; each++) {
        for (size_t grain = 0; grain < grains; grain++) {
            uint32_t *cursor = &routing.cursors[grain * routing.blocks + each], size = *cursor;
            *cursor = start;
            start += size;
        }
    }
    parallel_for(threads, count, GRAIN, place_positions, &routing);
    return true;
}
