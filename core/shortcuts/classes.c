#include "core/shortcuts/classes.h"

#include "core/base/numbers.h"
#include "core/shortcuts/trie.h"
#include "core/table/table.h"

enum { SHORT_CODES = UINT16_MAX + 1 };

struct finding {
    struct query query; // of the columns at hand
    struct trie trie;
    struct classes classes; // at first, with the trie's numbers for codes
    const uint32_t *codes;  // for each of those numbers
};

// The more values that a sample has once rather than twice, the more it has missed; the estimate is
// Chao's. It can be far too low, but no more can be missing than the rows that those stand for.
static size_t estimate_by_sample(struct trie *trie, size_t rows, uint16_t *seen)
{
    uint32_t positions[TUNE_CLASS_SAMPLE];
    scan_draw_sample(rows, TUNE_CLASS_SAMPLE, positions);
    for (size_t at = 0; at < TUNE_CLASS_SAMPLE; at += COLUMN_BLOCK) {
        struct block block;
        uint32_t numbers[COLUMN_BLOCK];
        block_move(&block, positions + at, 0, COLUMN_BLOCK);
        trie_number(trie, &block, numbers);
        for (size_t i = 0; i < COLUMN_BLOCK; i++)
            seen[numbers[i]]++;
    }
    if (!scan_goes_on(&trie->scan))
        return TOO_MANY_CLASSES;
    size_t once = 0, twice = 0, used = trie->used;
    for (size_t number = 0; number < used; number++) {
        once += seen[number] == 1;
        twice += seen[number] == 2;
    }
    if (used + once * (rows / TUNE_CLASS_SAMPLE) <= SHORT_CODES / 2)
        trie->capacity = min_size(trie->capacity, SHORT_CODES);
    size_t estimate = used + once * once / (2 * (twice + 1));
    return estimate <= trie->capacity ? estimate : TOO_MANY_CLASSES;
}

// Leaves the trie open if there seem to be few.
static bool begin(struct finding *finding, const struct query *query, size_t first, size_t count,
                  struct schedule *schedule, struct account *account, size_t *estimate)
{
    *estimate = TOO_MANY_CLASSES;
    if (!query_takes_shortcuts(query))
        return true;
    bool on_device = schedule_prefers_device(schedule, query, account, table_estimate(query));
    size_t rows = query->segments.length;
    size_t capacity =
        min_size(rows / TUNE_CLASS_RATIO, on_device ? TUNE_DEVICE_CLASSES : TUNE_CLASSES);
    *finding = (struct finding){.query = {query->segments, query->columns + first, count,
                                          count == query->column_count ? query->group_count : 0,
                                          NO_LIMIT, .ties = TIES_MIN}};
    uint16_t *seen = account_alloc_zeroed(account, capacity * sizeof *seen);
    if (!seen ||
        !trie_open(&finding->trie, finding->query.columns, count, capacity, schedule, account))
        return false;
    *estimate = estimate_by_sample(&finding->trie, rows, seen);
    account_free(account, seen);
    if (*estimate == TOO_MANY_CLASSES)
        account_free(account, finding->trie.nodes);
    return true;
}

bool classes_estimate(const struct query *query, size_t first, size_t count,
                      struct schedule *schedule, struct account *account, size_t *estimate)
{
    struct finding finding;
    if (!begin(&finding, query, first, count, schedule, account, estimate))
        return false;
    if (*estimate != TOO_MANY_CLASSES)
        account_free(account, finding.trie.nodes);
    return true;
}

static void number_rows(void *context, struct grain grain)
{
    struct finding *finding = context;
    const struct classes classes = finding->classes;
    for (size_t at = grain.begin; at < grain.end && scan_goes_on(&finding->trie.scan);
         at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        struct block block;
        uint32_t numbers[COLUMN_BLOCK];
        block_move(&block, NULL, at, count);
        trie_number(&finding->trie, &block, numbers);
        for (size_t i = 0; i < count; i++)
            key_store(classes.codes, classes.code_size == 2 ? 2 : 4, at + i, numbers[i]);
    }
}

static void renumber_rows(void *context, struct grain grain)
{
    const struct finding *finding = context;
    const struct classes classes = finding->classes;
    const uint32_t *codes = finding->codes;
#pragma GCC unroll 4
    for (size_t row = grain.begin; row < grain.end; row++)
        key_store(classes.codes, classes.code_size == 2 ? 2 : 4, row,
                  codes[class_of(&classes, row)]);
}

