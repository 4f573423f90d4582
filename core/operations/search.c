// Searches and as-of matches. The first rows are sorted within their groups, and each later row is
// looked up among them.
#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/data/missing.h"
#include "core/operations/distance.h"
#include "core/operations/operation.h"
#include "core/series/lookup.h"
#include "core/table/prepare.h"

struct searching {
    const struct query *query;
    const struct column *key;
    struct series series;
    struct lookup lookup;
    struct distance tolerance;
    struct answer *answer;
};

// Rows of one segment that are being looked up.
struct sought {
    size_t first; // position
    struct parts parts;
    struct probes probes;
};

SPECIALIZED void read_sought(const struct searching *searching, size_t segment, size_t first,
                             size_t count, struct sought *sought)
{
    const struct series *series = &searching->series;
    const struct classes groups = series->groups;
    const struct segments segments = series->segments;
    struct probes *probes = &sought->probes;
    series_read(series, sought->first = first, count, &sought->parts);
    probes->count = count;
    probes->words = sought->parts.values;
    uint32_t begin = (uint32_t)segments_start(&segments, segment);
    uint32_t end = (uint32_t)segments_start(&segments, groups.codes ? 0 : segment + 1);
    for (size_t i = 0; !groups.codes && i < count; i++) {
        probes->begins[i] = begin;
        probes->ends[i] = end;
    }
    for (size_t i = 0; groups.codes && i < count; i++) {
        size_t own = class_of(&groups, first + i);
        probes->begins[i] = (uint32_t)segments_start(&segments, own);
        probes->ends[i] = (uint32_t)segments_start(&segments, own + 1);
    }
}

SPECIALIZED void count_before(const struct searching *searching, const struct sought *sought,
                              uint32_t *restrict counts)
{
    uint32_t places[COLUMN_BLOCK];
    lookup_find(&searching->lookup, &sought->probes, searching->query->find == FIND_RIGHT, places);
    for (size_t i = 0; i < sought->probes.count; i++)
        counts[i] = places[i] - sought->probes.begins[i];
}

// These two give places in the series, or NO_ROW. Missing keys sort last, and a greatest word is
// never that of a key which is searched.
static void find_backward(const struct searching *searching, const struct sought *sought,
                          uint32_t *places)
{
    struct probes probes = sought->probes;
    uint64_t words[COLUMN_BLOCK];
    bool passes_ties = !searching->query->refuses_ties;
    for (size_t i = 0; i < probes.count; i++)
        words[i] = min_size(probes.words[i], MISSING_WORD - passes_ties);
    probes.words = words;
    lookup_find(&searching->lookup, &probes, passes_ties, places);
    for (size_t i = 0; i < probes.count; i++)
        places[i] = places[i] > probes.begins[i] ? places[i] - 1 : NO_ROW;
}

static void find_forward(const struct searching *searching, const struct sought *sought,
                         uint32_t *places)
{
    const struct probes *probes = &sought->probes;
    const uint64_t *words = searching->series.words;
    lookup_find(&searching->lookup, probes, searching->query->refuses_ties, places);
    for (size_t i = 0; i < probes->count; i++)
        places[i] |=
            -(uint32_t)((places[i] == probes->ends[i]) | (words[places[i]] == MISSING_WORD));
}

static struct distance distance_to(const struct searching *searching, const struct sought *sought,
                                   size_t i, uint32_t place)
{
    const struct series *series = &searching->series;
    const struct column *key = searching->key;
    uint64_t word = sought->parts.values[i], other = series->words[place];
    struct number from = series->ranks || part_is_clamped(word)
                             ? number_of_row(key, key, (uint32_t)(sought->first + i))
                             : number_of_word(key, word);
    struct number to = series->ranks ? number_of_row(key, key, series->positions[place])
                                     : number_of_word(key, other);
    return word < other ? distance_between(key, from, to) : distance_between(key, to, from);
}

static void prefer_nearer(const struct searching *searching, const struct sought *sought,
                          uint32_t *places)
{
    uint32_t later[COLUMN_BLOCK];
    find_forward(searching, sought, later);
    for (size_t i = 0; i < sought->probes.count; i++) {
        if (places[i] == NO_ROW || later[i] == NO_ROW) {
            places[i] &= later[i];
        } else {
            struct distance back = distance_to(searching, sought, i, places[i]);
            struct distance ahead = distance_to(searching, sought, i, later[i]);
            places[i] = distance_exceeds(&back, &ahead) ? later[i] : places[i];
        }
    }
}

static void drop_distant(const struct searching *searching, const struct sought *sought,
                         uint32_t *places)
{
    for (size_t i = 0; i < sought->probes.count; i++) {
        if (places[i] == NO_ROW)
            continue;
        struct distance distance = distance_to(searching, sought, i, places[i]);
        places[i] = distance_exceeds(&distance, &searching->tolerance) ? NO_ROW : places[i];
    }
}

