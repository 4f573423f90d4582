// Indices and keys, from an offset on.
#include "core/numbers.h"
#include "core/operations/operation.h"
#include "core/table/sieve.h"
#include "core/table/table.h"
#include "core/tuning.h"

struct paging {
    const struct query *query;
    struct rows segments; // of `order`
    const uint32_t *order;
    size_t skipped; // of each segment
    struct rows page;
    bool wants_keys;
    void *values;
};

static void write_page(void *context, struct grain grain)
{
    const struct paging *paging = context;
    const struct query *query = paging->query;
    unsigned size = dtypes[query->columns[0].dtype].size;
    EACH_STRETCH (stretch, &paging->page, grain.begin, grain.end) {
        const uint32_t *order = paging->order + rows_start(&paging->segments, stretch.row) +
                                paging->skipped + (stretch.begin - stretch.start);
        size_t count = stretch.end - stretch.begin;
        if (paging->wants_keys)
            keys_gather((char *)paging->values + stretch.begin * size,
                        query->columns[0].only.values +
                            rows_start(&query->rows, stretch.row) * size,
                        size, order, count);
        else
            memcpy((uint32_t *)paging->values + stretch.begin, order, count * sizeof *order);
    }
}

static bool sort_through_page(struct paging *paging, struct schedule *schedule,
                              struct account *account)
{
    struct query through = *paging->query;
    struct answer sorted = {.dtype = DTYPE_UINT32, .followed = true};
    through.limit = min_size(through.offset + through.limit, NO_LIMIT);
    through.ties = through.group_count ? TIES_MIN : TIES_ORDINAL;
    if (!table_answer(&through, schedule, account,
                      through.group_count ? table_segments : table_indices, &sorted))
        return false;
    paging->segments = sorted.rows;
    paging->order = sorted.values;
    paging->skipped = through.offset;
    return true;
}

// Leaves no order unless the page was found.
static bool sieve_page(struct paging *paging, struct schedule *schedule, struct account *account)
{
    const struct query *query = paging->query;
    size_t size = query->rows.length, length = page_length(size, query->offset, query->limit);
    size_t end = query->offset + length;
    struct sieve sieve;
    bool shallow = !query->offset || end <= TUNE_CPU_LEAF; // a device selects those by itself
    if (!length || length > size / TUNE_SIEVE_RATIO ||
        (shallow && schedule_prefers_device(schedule, query, account, sieve_estimate(query))))
        return true;
    struct window window = {(double)query->offset / (double)size, (double)end / (double)size};
    if (!sieve_sort(&sieve, query, schedule, account, &window, 1, false))
        return false;
    size_t first = sieve_find(&sieve, query->offset);
    if (first != SIZE_MAX && sieve_find(&sieve, end - 1) != SIZE_MAX) {
        paging->segments = (struct rows){1, size, NULL};
        paging->order = sieve.order;
        paging->skipped = first;
    }
    return true;
}

static bool find_page(struct paging paging, struct schedule *schedule, struct account *account,
                      struct answer *answer)
{
    const struct query *query = paging.query;
    if ((!paging.order && !sort_through_page(&paging, schedule, account)) ||
        !rows_page(&paging.segments, query->offset, query->limit, account, &paging.page))
        return false;
    size_t total = rows_total(&paging.page);
    answer->rows = query->group_count ? (struct rows){1, total, NULL} : paging.page;
    if (!answer_allocate(answer, account, SLAB_PRIVATE))
        return false;
    paging.values = answer->values;
    workers_for(schedule->scheduler->workers, total, TUNE_CPU_GRAIN, write_page, &paging);
    return true;
}

bool page_indices(const struct query *query, struct schedule *schedule, struct account *account,
                  struct answer *answer)
{
    struct paging paging = {.query = query};
    return table_prepare(query, schedule, account) && sieve_page(&paging, schedule, account) &&
           (query->offset || paging.order
                ? find_page(paging, schedule, account, answer)
                : table_answer(query, schedule, account, table_indices, answer));
}

bool page_keys(const struct query *query, struct schedule *schedule, struct account *account,
               struct answer *answer)
{
    struct paging paging = {query, .wants_keys = true};
    return sieve_page(&paging, schedule, account) && find_page(paging, schedule, account, answer);
}
