// Each series is cut into tiles, which overlap so that every window lies within one. An engine
// sorts the tiles as segments, which gives each key a rank in its tile. A window is then a set of
// those ranks, which gains one and loses one as it slides.
#include "core/base/tuning.h"
#include "core/operations/interpolate.h"
#include "core/operations/operation.h"
#include "core/series/series.h"
#include "core/series/tally.h"
#include "core/table/prepare.h"

#include <math.h>

struct windows {
    const struct query *query;
    struct series series;
    struct segments tiles;
    struct segments ends; // for each tile, the places in the series of the windows that it serves

    // For each of the tiles' keys. Indices and ranks count within the tile.
    uint64_t *words;
    uint32_t *order, *ranks;
    uint32_t *least_ranks; // of the keys that it ties with, if those are needed

    char *tallies;         // for each slot
    struct answer sliding; // in the order of the series
    struct answer *answer;
    atomic_bool inexact;
};

// The place in the series of a tile's first key.
static size_t origin_of(const struct windows *windows, size_t tile)
{
    return segments_start(&windows->ends, tile + 1) - segments_length(&windows->tiles, tile);
}

static void copy_tiles(void *context, struct grain grain)
{
    const struct windows *windows = context;
    EACH_SLICE (slice, &windows->tiles, grain.begin, grain.end)
        memcpy(windows->words + slice.begin,
               windows->series.words + origin_of(windows, slice.segment) + slice.begin -
                   slice.start,
               (slice.end - slice.begin) * sizeof *windows->words);
}

// Longer tiles overlap less, but their keys cost more to sort.
static size_t tile_length(size_t window)
{
    size_t length = max_size(TUNE_WINDOW_TILE, TUNE_WINDOWS_A_TILE * window);
    return 2 * window <= TUNE_CPU_CACHED ? min_size(length, TUNE_CPU_CACHED) : length;
}

static bool cut_tiles(struct windows *windows, struct account *account)
{
    const struct segments *all = &windows->series.segments;
    size_t overlap = windows->query->window - 1, longest = tile_length(overlap + 1);
    windows->tiles = windows->ends = *all;
    windows->words = windows->series.words;
    if (all->length <= longest)
        return true;
    size_t most = segments_total(all) / (longest - overlap) + all->count + 1, count = 0, keys = 0;
    uint32_t *starts = account_alloc(account, 2 * most * sizeof *starts);
    if (!starts)
        return false;
    uint32_t *ends = starts + most;
    starts[0] = ends[0] = 0;
    for (size_t segment = 0; segment < all->count; segment++) {
        size_t first = segments_start(all, segment), end = segments_start(all, segment + 1);
        for (; ends[count] < end; first = ends[count] - overlap) {
            ends[++count] = (uint32_t)min_size(first + longest, end);
            starts[count] = (uint32_t)(keys += ends[count] - first);
        }
    }
    if (keys > SEGMENTS_MAX_KEYS)
        return error_set(account->error, ERROR_TOO_LARGE,
                         "with the overlaps of its windows, the job has over %zu keys",
                         SEGMENTS_MAX_KEYS);
    windows->tiles = segments_from_offsets(starts, count);
    windows->ends = segments_from_offsets(ends, count);
    if (!(windows->words = account_alloc(account, keys * sizeof *windows->words)) ||
        !series_loop(&windows->series, keys, TUNE_CPU_GRAIN, copy_tiles, windows))
        return false;
    account_free(account, windows->series.words);
    return true;
}

static size_t least_rank(const uint64_t *words, const uint32_t *order, size_t rank)
{
    size_t low = 0;
    for (uint64_t word = words[order[rank]]; low < rank;) {
        size_t middle = (low + rank) / 2;
        if (words[order[middle]] < word)
            low = middle + 1;
        else
            rank = middle;
    }
    return low;
}

