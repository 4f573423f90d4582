#include "core/shortcuts/bands.h"

#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/data/missing.h"
#include "core/shortcuts/scan.h"

enum { GRAIN = 2 * TUNE_CPU_GRAIN, MARK_BITS = 64 };

struct tally {
    uint32_t after[BANDS]; // each pivot
    uint32_t missing, kept_before;
};

struct dividing {
    struct bands *bands;
    struct scan scan;
    unsigned part;         // of the first key, which tells most rows from the pivots
    uint64_t words[BANDS]; // that part of the pivots that are rows; they never fall
    struct block *pivots;  // for each slot in turn, as each keeps what it has read of them
    uint64_t *marks;       // a bit for each row that is kept
    struct tally *tallies; // for each grain
    uint32_t *kept;
};

static bool is_row(uint32_t pivot)
{
    return pivot < BEFORE_ALL;
}

struct ranking {
    struct scan scan;
    const struct dictionary *dictionary;
    uint32_t entries[BANDS]; // the pivots'
    size_t count;
    int8_t *ranks;
};

static void rank_by_pivots(void *context, struct grain grain)
{
    struct ranking *ranking = context;
    const struct column *column = ranking->dictionary->entries;
    for (size_t at = grain.begin; at < grain.end && scan_goes_on(&ranking->scan);
         at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        int8_t *restrict ranks = ranking->ranks + at;
        struct block entries, pivot;
        block_move(&entries, NULL, at, count);
        memset(ranks, 0, count * sizeof *ranks);
        for (size_t each = 0; each < ranking->count; each++) {
            int8_t signs[COLUMN_BLOCK] = {0};
            block_move(&pivot, NULL, ranking->entries[each], 1);
            block_compare(&ranking->scan, &entries, &pivot, column, 1, signs);
            for (size_t i = 0; i < count; i++)
                ranks[i] = (int8_t)(ranks[i] + signs[i] + 1);
        }
        const uint8_t *nulls =
            (const uint8_t *)block_read(&ranking->scan, &entries, column, 0)->nulls;
        for (size_t i = 0; i < count; i++)
            ranks[i] = (int8_t)(ranks[i] | -nulls[i]);
    }
}

WIDE_VECTORS static void mark_unusual(void *context, struct grain grain)
{
    const struct dictionary dictionary = *(const struct dictionary *)context;
    for (size_t at = grain.begin; at < grain.end; at += MARK_BITS) {
        size_t count = min_size(MARK_BITS, grain.end - at);
        const int8_t *ranks = dictionary.coarse_ranks + at;
        uint64_t marks = 0;
        uint8_t any = 0;
        for (size_t i = 0; i < count; i++)
            any |= (uint8_t)(ranks[i] ^ dictionary.usual_rank);
        for (size_t i = 0; any && i < count; i++)
            marks |= (uint64_t)(ranks[i] != dictionary.usual_rank) << i;
        memcpy((char *)dictionary.is_unusual + at / 8, &marks, sizeof marks);
    }
}

// False if its entries could not be read.
static bool rank_coarsely(const struct bands *bands, const struct column *column,
                          const struct schedule *schedule, int8_t *ranks)
{
    struct ranking ranking = {.dictionary = column->dictionary, .ranks = ranks};
    scan_open(&ranking.scan, column->dictionary->entries, 1, schedule);
    for (const uint32_t *pivot = bands->pivots; pivot < bands->pivots + bands->pivot_count;
         pivot++) {
        struct parts parts;
        if (!is_row(*pivot))
            continue;
        column_read(column, PART_ENTRY, pivot, 0, 1, &parts);
        if (!parts.nulls[0])
            ranking.entries[ranking.count++] = (uint32_t)parts.values[0];
    }
    parallel_for(schedule->scheduler->threads, column->dictionary->size, TUNE_CPU_GRAIN,
                 rank_by_pivots, &ranking);
    if (!scan_goes_on(&ranking.scan))
        return false;
    // Few rows are kept, so most entries lie on one side of the pivots, and any is likely to.
    struct dictionary *dictionary = column->dictionary;
    dictionary->usual_rank =
        (int8_t)(dictionary->size ? ranks[thread_random() % dictionary->size] : 0);
    dictionary->is_unusual = (const char *)ranks + dictionary->size;
    parallel_for(schedule->scheduler->threads, dictionary->size, 8UL * TUNE_CPU_GRAIN, mark_unusual,
                 dictionary);
    return true;
}

// These two leave 1 for each row that sorts after its pivot, and else 0.
SPECIALIZED void compare_with_pivot(struct dividing *dividing, struct block *rows,
                                    struct block *pivot, int8_t *restrict after)
{
    const struct query *query = dividing->bands->query;
    size_t count = rows->count, first = rows->first, position = pivot->first;
    memset(after, position == BEFORE_ALL, COLUMN_BLOCK);
    if (!is_row((uint32_t)position))
        return;
    block_compare(&dividing->scan, rows, pivot, query->columns, query->column_count, after);
    size_t earlier = position < first ? 0 : min_size(position + 1 - first, count);
    for (size_t i = 0; i < earlier; i++)
        after[i] = (int8_t)(after[i] > 0);
    for (size_t i = earlier; i < count; i++)
        after[i] = (int8_t)(after[i] >= 0);
}

