// Indices and keys, from an offset on.
#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/operations/cluster.h"
#include "core/operations/operation.h"
#include "core/shortcuts/sample_select.h"
#include "core/shortcuts/shortcuts.h"
#include "core/table/prepare.h"

struct paging {
    const struct query *query;
    struct segments segments; // of `order`
    const uint32_t *order;
    size_t skipped; // of each segment
    struct segments page;
    bool wants_keys;
    void *values;
};

static void write_page(void *context, struct grain grain)
{
    const struct paging *paging = context;
    const struct query *query = paging->query;
    unsigned size = dtypes[query->columns[0].dtype].size;
    EACH_SLICE (slice, &paging->page, grain.begin, grain.end) {
        const uint32_t *order = paging->order + segments_start(&paging->segments, slice.segment) +
                                paging->skipped + (slice.begin - slice.start);
        size_t count = slice.end - slice.begin;
        if (paging->wants_keys)
            keys_gather((char *)paging->values + slice.begin * size,
                        query->columns[0].only.values +
                            segments_start(&query->segments, slice.segment) * size,
                        size, order, count);
        else
            memcpy((uint32_t *)paging->values + slice.begin, order, count * sizeof *order);
    }
}

// The query, as far as the end of its page.
static struct query through_page(const struct query *query)
{
    struct query through = *query;
    through.limit = min_size(query->offset + query->limit, NO_LIMIT);
    through.ties = query->group_count ? TIES_MIN : TIES_ORDINAL;
    return through;
}

static void adopt_order(struct paging *paging, const struct answer *sorted)
{
    paging->segments = sorted->segments;
    paging->order = sorted->values;
    paging->skipped = paging->query->offset;
}

static bool sort_through_page(struct paging *paging, struct schedule *schedule,
                              struct account *account)
{
    struct query through = through_page(paging->query);
    struct answer sorted = {.dtype = DTYPE_UINT32, .followed = true};
    if (!table_prepare(&through, schedule, account) ||
        !shortcuts_answer(&through, schedule, account,
                          through.group_count ? table_segments : table_indices, &sorted))
        return false;
    adopt_order(paging, &sorted);
    return true;
}

static bool select_in_groups(struct paging *paging, struct schedule *schedule,
                             struct account *account)
{
    struct query through = through_page(paging->query);
    struct answer sorted = {0};
    if (!table_prepare(&through, schedule, account) ||
        !sample_select_groups(&through, schedule, account, &sorted))
        return false;
    adopt_order(paging, &sorted);
    return true;
}

// Leaves no order unless the page was found.
static bool select_page(struct paging *paging, struct schedule *schedule, struct account *account)
{
    const struct query *query = paging->query;
    size_t size = query->segments.length, length = page_length(size, query->offset, query->limit);
    size_t end = query->offset + length;
    struct selection selection;
    if (!length || length > size / TUNE_SELECTION_RATIO)
        return true;
    if (query->group_count)
        return select_in_groups(paging, schedule, account);
    struct window window = {(double)query->offset / (double)size, (double)end / (double)size};
    if (!sample_select(&selection, query, schedule, account, &window, 1, false))
        return false;
    size_t first = selection_find(&selection, query->offset);
    if (first != SIZE_MAX && selection_find(&selection, end - 1) != SIZE_MAX) {
        paging->segments = (struct segments){1, size, NULL};
        paging->order = selection.order;
        paging->skipped = first;
    }
    return true;
}

static bool find_page(struct paging paging, struct schedule *schedule, struct account *account,
                      struct answer *answer)
{
    const struct query *query = paging.query;
    if ((!paging.order && !sort_through_page(&paging, schedule, account)) ||
        !segments_page(&paging.segments, query->offset, query->limit, account, &paging.page))
        return false;
    size_t total = segments_total(&paging.page);
    answer->segments = query->group_count ? (struct segments){1, total, NULL} : paging.page;
    if (!answer_allocate(answer, account, SLAB_PRIVATE))
        return false;
    paging.values = answer->values;
    parallel_for(schedule->scheduler->threads, total, TUNE_CPU_GRAIN, write_page, &paging);
    return true;
}

static bool cluster_indices(struct paging paging, struct schedule *schedule,
                            struct account *account, struct answer *answer)
{
    if (!sort_through_page(&paging, schedule, account))
        return false;
    answer->values = (void *)paging.order;
    answer->segments = paging.query->segments;
    return cluster_rows(paging.query, paging.segments, schedule, account, answer);
}

bool page_indices(const struct query *query, struct schedule *schedule, struct account *account,
                  struct answer *answer)
{
    struct paging paging = {.query = query};
    if (query_clusters(query))
        return cluster_indices(paging, schedule, account, answer);
    if (!select_page(&paging, schedule, account))
        return false;
    if (paging.order || query->offset)
        return find_page(paging, schedule, account, answer);
    return table_prepare(query, schedule, account) &&
           shortcuts_answer(query, schedule, account, table_indices, answer);
}

bool page_keys(const struct query *query, struct schedule *schedule, struct account *account,
               struct answer *answer)
{
    struct paging paging = {query, .wants_keys = true};
    return select_page(&paging, schedule, account) && find_page(paging, schedule, account, answer);
}

void page_describe_keys(const struct query *query, struct answer *answer)
{
    answer->dtype = query->columns[0].dtype;
}

bool page_check(const struct query *query, struct error *error)
{
    return !query->block_rows || (query->limit == NO_LIMIT && !query->offset) ||
           error_option(error, "cluster arranges every row, so it takes no limit or offset");
}