static void invert_order(void *context, struct grain grain)
{
    const struct windows *windows = context;
    EACH_SLICE (slice, &windows->tiles, grain.begin, grain.end) {
        const uint32_t *order = windows->order + slice.start;
        const uint64_t *words = windows->words + slice.start;
        uint32_t *ranks = windows->ranks + slice.start;
        size_t begin = slice.begin - slice.start, end = slice.end - slice.start;
        for (size_t rank = begin; rank < end; rank++)
            ranks[order[rank]] = (uint32_t)rank;
        if (!windows->least_ranks || begin == end)
            continue;
        uint32_t *least_ranks = windows->least_ranks + slice.start;
        uint32_t least = (uint32_t)least_rank(words, order, begin);
        uint64_t last = words[order[begin]];
        for (size_t rank = begin; rank < end; rank++) {
            uint64_t word = words[order[rank]];
            least_ranks[order[rank]] = least = word == last ? least : (uint32_t)rank;
            last = word;
        }
    }
}

static bool rank_tiles(struct windows *windows, struct account *account)
{
    const struct query *query = windows->query;
    size_t keys = segments_total(&windows->tiles), size = keys * sizeof(uint32_t);
    bool needs_ties = query->ties != TIES_ORDINAL && query->ties != TIES_MAX;
    return (windows->order = account_alloc(account, size)) &&
           series_sort(&windows->series, windows->words, windows->tiles, false, windows->order) &&
           (windows->ranks = account_alloc(account, size)) &&
           (!needs_ties || (windows->least_ranks = account_alloc(account, size))) &&
           series_loop(&windows->series, keys, TUNE_CPU_GRAIN, invert_order, windows);
}

// A window on its way along a tile. Missing keys are in its tally, where they rank last.
struct slider {
    const uint64_t *words;
    const uint32_t *order, *ranks, *least_ranks;
    size_t origin, window, min_count;
    size_t present; // keys
    struct tally tally;
};

// For dense ranks the tally has only the latest of the keys that tie. This says whether the key at
// `index` displaces one, which has the rank before its own.
SPECIALIZED bool displaces(const struct slider *slider, size_t index)
{
    size_t rank = slider->ranks[index];
    return slider->least_ranks[index] < rank && tally_has(&slider->tally, rank - 1);
}

// As it is after the key before `index`.
SPECIALIZED void slider_open(struct slider *slider, const struct windows *windows, size_t tile,
                             size_t index, size_t slot, bool is_dense)
{
    size_t start = segments_start(&windows->tiles, tile), window = windows->query->window;
    *slider = (struct slider){windows->words + start,
                              windows->order + start,
                              windows->ranks + start,
                              windows->least_ranks ? windows->least_ranks + start : NULL,
                              origin_of(windows, tile),
                              window,
                              .min_count = query_min_count(windows->query)};
    tally_open(&slider->tally, windows->tallies + slot * tally_bytes(windows->tiles.length),
               segments_length(&windows->tiles, tile));
    for (size_t i = index - min_size(index, window); i < index; i++) {
        if (is_dense && displaces(slider, i))
            tally_flip(&slider->tally, slider->ranks[i] - 1);
        tally_flip(&slider->tally, slider->ranks[i]);
        slider->present += slider->words[i] != MISSING_WORD;
    }
    tally_count(&slider->tally);
}

SPECIALIZED void slide_to(struct slider *slider, size_t index, bool is_dense)
{
    if (index >= slider->window) {
        size_t gone = index - slider->window;
        if (!is_dense || tally_has(&slider->tally, slider->ranks[gone]))
            tally_change(&slider->tally, slider->ranks[gone], false);
        slider->present -= slider->words[gone] != MISSING_WORD;
    }
    if (is_dense && displaces(slider, index))
        tally_change(&slider->tally, slider->ranks[index] - 1, false);
    tally_change(&slider->tally, slider->ranks[index], true);
    slider->present += slider->words[index] != MISSING_WORD;
}

