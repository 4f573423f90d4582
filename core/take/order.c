#include "core/take/order.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"

enum { WINDOWS = 8, WINDOW = 256, SAMPLE = WINDOWS * WINDOW, VALUES_A_LINE = 8 };

struct sample {
    size_t runs, lines; // that begin, and that would have to be fetched
};

static struct sample take_sample(const uint32_t *positions, size_t count)
{
    struct sample sample = {0};
    size_t stride = count / WINDOWS;
    for (size_t window = 0; window < WINDOWS; window++) {
        const uint32_t *at = positions + window * stride + thread_random() % (stride - WINDOW);
        uint32_t cached[WINDOW] = {0};
        for (size_t i = 1; i <= WINDOW; i++) {
            uint32_t line = at[i] / VALUES_A_LINE, *slot = &cached[line * 0x9e3779b1U >> 24];
            sample.runs += at[i] != at[i - 1] + 1;
            sample.lines += *slot != line;
            *slot = line;
        }
    }
    return sample;
}

// A grain's first position begins a run, whatever came before.
struct listing {
    const uint32_t *positions;
    size_t *before; // each grain, the runs
    uint32_t *firsts, *places;
};

SPECIALIZED uint32_t count_breaks(const uint32_t *positions, size_t begin, size_t end)
{
    uint32_t breaks = 0;
    for (size_t i = begin; i < end; i++)
        breaks += positions[i] != positions[i - 1] + 1;
    return breaks;
}

WIDE_VECTORS static void count_runs(void *context, struct grain grain)
{
    const struct listing *listing = context;
    listing->before[grain.index + 1] =
        1 + count_breaks(listing->positions, grain.begin + 1, grain.end);
}

WIDE_VECTORS static void list_runs(void *context, struct grain grain)
{
    enum { STRIDE = 32 };
    const struct listing listing = *(const struct listing *)context;
    const uint32_t *positions = listing.positions;
    size_t run = listing.before[grain.index], end = listing.before[grain.index + 1];
    listing.places[run++] = (uint32_t)grain.begin;
    for (size_t i = grain.begin + 1; run < end;) {
        if (i + STRIDE <= grain.end && !count_breaks(positions, i, i + STRIDE)) {
            i += STRIDE;
            continue;
        }
        for (size_t stop = min_size(i + STRIDE, grain.end); i < stop && run < end; i++) {
            listing.places[run] = (uint32_t)i;
            run += positions[i] != positions[i - 1] + 1;
        }
    }
    for (run = listing.before[grain.index]; run < end; run++)
        listing.firsts[run] = positions[listing.places[run]];
}

bool order_find(struct existing_order *order, const uint32_t *positions, size_t count,
                struct thread_pool *threads, struct arena *arena)
{
    *order = (struct existing_order){0};
    if (count < 2UL * SAMPLE)
        return true;
    struct sample sample = take_sample(positions, count);
    order->stays_in_cache = sample.lines <= SAMPLE / TUNE_TAKE_LOCAL_RATIO;
    if (sample.runs > SAMPLE / TUNE_TAKE_RUN)
        return true;

    size_t step = parallel_step(threads, count, 4UL * TUNE_CPU_GRAIN);
    size_t grains = divide_up(count, step);
    struct listing listing = {positions,
                              .before = arena_alloc(arena, (grains + 1) * sizeof(size_t))};
    if (!listing.before)
        return false;
    parallel_for(threads, count, step, count_runs, &listing);
    listing.before[0] = 0;
    for (size_t i = 0; i < grains; i++)
        listing.before[i + 1] += listing.before[i];
    size_t runs = listing.before[grains];
    if (runs > count / TUNE_TAKE_RUN)
        return true;
    if (!(listing.firsts = arena_alloc(arena, (2 * runs + 1) * sizeof *listing.firsts)))
        return false;
    listing.places = listing.firsts + runs;
    listing.places[runs] = (uint32_t)count;
    parallel_for(threads, count, step, list_runs, &listing);
    order->runs = (struct run_list){{runs, .offsets = listing.places}, listing.firsts};
    return true;
}