// A row whose group has no pivot is its own.
SPECIALIZED void compare_within_groups(struct dividing *dividing, struct block *rows,
                                       int8_t *restrict after)
{
    const struct bands *bands = dividing->bands;
    const struct query *query = bands->query;
    const struct classes groups = *bands->groups;
    uint32_t positions[COLUMN_BLOCK], first = (uint32_t)rows->first, count = (uint32_t)rows->count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t pivot = bands->group_pivots[class_of(&groups, first + i)];
        positions[i] = is_row(pivot) ? pivot : first + i;
    }
    struct block pivots;
    block_move(&pivots, positions, 0, count);
    memset(after, 0, COLUMN_BLOCK);
    block_compare(&dividing->scan, rows, &pivots, query->columns + query->group_count,
                  query->column_count - query->group_count, after);
    for (uint32_t i = 0; i < count; i++)
        after[i] = (int8_t)(after[i] + (first + i > positions[i]) > 0);
}

// Of bytes that are 0 or 1.
SPECIALIZED uint64_t pack_marks(const int8_t *bytes)
{
    uint64_t marks = 0, eight;
    for (unsigned i = 0; i < MARK_BITS; i += 8) {
        memcpy(&eight, bytes + i, sizeof eight);
        marks |= eight * UINT64_C(0x0102040810204080) >> 56 << i;
    }
    return marks;
}

// Most blocks need only one part of their first key. False if one of those ties with a pivot's.
SPECIALIZED bool divide_by_words(const struct dividing *dividing, const uint64_t *words,
                                 size_t count, int8_t *restrict kept, struct tally *tally)
{
    const struct bands *bands = dividing->bands;
    uint64_t within[COLUMN_BLOCK], ties = 0;
    struct tally counted = *tally;
    bool starts_within = bands->pivots[0] == BEFORE_ALL;
    for (size_t i = 0; i < count; i++)
        within[i] = starts_within;
    counted.after[0] += starts_within ? (uint32_t)count : 0;
    for (size_t each = starts_within; each < bands->pivot_count && is_row(bands->pivots[each]);
         each++) {
        uint64_t pivot = dividing->words[each], after = 0;
        for (size_t i = 0; i < count; i++) {
            after += words[i] > pivot;
            within[i] ^= words[i] > pivot;
            ties |= -(uint64_t)(words[i] == pivot);
        }
        if (ties)
            return false;
        counted.after[each] += (uint32_t)after;
    }
    for (size_t i = 0; i < count; i++)
        kept[i] = (int8_t)within[i];
    *tally = counted;
    return true;
}

// A row can be after a pivot only if it is after the one before, even if the keys change meanwhile.
SPECIALIZED void divide_by_rows(struct dividing *dividing, struct block *rows, struct block *pivots,
                                int8_t *restrict kept, struct tally *tally)
{
    const struct bands *bands = dividing->bands;
    int8_t after_all[COLUMN_BLOCK] = {0}, after[COLUMN_BLOCK];
    memset(after_all, 1, rows->count);
    for (size_t each = 0; each < bands->pivot_count; each++) {
        if (bands->groups && each + 1 == bands->pivot_count)
            compare_within_groups(dividing, rows, after);
        else
            compare_with_pivot(dividing, rows, &pivots[each], after);
        uint16_t count = 0;
        for (size_t i = 0; i < COLUMN_BLOCK; i++) {
            after_all[i] = (int8_t)(after_all[i] & after[i]);
            kept[i] = (int8_t)(kept[i] ^ after_all[i]);
            count += (uint8_t)after_all[i];
        }
        tally->after[each] += count;
    }
}

WIDE_VECTORS static void divide_rows(void *context, struct grain grain)
{
    struct dividing *dividing = context;
    const struct bands *bands = dividing->bands;
    const struct column *key = bands->query->columns;
    struct missing missing = column_missing(key);
    struct block *pivots = dividing->pivots + grain.slot * bands->pivot_count;
    struct tally tally = {0};
    for (size_t each = 0; each < bands->pivot_count; each++)
        block_move(&pivots[each], NULL, bands->pivots[each], 1);
    for (size_t at = grain.begin; at < grain.end && scan_goes_on(&dividing->scan);
         at += COLUMN_BLOCK) {
        struct block rows;
        block_move(&rows, NULL, at, min_size(COLUMN_BLOCK, grain.end - at));
        const struct parts *parts =
            bands->groups ? NULL : block_read(&dividing->scan, &rows, key, dividing->part);
        int8_t kept[COLUMN_BLOCK] = {0};
        if (parts && bands->counts_missing)
            tally.missing += (uint32_t)parts_count_missing(parts, rows.count, missing);
        if (!parts || !divide_by_words(dividing, parts->values, rows.count, kept, &tally))
            divide_by_rows(dividing, &rows, pivots, kept, &tally);
        for (size_t i = 0; i < rows.count; i += MARK_BITS)
            dividing->marks[(at + i) / MARK_BITS] = pack_marks(kept + i);
    }
    dividing->tallies[grain.index] = tally;
}