static bool sort_classes(struct finding *finding, struct schedule *schedule,
                         struct account *account)
{
    const struct trie *trie = &finding->trie;
    struct classes *classes = &finding->classes;
    uint32_t *codes = account_alloc_zeroed(account, 2 * trie->used * sizeof *codes);
    if (!codes)
        return false;
    uint32_t *examples = codes + trie->used;
    classes->count = trie_list_examples(trie, examples);
    struct answer sorted;
    if (!table_answer_among(&finding->query, (struct subset){examples, classes->count}, schedule,
                            account, table_segments, &sorted))
        return false;
    for (size_t code = 0; code < classes->count; code++)
        codes[class_of(classes, ((const uint32_t *)sorted.values)[code])] = (uint32_t)code;
    classes->groups = sorted.segments;
    finding->codes = codes;
    parallel_share(schedule->scheduler->threads, classes->rows, 4UL * TUNE_CPU_GRAIN, renumber_rows,
                   finding);
    account_free(account, sorted.values);
    account_free(account, codes);
    return true;
}

bool classes_find_few(struct classes *classes, const struct query *query, size_t first,
                      size_t count, size_t most, struct schedule *schedule, struct account *account)
{
    struct finding finding;
    size_t rows = query->segments.length;
    size_t estimate;
    *classes = (struct classes){0};
    if (!begin(&finding, query, first, count, schedule, account, &estimate))
        return false;
    if (estimate == TOO_MANY_CLASSES)
        return true;
    if (estimate > most) {
        account_free(account, finding.trie.nodes);
        return true;
    }
    unsigned size = finding.trie.capacity <= SHORT_CODES ? sizeof(uint16_t) : sizeof(uint32_t);
    finding.classes = (struct classes){account_alloc(account, rows * size), size, .rows = rows};
    if (!finding.classes.codes)
        return false;
    parallel_share(schedule->scheduler->threads, rows, TUNE_CPU_GRAIN / 2, number_rows, &finding);
    if (!scan_goes_on(&finding.trie.scan))
        account_free(account, finding.classes.codes);
    else if (sort_classes(&finding, schedule, account))
        *classes = finding.classes;
    else
        return false;
    account_free(account, finding.trie.nodes);
    return true;
}

struct counting {
    const struct classes *classes;
    bool of_last;
    uint32_t *counts, *positions; // for each grain and class
};

// Each row overwrites its class's position, so the one that is wanted comes last.
static void count_rows(void *context, struct grain grain)
{
    const struct counting *counting = context;
    const struct classes classes = *counting->classes;
    size_t length = grain.end - grain.begin;
    uint32_t *restrict counts =
        counting->counts + grain.index * round_up(classes.count, CACHE_LINE);
    uint32_t *restrict positions = counting->positions + (counts - counting->counts);
    memset(counts, 0, classes.count * sizeof *counts);
    size_t step = counting->of_last ? 1 : SIZE_MAX;
    for (size_t row = counting->of_last ? grain.begin : grain.end - 1; length--; row += step) {
        size_t code = class_of(&classes, row);
        counts[code]++;
        positions[code] = (uint32_t)row;
    }
}

bool classes_count(const struct classes *classes, bool of_last, struct thread_pool *threads,
                   struct account *account, struct class_counts *counts)
{
    size_t count = classes->count, stride = round_up(count, CACHE_LINE);
    size_t grain = max_size(4UL * TUNE_CPU_GRAIN, TUNE_CLASS_RATIO * count);
    size_t size = divide_up(classes->rows, grain) * stride;
    uint32_t *places = account_alloc(account, 2 * size * sizeof *places);
    uint32_t *starts =
        places ? account_alloc_zeroed(account, (2 * count + 1) * sizeof *starts) : NULL;
    if (!starts)
        return false;
    uint32_t *positions = starts + count + 1;
    parallel_for(threads, classes->rows, grain, count_rows,
                 &(struct counting){classes, of_last, places, places + size});
    for (uint32_t *own = places; own < places + size; own += stride) {
        for (size_t code = 0; code < count; code++) {
            uint32_t before = starts[code + 1];
            if (own[code] && (of_last || !before))
                positions[code] = own[size + code];
            starts[code + 1] += own[code];
            own[code] = before;
        }
    }
    for (size_t code = 0; code < count; code++)
        starts[code + 1] += starts[code];
    *counts = (struct class_counts){
        {segments_from_offsets(starts, count), positions}, grain, stride, places};
    return true;
}
