#include "core/table/sample_select.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/table/table.h"

#include <math.h>

enum { GRAIN = 4 * TUNE_CPU_GRAIN, SAMPLE_GRAIN = 16 * COLUMN_BLOCK, DEVIATIONS = 4 };

#define TOP (UINT64_C(1) << 63) // the greatest word
#define LEFT_OUT UINT64_MAX     // of the sample

struct tally {
    uint32_t above[SELECTION_BANDS]; // each bound
    uint32_t missing, kept_before;
    bool faulty;
};

struct selecting {
    const struct column *column;
    struct schedule *schedule;
    struct account *account;
    struct missing missing;
    size_t size;
    bool of_present;
    size_t bound_count;
    uint64_t bounds[SELECTION_BANDS]; // a row's band is the number of these below its word
    uint8_t *marks;                   // of the kept rows, as the keys may change between two looks
    struct tally *tallies;            // for each grain
    uint32_t *kept;
};

struct sampling {
    const struct selecting *selecting;
    uint64_t *words;
    size_t count;
};

// It never falls as the row sorts later, and there is room for a bound below it.
static uint64_t word_of_value(uint64_t value)
{
    return (value >> 1) + 1;
}

static uint64_t word_of(const struct column *column, const struct parts *parts, size_t i)
{
    uint64_t null = column->order.nulls_first ? 0 : UINT64_MAX;
    return word_of_value(parts->nulls[i] ? null : parts->values[i]);
}

static void draw_sample(void *context, struct grain grain)
{
    const struct sampling *sampling = context;
    const struct selecting *selecting = sampling->selecting;
    size_t stride = selecting->size / sampling->count;
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        uint32_t positions[COLUMN_BLOCK];
        struct parts parts;
        for (size_t i = 0; i < COLUMN_BLOCK; i++)
            positions[i] =
                (uint32_t)((at + i) * selecting->size / sampling->count + thread_random() % stride);
        column_read(selecting->column, 0, positions, 0, COLUMN_BLOCK, &parts);
        for (size_t i = 0; i < COLUMN_BLOCK; i++)
            sampling->words[at + i] =
                selecting->of_present && parts_miss(&parts, i, selecting->missing)
                    ? LEFT_OUT
                    : word_of(selecting->column, &parts, i);
    }
}

// Windows whose bounds meet become one.
static void set_bounds(struct selecting *selecting, const uint64_t *sample, size_t size,
                       const struct window *windows, size_t count)
{
    size_t used = 0;
    for (const struct window *window = windows; window < windows + count; window++) {
        double from = window->from * (double)size, to = window->to * (double)size;
        from -= DEVIATIONS * (sqrt(from * (1 - window->from)) + 1);
        to += DEVIATIONS * (sqrt(to * (1 - window->to)) + 1);
        uint64_t low = from < 0 ? 0 : sample[(size_t)from] - 1;
        uint64_t high = to >= (double)size ? TOP : sample[(size_t)to];
        if (used && low <= selecting->bounds[used - 1]) {
            used--;
            high = high > selecting->bounds[used] ? high : selecting->bounds[used];
        } else {
            selecting->bounds[used++] = low;
        }
        selecting->bounds[used++] = high;
    }
    selecting->bound_count = used;
}

// Words and bounds are at most TOP, so a difference has its sign in its highest bit. That needs no
// comparison, which the plainest vectors lack for 64 bits.
static uint64_t exceeds(uint64_t word, uint64_t bound)
{
    return (bound - word) >> 63;
}

static size_t count_kept(const struct selecting *selecting, const uint64_t *words, size_t count)
{
    size_t kept = 0;
    for (size_t bound = 0; bound < selecting->bound_count; bound += 2)
        for (size_t i = 0; i < count; i++)
            kept += exceeds(words[i], selecting->bounds[bound]) -
                    exceeds(words[i], selecting->bounds[bound + 1]);
    return kept;
}

// `pays` is false if too many rows would be kept.
static bool choose_bounds(struct selecting *selecting, const struct window *windows, size_t count,
                          bool *pays)
{
    size_t wanted =
        min_size(selecting->size / 32, TUNE_SELECTION_SAMPLE) / COLUMN_BLOCK * COLUMN_BLOCK;
    uint64_t *words = account_alloc(selecting->account, 2 * wanted * sizeof *words);
    if (!words)
        return false;
    parallel_for(selecting->schedule->scheduler->threads, wanted, SAMPLE_GRAIN, draw_sample,
                 &(struct sampling){selecting, words, wanted});
    struct segments sample_segment = {1, wanted, NULL};
    uint64_t *sample = words + wanted;
    struct sort sort = {selecting->account,
                        key_code_of(DTYPE_UINT64, (struct order){0}),
                        words,
                        sample_segment,
                        sample_segment,
                        .wants_keys = true,
                        .results = sample};
    if (!schedule_sort(selecting->schedule, &sort))
        return false;
    size_t size = wanted;
    while (size && sample[size - 1] == LEFT_OUT)
        size--;
    set_bounds(selecting, sample, size, windows, count);
    *pays = size && count_kept(selecting, sample, size) <= wanted / TUNE_SELECTION_RATIO;
    account_free(selecting->account, words);
    return true;
}

