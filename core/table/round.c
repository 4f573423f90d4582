// One round on the host: packs the words, has an engine sort them, and moves the rows to match.
// The words and their order may be exposed.
#include "core/table/host.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"

struct sorting {
    struct host_sorter *host;
    const struct round *round;
    uint32_t *positions; // the runs' parts of the order, packed together; NULL if they count up
    void *words;
    struct sort sort;
    uint32_t *carries; // for each grain, the ties at a limit that its first run has had before it
    atomic_size_t longest;
};

static void pack_field(const struct bit_field *field, const struct parts *parts, size_t count,
                       uint64_t *words)
{
    struct bit_field own = *field;
    uint64_t taken = UINT64_MAX >> (64 - own.bits);
    for (size_t i = 0; i < count; i++) {
        uint64_t code = ((parts->values[i] - own.low) >> own.shift & own.mask) + own.bias;
        code = parts->nulls[i] ? own.null_code : code;
        words[i] = words[i] << 1 << (own.bits - 1) | (code >> own.from & taken);
    }
}

static void pack_words(void *context, struct grain grain)
{
    struct sorting *sorting = context;
    const struct round *round = sorting->round;
    size_t longest = 0;
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        const uint32_t *positions =
            sorting->positions ? host_positions(sorting->host, at, count, sorting->positions + at)
                               : NULL;
        uint64_t words[COLUMN_BLOCK] = {0};
        for (const struct bit_field *field = round->fields;
             field < round->fields + round->field_count; field++) {
            struct parts parts;
            column_read(field->column, field->part, positions, at, count, &parts);
            pack_field(field, &parts, count, words);
            if (field->column == sorting->host->last_measured && column_has_strings(field->column))
                for (size_t i = 0; i < count; i++)
                    longest = max_size(longest, parts.strings[i].length);
        }
        for (size_t i = 0; i < count; i++)
            key_store(sorting->words, sorting->sort.code.size, at + i, words[i]);
    }
    for (size_t known = sorting->longest;
         known < longest && !atomic_compare_exchange_weak(&sorting->longest, &known, longest);)
        continue;
}

static uint64_t word_at(const struct sorting *sorting, size_t index)
{
    return key_load(sorting->words, sorting->sort.code.size, index);
}

static uint32_t position_at(const struct sorting *sorting, size_t index)
{
    return sorting->positions ? sorting->positions[index] : (uint32_t)index;
}

// The index among the words of what sorted to `result`, in a run that begins at `first`.
static size_t sorted_index(const struct sorting *sorting, size_t result, size_t first,
                           size_t length)
{
    return first + min_size(((const uint32_t *)sorting->sort.results)[result], length - 1);
}

static void apply_order(void *context, struct grain grain)
{
    const struct sorting *sorting = context;
    const struct runs *runs = &sorting->host->runs;
    const struct sort_state state = sorting->host->state;
    unsigned below_groups = sorting->round->bits - sorting->round->group_bits;
    EACH_SLICE (slice, &sorting->sort.kept, grain.begin, grain.end) {
        size_t first = segments_start(&runs->segments, slice.segment);
        size_t length = segments_length(&runs->segments, slice.segment);
        size_t shift = runs->places[slice.segment] - slice.start;
        for (size_t i = slice.begin; i < slice.end; i++)
            state.order[shift + i] = position_at(sorting, sorted_index(sorting, i, first, length));
        size_t i = max_size(slice.begin, slice.start + 1);
        if (sorting->round->final || i >= slice.end)
            continue;
        for (uint64_t before = word_at(sorting, sorted_index(sorting, i - 1, first, length));
             i < slice.end; i++) {
            uint64_t word = word_at(sorting, sorted_index(sorting, i, first, length));
            state.heads[shift + i] = word != before;
            if (sorting->round->group_bits)
                state.segment_heads[shift + i] = (word ^ before) >> below_groups != 0;
            before = word;
        }
    }
}

// A selection keeps the first of the rows that tie at its limit. This finds the rest of them in a
// slice, and if the run has had `*found` before, puts them after those.
static void follow_ties(const struct sorting *sorting, struct slice slice, size_t *found,
                        bool writes)
{
    const struct host_sorter *host = sorting->host;
    size_t length = segments_length(&host->runs.segments, slice.segment);
    size_t kept = segments_length(&sorting->sort.kept, slice.segment);
    size_t last = sorted_index(sorting, segments_start(&sorting->sort.kept, slice.segment + 1) - 1,
                               slice.start, length);
    size_t place = host->runs.places[slice.segment], count = *found;
    uint64_t boundary = word_at(sorting, last);
    for (size_t i = max_size(slice.begin, last + 1); kept < length && i < slice.end; i++) {
        if (word_at(sorting, i) != boundary)
            continue;
        if (writes && kept + count < length)
            host->state.order[place + kept + count] = position_at(sorting, i);
        count++;
    }
    if (writes && slice.end == slice.start + length && kept + count < length)
        host->state.heads[place + kept + count] = 1;
    *found = count;
}