static void list_kept(void *context, struct grain grain)
{
    const struct dividing *dividing = context;
    uint32_t *kept = dividing->kept + dividing->tallies[grain.index].kept_before;
    for (size_t at = grain.begin; at < grain.end; at += MARK_BITS)
        for (uint64_t marks = dividing->marks[at / MARK_BITS]; marks; marks &= marks - 1)
            *kept++ = (uint32_t)(at + (size_t)__builtin_ctzll(marks));
}

// Returns whether one is clamped.
static bool read_pivot_words(struct dividing *dividing)
{
    const struct bands *bands = dividing->bands;
    const struct column *key = bands->query->columns;
    uint64_t word = 0;
    bool clamped = false;
    for (size_t each = 0; each < bands->pivot_count; each++) {
        struct block pivot;
        block_move(&pivot, NULL, bands->pivots[each], 1);
        if (is_row(bands->pivots[each])) {
            const struct parts *parts = block_read(&dividing->scan, &pivot, key, dividing->part);
            word = max_size(word, parts->values[0]);
            clamped |= column_limbs(key) && part_is_clamped(word);
        }
        dividing->words[each] = word;
    }
    return clamped;
}

static void add_up(struct bands *bands, struct tally *tallies, size_t grains)
{
    bands->sizes[0] = bands->query->segments.length;
    for (struct tally *tally = tallies; tally < tallies + grains; tally++) {
        tally->kept_before = (uint32_t)bands->kept.count;
        bands->sizes[0] -= tally->after[0];
        for (size_t band = 1; band < BANDS; band++) {
            size_t size = tally->after[band - 1] - tally->after[band];
            bands->sizes[band] += size;
            bands->kept.count += band % 2 ? size : 0;
        }
        bands->missing += tally->missing;
    }
}

static bool divide(struct bands *bands, struct schedule *schedule, struct account *account)
{
    const struct query *query = bands->query;
    struct thread_pool *threads = schedule->scheduler->threads;
    size_t rows = query->segments.length, grains = divide_up(rows, GRAIN);
    struct dividing dividing = {.bands = bands};
    size_t pivots = parallel_slots(threads, rows, GRAIN) * bands->pivot_count;
    if (!(dividing.pivots = account_alloc(account, pivots * sizeof *dividing.pivots)) ||
        !(dividing.marks = account_alloc(account, divide_up(rows, MARK_BITS) * sizeof(uint64_t))) ||
        !(dividing.tallies = account_alloc(account, grains * sizeof *dividing.tallies)))
        return false;
    scan_open(&dividing.scan, query->columns, query->column_count, schedule);
    if (read_pivot_words(&dividing)) {
        dividing.part = 1; // a wide integer's top limb has its order too
        read_pivot_words(&dividing);
    }
    parallel_for(threads, rows, GRAIN, divide_rows, &dividing);
    if (scan_goes_on(&dividing.scan)) {
        add_up(bands, dividing.tallies, grains);
        if (!(bands->kept.positions = dividing.kept =
                  account_alloc(account, bands->kept.count * sizeof *dividing.kept)))
            return false;
        parallel_for(threads, rows, GRAIN, list_kept, &dividing);
    }
    account_free(account, dividing.pivots);
    account_free(account, dividing.marks);
    account_free(account, dividing.tallies);
    return true;
}

bool bands_divide(struct bands *bands, struct schedule *schedule, struct account *account)
{
    const struct query *query = bands->query;
    bool readable = true;
    for (size_t i = 0; readable && i < query->column_count; i++) {
        struct dictionary *dictionary = query->columns[i].dictionary;
        if (!dictionary || dictionary->is_ranked)
            continue;
        int8_t *ranks =
            account_alloc(account, dictionary->size + round_up(dictionary->size, MARK_BITS) / 8);
        if (!(dictionary->coarse_ranks = ranks))
            return false;
        readable = rank_coarsely(bands, &query->columns[i], schedule, ranks);
    }
    if (readable && !divide(bands, schedule, account))
        return false;
    for (size_t i = 0; i < query->column_count; i++) {
        struct dictionary *dictionary = query->columns[i].dictionary;
        if (dictionary) {
            account_free(account, dictionary->coarse_ranks);
            dictionary->coarse_ranks = NULL;
        }
    }
    return true;
}
