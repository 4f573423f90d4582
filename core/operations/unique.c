// Distinct keys, which are the ties of the sorted table; or if they are few, its classes.
#include "core/base/tuning.h"
#include "core/operations/operation.h"
#include "core/shortcuts/classes.h"
#include "core/shortcuts/shortcuts.h"
#include "core/table/prepare.h"

struct counting {
    struct answer answer; // first, for the reader
    const struct query *query;
    struct classes classes;
    struct heads ties;
    struct segments segments;
    struct segments distinct; // the ties of each segment
    struct segments page;
};

static void write_counts(void *context, struct grain grain)
{
    const struct counting *counting = context;
    const struct query *query = counting->query;
    uint32_t *counts = counting->answer.values;
    EACH_SLICE (slice, &counting->page, grain.begin, grain.end) {
        size_t base = query->group_count ? 0 : segments_start(&counting->segments, slice.segment);
        size_t first = segments_start(&counting->distinct, slice.segment) + query->offset;
        for (size_t i = slice.begin, tie = first + i - slice.start; i < slice.end; i++, tie++) {
            counting->answer.indices[i] = counting->ties.positions[tie] - (uint32_t)base;
            counts[i] = (uint32_t)segments_length(&counting->ties.runs, tie);
        }
    }
}

static void find_first_ties(void *context, struct grain grain)
{
    const struct counting *counting = context;
    uint32_t *firsts = (uint32_t *)counting->distinct.offsets;
    for (size_t segment = grain.begin; segment < grain.end; segment++)
        firsts[segment] = (uint32_t)segments_from(&counting->ties.runs,
                                                  segments_start(&counting->segments, segment));
}

// It is the dense ranks.
static bool read_inverse(struct sorted_table *sorted, struct answer *answer)
{
    struct answer ranks = {.dtype = DTYPE_UINT32, .followed = answer->followed};
    bool read = table_ranks(sorted, &ranks);
    answer->inverse = ranks.values;
    return read;
}

static void copy_classes(void *context, struct grain grain)
{
    const struct counting *counting = context;
    const struct classes classes = counting->classes;
    uint32_t *inverse = counting->answer.inverse;
    for (size_t row = grain.begin; row < grain.end; row++)
        inverse[row] = (uint32_t)class_of(&classes, row);
}

static bool read_heads(struct sorted_table *sorted, struct answer *answer)
{
    struct counting *counting = (struct counting *)answer;
    if (counting->query->keeps_last && !table_move_to_host(sorted, 0)) // a device lists the first
        return false;
    struct sorter *sorter = sorted->sorter;
    struct heads groups = {counting->query->segments, NULL};
    bool read = sorter->methods->heads(sorter, false, &counting->ties) &&
                (!counting->query->group_count || sorter->methods->heads(sorter, true, &groups));
    counting->segments = groups.runs;
    return read && (!answer->has_inverse || read_inverse(sorted, answer));
}

static bool sort_ties(struct counting *counting, const struct query *whole,
                      struct schedule *schedule, struct account *account)
{
    if (!shortcuts_answer(whole, schedule, account, read_heads, &counting->answer))
        return false;
    size_t segments = counting->segments.count;
    if (!(counting->distinct.offsets = account_alloc(account, (segments + 1) * sizeof(uint32_t))))
        return false;
    parallel_for(schedule->scheduler->threads, segments + 1, TUNE_CPU_GRAIN, find_first_ties,
                 counting);
    counting->distinct = segments_from_offsets(counting->distinct.offsets, segments);
    return true;
}

static bool find_ties(struct counting *counting, struct schedule *schedule, struct account *account)
{
    struct thread_pool *threads = schedule->scheduler->threads;
    struct query whole = *counting->query;
    struct classes *classes = &counting->classes;
    struct class_counts counts;
    whole.limit = NO_LIMIT;
    whole.ties = TIES_DENSE;
    if (!classes_find(classes, &whole, 0, whole.column_count, schedule, account))
        return false;
    whole.has_many_classes = !classes->codes;
    if (!classes->codes)
        return sort_ties(counting, &whole, schedule, account);
    if (!classes_count(classes, whole.keeps_last, threads, account, &counts))
        return false;
    counting->ties = counts.heads;
    counting->distinct = classes->groups;
    if (!whole.wants_inverse)
        return true;
    if (!(counting->answer.inverse = account_alloc(account, classes->rows * sizeof(uint32_t))))
        return false;
    parallel_for(threads, classes->rows, 4UL * TUNE_CPU_GRAIN, copy_classes, counting);
    return true;
}

bool unique_keys(const struct query *asked, struct schedule *schedule, struct account *account,
                 struct answer *answer)
{
    // Unless they are paged, groups are only more keys, and so the inverse counts across them.
    struct query own = *asked, *query = &own;
    if (own.limit == NO_LIMIT && !own.offset)
        own.group_count = 0;
    struct counting counting = {*answer, query, .segments = query->segments};
    if (!table_prepare(query, schedule, account) || !find_ties(&counting, schedule, account) ||
        !segments_page(&counting.distinct, query->offset, query->limit, account, &counting.page))
        return false;
    answer->inverse = counting.answer.inverse;
    if (answer->has_inverse)
        answer->key_segments = query->segments;
    size_t total = segments_total(&counting.page);
    answer->segments = query->group_count ? (struct segments){1, total, NULL} : counting.page;
    if (!answer_allocate(answer, account, SLAB_PRIVATE) ||
        !(answer->indices = account_alloc(account, total * sizeof *answer->indices)))
        return false;
    counting.answer = *answer;
    parallel_for(schedule->scheduler->threads, total, TUNE_CPU_GRAIN, write_counts, &counting);
    return true;
}

void unique_describe(const struct query *query, struct answer *answer)
{
    answer->indexing = INDEXES_EACH_RESULT;
    answer->has_inverse = query->wants_inverse;
}

bool unique_check(const struct query *query, struct error *error)
{
    return !query->wants_inverse || (query->limit == NO_LIMIT && !query->offset) ||
           error_option(error, "inverse needs every distinct key, so it takes no limit or offset");
}