// Only the run that a grain ends in matters to the next.
static void count_ties(void *context, struct grain grain)
{
    const struct sorting *sorting = context;
    const struct segments *runs = &sorting->host->runs.segments;
    size_t run = segments_holding(runs, grain.end - 1), found = 0;
    follow_ties(
        sorting,
        segments_slice(runs, run, max_size(grain.begin, segments_start(runs, run)), grain.end),
        &found, false);
    sorting->carries[grain.index + 1] = (uint32_t)found;
}

static void write_ties(void *context, struct grain grain)
{
    const struct sorting *sorting = context;
    const struct segments *runs = &sorting->host->runs.segments;
    EACH_SLICE (slice, runs, grain.begin, grain.end) {
        size_t found = slice.start < grain.begin ? sorting->carries[grain.index] : 0;
        bool goes_on = slice.end < segments_start(runs, slice.segment + 1);
        if (!goes_on || sorting->carries[grain.index + 1] > found)
            follow_ties(sorting, slice, &found, true);
    }
}

static bool keep_boundary_ties(struct sorting *sorting)
{
    const struct host_sorter *host = sorting->host;
    const struct segments *runs = &host->runs.segments;
    size_t total = segments_total(runs), grains = divide_up(total, TUNE_CPU_GRAIN);
    if (!(sorting->carries = account_alloc(host->account, (grains + 1) * sizeof *sorting->carries)))
        return false;
    parallel_for(host->threads, total, TUNE_CPU_GRAIN, count_ties, sorting);
    for (size_t grain = 1; grain < grains; grain++) {
        size_t begin = grain * TUNE_CPU_GRAIN, end = min_size(begin + TUNE_CPU_GRAIN, total);
        if (segments_start(runs, segments_holding(runs, end - 1)) < begin)
            sorting->carries[grain + 1] += sorting->carries[grain];
    }
    parallel_for(host->threads, total, TUNE_CPU_GRAIN, write_ties, sorting);
    account_free(host->account, sorting->carries);
    return true;
}

static bool prepare(struct sorting *sorting)
{
    struct host_sorter *host = sorting->host;
    struct account *account = host->account;
    const struct round *round = sorting->round;
    const struct segments *runs = &host->runs.segments;
    struct sort *sort = &sorting->sort;
    size_t total = segments_total(runs), size = word_size_for(round->bits);
    bool cuts = round->final || (!round->group_bits && round->limit > 0 &&
                                 round->limit <= runs->length / TUNE_CPU_SELECT_RATIO);
    *sort = (struct sort){
        .account = account,
        .code = key_code_of(dtype_find(KIND_UNSIGNED, (unsigned)size), (struct order){0}),
        .segments = *runs,
    };
    enum slab_kind kind = schedule_memory_for_keys(host->schedule, total * size);
    return (host->pristine ||
            (sorting->positions = account_alloc(account, total * sizeof(uint32_t)))) &&
           (sort->keys = sorting->words = account_alloc_as(account, kind, total * size)) &&
           segments_cut(runs, cuts ? round->limit : NO_LIMIT, account, &sort->kept) &&
           (sort->results =
                account_alloc_as(account, schedule_memory_for_results(host->schedule, sort),
                                 sort_output_bytes(sort)));
}

bool host_sort(struct sorter *sorter, const struct round *round)
{
    struct host_sorter *host = (struct host_sorter *)sorter;
    struct sorting sorting = {host, .round = round};
    if (!prepare(&sorting))
        return false;
    parallel_share(host->threads, sorter->tied, TUNE_CPU_GRAIN, pack_words, &sorting);
    if (sorting.longest)
        host->longest = sorting.longest;
    if (!schedule_sort(host->schedule, &sorting.sort))
        return false;
    size_t kept = segments_total(&sorting.sort.kept);
    parallel_share(host->threads, kept, TUNE_CPU_GRAIN, apply_order, &sorting);
    if (!round->final && kept < sorter->tied && !keep_boundary_ties(&sorting))
        return false;
    host->pristine = false;
    account_free(host->account, sorting.positions);
    account_free(host->account, sorting.words);
    account_free(host->account, sorting.sort.results);
    if (sorting.sort.kept.offsets != host->runs.segments.offsets)
        account_free(host->account, sorting.sort.kept.offsets);
    return round->final || host_find_ties(host, round->limit, round->group_bits);
}