// Each loop is simple enough for the compiler to turn into vectors.
static inline __attribute__((always_inline)) void tally_block(const struct selecting *selecting,
                                                              const struct parts *parts,
                                                              size_t count, uint8_t *restrict kept,
                                                              struct tally *tally)
{
    uint64_t words[COLUMN_BLOCK], within[COLUMN_BLOCK] = {0};
    if (memchr(parts->nulls, true, count)) {
        for (size_t i = 0; i < count; i++)
            words[i] = word_of(selecting->column, parts, i);
    } else {
        for (size_t i = 0; i < count; i++)
            words[i] = word_of_value(parts->values[i]);
    }
    for (size_t bound = 0; bound < selecting->bound_count; bound += 2) {
        uint64_t low = selecting->bounds[bound], high = selecting->bounds[bound + 1];
        size_t above_low = 0, above_high = 0;
        for (size_t i = 0; i < count; i++) {
            above_low += exceeds(words[i], low);
            above_high += exceeds(words[i], high);
            within[i] |= exceeds(words[i], low) ^ exceeds(words[i], high);
        }
        tally->above[bound] += (uint32_t)above_low;
        tally->above[bound + 1] += (uint32_t)above_high;
    }
    for (size_t i = 0; i < count; i++)
        kept[i] = (uint8_t)within[i];
    for (size_t i = 0; selecting->of_present && i < count; i++)
        tally->missing += parts_miss(parts, i, selecting->missing);
}

WIDE_VECTORS static void find_bands(void *context, struct grain grain)
{
    const struct selecting selecting = *(const struct selecting *)context;
    struct tally tally = {0};
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        struct parts parts;
        column_read(selecting.column, 0, NULL, at, count, &parts);
        tally_block(&selecting, &parts, count, selecting.marks + at, &tally);
        tally.faulty |= parts.fault != SIZE_MAX;
    }
    selecting.tallies[grain.index] = tally;
}

// Few rows are kept, so they are looked for eight at a time.
static void list_kept(void *context, struct grain grain)
{
    const struct selecting *selecting = context;
    uint32_t *kept = selecting->kept + selecting->tallies[grain.index].kept_before;
    for (size_t at = grain.begin; at < grain.end; at += sizeof(uint64_t)) {
        uint64_t marks;
        for (memcpy(&marks, selecting->marks + at, sizeof marks); marks; marks &= marks - 1)
            *kept++ = (uint32_t)(at + (size_t)__builtin_ctzll(marks) / 8);
    }
}

bool sample_select(struct selection *selection, const struct query *query,
                   struct schedule *schedule, struct account *account, const struct window *windows,
                   size_t count, bool of_present)
{
    struct selecting selecting = {query->columns,
                                  schedule,
                                  account,
                                  column_missing(query->columns),
                                  .size = segments_total(&query->segments),
                                  .of_present = of_present};
    struct thread_pool *threads = schedule->scheduler->threads;
    size_t grains = divide_up(selecting.size, GRAIN), kept = 0;
    bool pays = query->segments.count == 1 && !query->group_count &&
                selecting.size >= TUNE_SELECTION_MIN && count <= SELECTION_MAX_WINDOWS;
    *selection = (struct selection){0};
    if (pays && !choose_bounds(&selecting, windows, count, &pays))
        return false;
    if (!pays)
        return true;
    if (!(selecting.marks = account_alloc(account, selecting.size + sizeof(uint64_t))) ||
        !(selecting.tallies = account_alloc(account, grains * sizeof *selecting.tallies)))
        return false;
    memset(selecting.marks + selecting.size, 0, sizeof(uint64_t));
    parallel_for(threads, selecting.size, GRAIN, find_bands, &selecting);
    selection->sizes[0] = selecting.size;
    for (struct tally *tally = selecting.tallies; tally < selecting.tallies + grains; tally++) {
        tally->kept_before = (uint32_t)kept;
        selection->sizes[0] -= tally->above[0];
        for (size_t band = 1; band < SELECTION_BANDS; band++) {
            size_t size = tally->above[band - 1] - tally->above[band];
            selection->sizes[band] += size;
            kept += band % 2 ? size : 0;
        }
        selection->missing += tally->missing;
        pays &= !tally->faulty; // the whole sort will say where
    }
    if (pays && !(selection->order = selecting.kept =
                      account_alloc(account, kept * sizeof *selection->order)))
        return false;
    if (pays)
        parallel_for(threads, selecting.size, GRAIN, list_kept, &selecting);
    account_free(account, selecting.marks);
    account_free(account, selecting.tallies);
    size_t last = query->limit == NO_LIMIT
                      ? SIZE_MAX
                      : selection_find(selection, query->offset + query->limit - 1);
    return !pays || table_sort_among(query, schedule, account, selection->order, kept,
                                     last < kept ? last + 1 : NO_LIMIT);
}

int64_t selection_estimate(const struct query *query)
{
    size_t cost = (column_has_strings(query->columns) ? 3UL : 1) * TUNE_SELECTION_KEY_PS;
    return (int64_t)(segments_total(&query->segments) * cost / 1000);
}

size_t selection_find(const struct selection *selection, size_t place)
{
    size_t kept = 0, band = 0;
    for (; band < SELECTION_BANDS && place >= selection->sizes[band]; band++) {
        place -= selection->sizes[band];
        kept += band % 2 ? selection->sizes[band] : 0;
    }
    return selection->order && band % 2 ? kept + place : SIZE_MAX;
}
