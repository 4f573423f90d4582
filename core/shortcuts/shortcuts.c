#include "core/shortcuts/shortcuts.h"

#include "core/shortcuts/classes.h"
#include "core/shortcuts/presorted.h"
#include "core/shortcuts/scan.h"

static bool is_worth_coding(const struct column *column, size_t rows, bool on_device)
{
    return column_has_strings(column) &&
           (!on_device || column->string_bytes > rows * TUNE_DEVICE_STRING_BYTES);
}

// Strings with few distinct values become their classes. After a column that has many, few rows
// will still tie, and the later columns are left to be read only for those.
static bool code_strings(struct query *query, struct schedule *schedule, struct account *account)
{
    size_t rows = query->segments.length, end = query->column_count;
    bool on_device = schedule_prefers_device(schedule, query, account, table_estimate(query));
    if (end == 1 && query->has_many_classes)
        return true;
    while (end && !is_worth_coding(&query->columns[end - 1], rows, on_device))
        end--;
    size_t estimate = 0;
    for (size_t i = 0; estimate != TOO_MANY_CLASSES && i < end; i++) {
        struct classes classes = {0};
        if (!(is_worth_coding(&query->columns[i], rows, on_device)
                  ? classes_find(&classes, query, i, 1, schedule, account)
                  : classes_estimate(query, i, 1, schedule, account, &estimate)))
            return false;
        if (classes.codes)
            query->columns[i] = classes_column(&classes);
        else if (is_worth_coding(&query->columns[i], rows, on_device))
            break;
    }
    return true;
}

bool shortcuts_answer(const struct query *query, struct schedule *schedule, struct account *account,
                      table_reader *read, struct answer *answer)
{
    if (!query_takes_shortcuts(query))
        return table_answer(query, schedule, account, read, answer);
    bool answered;
    if (!presorted_answer(query, schedule, account, read, answer, &answered))
        return false;
    struct query coded;
    return answered ||
           (query_copy(&coded, query, account) && code_strings(&coded, schedule, account) &&
            table_answer(&coded, schedule, account, read, answer));
}

struct lookup {
    struct classes classes;
    uint64_t *ranks; // for each class, as the answer's bits
    struct answer *answer;
};

static void look_up_ranks(void *context, struct grain grain)
{
    const struct lookup lookup = *(const struct lookup *)context;
    void *values = lookup.answer->values;
    unsigned size = dtypes[lookup.answer->dtype].size;
    for (size_t row = grain.begin; row < grain.end; row++)
        key_store(values, size, row, lookup.ranks[class_of(&lookup.classes, row)]);
}

static void rank_classes(const struct classes *classes, const struct segments *runs, enum ties ties,
                         uint64_t *ranks)
{
    EACH_SLICE (group, &classes->groups, 0, classes->count) {
        size_t start = segments_start(runs, group.start);
        for (size_t code = group.begin; code < group.end; code++) {
            size_t low = segments_start(runs, code) - start;
            size_t high = segments_start(runs, code + 1) - start - 1;
            ranks[code] = tied_rank(ties, low, high, code - group.start);
        }
    }
}

bool shortcuts_rank(const struct query *query, struct schedule *schedule, struct account *account,
                    struct answer *answer)
{
    struct thread_pool *threads = schedule->scheduler->threads;
    struct classes classes = {0};
    struct class_counts counts;
    if (query->ties != TIES_ORDINAL &&
        !classes_find(&classes, query, 0, query->column_count, schedule, account))
        return false;
    struct query hashed = *query;
    hashed.has_many_classes = query->ties != TIES_ORDINAL;
    if (!classes.codes)
        return shortcuts_answer(&hashed, schedule, account, table_ranks, answer);
    struct lookup lookup = {classes, account_alloc(account, classes.count * sizeof(uint64_t)),
                            answer};
    answer->segments = query->segments;
    if (!lookup.ranks || !classes_count(&classes, false, threads, account, &counts) ||
        !answer_allocate(answer, account, SLAB_PRIVATE))
        return false;
    rank_classes(&classes, &counts.heads.runs, query->ties, lookup.ranks);
    parallel_for(threads, classes.rows, 2UL * TUNE_CPU_GRAIN, look_up_ranks, &lookup);
    return true;
}