// The sort is stable, and so a window's last key is the last of its ties.
SPECIALIZED double rank_of_last(const struct slider *slider, size_t index, enum ties ties)
{
    uint32_t rank = ties == TIES_MIN ? slider->least_ranks[index] : slider->ranks[index];
    uint32_t below = (uint32_t)tally_below(&slider->tally, rank);
    return ties == TIES_AVERAGE
               ? (below + (uint32_t)tally_below(&slider->tally, slider->least_ranks[index])) / 2.0
               : below;
}

WIDE_VECTORS static void slide_ranks(void *context, struct grain grain)
{
    const struct windows *windows = context;
    const struct query query = *windows->query;
    bool is_dense = query.ties == TIES_DENSE;
    EACH_SLICE (slice, &windows->ends, grain.begin, grain.end) {
        struct slider slider;
        size_t index = slice.begin - origin_of(windows, slice.segment);
        double *values = windows->sliding.values;
        slider_open(&slider, windows, slice.segment, index, grain.slot, is_dense);
        for (size_t place = slice.begin; place < slice.end; place++, index++) {
            slide_to(&slider, index, is_dense);
            bool has_rank =
                slider.words[index] != MISSING_WORD && slider.present >= slider.min_count;
            double rank = rank_of_last(&slider, index, query.ties);
            values[place] = has_rank ? rank_scaled(query.scale, rank, slider.present - 1) : NAN;
        }
    }
}

// The keys on either side of a block of windows' quantiles. They are read apart from the sliding,
// as those reads need not wait for one another.
struct sides {
    struct spot lows[COLUMN_BLOCK], highs[COLUMN_BLOCK];
    struct neighbours words;
};

// If ranks stand for the keys, those are read from their rows.
static bool write_from_rows(struct windows *windows, const struct slider *slider,
                            const struct sides *sides, size_t first)
{
    const struct column *key = &windows->query->columns[windows->query->group_count];
    const uint32_t *positions = windows->series.positions + slider->origin;
    bool is_exact = true;
    for (size_t i = 0; i < sides->words.count; i++) {
        uint32_t low = positions[slider->order[spot_rank(sides->lows[i])]];
        uint32_t high = positions[slider->order[spot_rank(sides->highs[i])]];
        if (isnan(sides->words.shares[i]))
            interpolate_nothing(&windows->sliding, first + i);
        else
            is_exact &=
                interpolate(key, number_of_row(key, key, low), number_of_row(key, key, high),
                            sides->words.shares[i], &windows->sliding, first + i);
    }
    return is_exact;
}

SPECIALIZED void read_spots(const struct slider *slider, const struct spot *spots, size_t count,
                            uint64_t *restrict words)
{
    for (size_t i = 0; i < count; i++)
        words[i] = spot_rank(spots[i]);
    for (size_t i = 0; i < count; i++)
        words[i] = slider->words[slider->order[words[i]]];
}

SPECIALIZED bool write_from_words(struct windows *windows, const struct slider *slider,
                                  struct sides *sides, bool lie_between, size_t first)
{
    struct neighbours *words = &sides->words;
    read_spots(slider, sides->lows, words->count, words->lows);
    if (lie_between)
        read_spots(slider, sides->highs, words->count, words->highs);
    else
        memcpy(words->highs, words->lows, words->count * sizeof *words->lows);
    return interpolate_words(&windows->query->columns[windows->query->group_count], words,
                             &windows->sliding, first);
}