// `start` is the position at which their segment begins.
static void match(const struct searching *searching, struct sought *sought, size_t start,
                  uint32_t *restrict matches, bool *restrict nulls)
{
    const struct query *query = searching->query;
    const uint32_t *positions = searching->series.positions;
    size_t count = sought->probes.count;
    uint32_t places[COLUMN_BLOCK];
    (query->find == FIND_FORWARD ? find_forward : find_backward)(searching, sought, places);
    if (query->find == FIND_NEAREST)
        prefer_nearer(searching, sought, places);
    if (query->tolerance.is_set)
        drop_distant(searching, sought, places);
    rows_mark_missing(query->columns, query->group_count, sought->first, count,
                      sought->parts.nulls);
    for (size_t i = 0; i < count; i++) {
        nulls[i] = (places[i] == NO_ROW) | sought->parts.nulls[i];
        places[i] &= (uint32_t)nulls[i] - 1;
    }
    for (size_t i = 0; i < count; i++) // alone in its loop, so that its cache misses overlap
        places[i] = positions[places[i]];
    for (size_t i = 0; i < count; i++)
        matches[i] = (places[i] - (uint32_t)start) | -(uint32_t)nulls[i];
}

WIDE_VECTORS static void search_rows(void *context, struct grain grain)
{
    const struct searching *searching = context;
    const struct query *query = searching->query;
    const struct answer *answer = searching->answer;
    EACH_SLICE (slice, &answer->segments, grain.begin, grain.end) {
        size_t start = segments_start(&query->segments, slice.segment);
        for (size_t at = slice.begin; at < slice.end; at += COLUMN_BLOCK) {
            struct sought sought;
            uint32_t *values = (uint32_t *)answer->values + at;
            read_sought(searching, slice.segment, start + query->among + at - slice.start,
                        min_size(COLUMN_BLOCK, slice.end - at), &sought);
            if (answer->nulls)
                match(searching, &sought, start, values, answer->nulls + at);
            else
                count_before(searching, &sought, values);
        }
    }
}

bool search_keys(const struct query *query, struct schedule *schedule, struct account *account,
                 struct answer *answer)
{
    bool matches = find_matches(query->find);
    struct query ungrouped = *query; // so that a group's NaNs are missing too
    ungrouped.group_count = 0;
    ungrouped.keeps_missing = matches;
    const struct column *key = &query->columns[query->group_count];
    struct searching searching = {
        query,
        key,
        {query, schedule, account, query->among, !matches, .wants_positions = matches},
        .tolerance = distance_allowed(key, query->tolerance),
        answer};
    if (!segments_page(&query->segments, query->among, NO_LIMIT, account, &answer->segments))
        return false;
    size_t count = segments_total(&answer->segments);
    return table_prepare(&ungrouped, schedule, account) && series_gather(&searching.series) &&
           lookup_open(&searching.lookup, &searching.series) &&
           answer_allocate(answer, account, SLAB_PRIVATE) &&
           (!matches || (answer->nulls = account_alloc(account, count))) &&
           series_loop(&searching.series, count, TUNE_CPU_GRAIN / 2, search_rows, &searching);
}

void search_describe(const struct query *query, struct answer *answer)
{
    answer->nullable = find_matches(query->find);
}

static bool check_match(const struct query *query, struct error *error)
{
    const struct column *key = &query->columns[query->group_count];
    if (query->column_count - query->group_count > 1)
        return error_option(error, "an as-of match is by one key; name the others in group");
    if (key->order.descending || key->order.nan_first || key->order.nulls_first)
        return error_option(error, "order, nan and nulls are for find=left and find=right");
    if ((query->find == FIND_NEAREST || query->tolerance.is_set) && !column_has_magnitudes(key) &&
        key->layout != LAYOUT_NULL && segments_total(&query->segments))
        return error_invalid(error, "find=nearest and tolerance need a key of numbers or times; it "
                                    "may not be text, boolean or a dictionary");
    return !query->tolerance.is_cut || dtypes[key->dtype].kind == KIND_FLOAT ||
           error_option(error, "tolerance has more than the 19 digits that can be kept exact");
}

bool search_check(const struct query *query, struct error *error)
{
    if (query->among > query->segments.length && query->segments.count)
        return error_option(error, "among is %zu, but there are only %zu keys%s", query->among,
                            query->segments.length,
                            query->segments.count > 1 ? " in the longest row" : "");
    if (find_matches(query->find))
        return check_match(query, error);
    return !(query->refuses_ties || query->tolerance.is_set) ||
           error_option(error, "exact and tolerance are for find=backward, forward and nearest");
}