WIDE_VECTORS static void slide_quantiles(void *context, struct grain grain)
{
    struct windows *windows = context;
    const struct query *query = windows->query;
    size_t known = SIZE_MAX, below = 0; // the count of keys that the place is known for
    double share = 0;
    EACH_SLICE (slice, &windows->ends, grain.begin, grain.end) {
        struct slider slider;
        struct spot low = {0}, high = {0};
        size_t index = slice.begin - origin_of(windows, slice.segment);
        slider_open(&slider, windows, slice.segment, index, grain.slot, false);
        for (size_t at = slice.begin; at < slice.end; at += COLUMN_BLOCK) {
            struct sides sides;
            bool lie_between = false;
            size_t count = sides.words.count = min_size(COLUMN_BLOCK, slice.end - at);
            for (size_t i = 0; i < count; i++, index++) {
                slide_to(&slider, index, false);
                if (slider.present != known) {
                    known = slider.present;
                    double place =
                        quantile_place(query->method, max_size(known, 1), *query->quantiles);
                    below = (size_t)place;
                    share = known < slider.min_count ? NAN : place - (double)below;
                }
                tally_locate(&slider.tally, below, &low);
                sides.lows[i] = sides.highs[i] = low;
                sides.words.shares[i] = share;
                if (share > 0) {
                    tally_locate(&slider.tally, below + 1, &high);
                    sides.highs[i] = high;
                    lie_between = true;
                }
            }
            if (!(windows->series.ranks
                      ? write_from_rows(windows, &slider, &sides, at)
                      : write_from_words(windows, &slider, &sides, lie_between, at)))
                windows->inexact = true;
        }
    }
}

static void return_to_rows(void *context, struct grain grain)
{
    const struct windows *windows = context;
    const struct answer *from = &windows->sliding, *to = windows->answer;
    const uint32_t *places = windows->series.places;
    size_t size = answer_value_size(to), count = grain.end - grain.begin;
    char *values = to->values;
    if (to->nulls)
        keys_gather(to->nulls + grain.begin, from->nulls, 1, places + grain.begin, count);
    if (!to->width)
        keys_gather(values + grain.begin * size, from->values, (unsigned)size, places + grain.begin,
                    count);
    for (size_t row = grain.begin; to->width && row < grain.end; row++)
        memcpy(values + row * size, (const char *)from->values + places[row] * size, size);
}

// A grain begins by filling its window, so it is long enough to repay that if the threads allow.
static bool slide(struct windows *windows, struct account *account)
{
    const struct series *series = &windows->series;
    size_t total = segments_total(&windows->ends),
           threads = thread_pool_size(series_threads(series));
    size_t filled = min_size(windows->query->window, windows->tiles.length);
    size_t step = max_size(TUNE_CPU_GRAIN / 2, min_size(filled, divide_up(total, threads)));
    size_t slots = parallel_slots(series_threads(series), total, step);
    return (windows->tallies =
                account_alloc(account, slots * tally_bytes(windows->tiles.length))) &&
           series_loop(series, total, step,
                       windows->query->quantile_count ? slide_quantiles : slide_ranks, windows);
}

bool window_keys(const struct query *query, struct schedule *schedule, struct account *account,
                 struct answer *answer)
{
    struct query own = *query;
    own.keeps_missing = true;
    struct windows windows = {
        query, {&own, schedule, account, NO_LIMIT, .wants_places = true}, .answer = answer};
    answer->segments = query->segments;
    windows.sliding = *answer;
    windows.sliding.output = (struct iovec){0};
    if (!table_prepare(&own, schedule, account) || !series_gather(&windows.series) ||
        !cut_tiles(&windows, account) || !rank_tiles(&windows, account) ||
        !interpolate_allocate(answer, account))
        return false;
    if (!query->group_count)
        windows.sliding = *answer;
    else if (!interpolate_allocate(&windows.sliding, account))
        return false;
    return slide(&windows, account) &&
           interpolate_check(query->method, windows.inexact, account->error) &&
           (!query->group_count || series_loop(&windows.series, segments_total(&query->segments),
                                               TUNE_CPU_GRAIN, return_to_rows, &windows));
}

bool window_check(const struct query *query, struct error *error)
{
    if (query->min_count > query->window)
        return error_option(error, query->window ? "min_count may not be more than window"
                                                 : "min_count needs a window");
    if (query->window && query->quantile_count > 1)
        return error_option(error, "window takes only one q");
    return !(query->window && query->is_weighted) ||
           error_option(error, "window and weight cannot go together");
}
