#include "tests/support/reference.h"

#include "tests/support/values.h"

#include <math.h>
#include <stdlib.h>

enum band { NULL_FIRST, NAN_FIRST, VALUE, NAN_LAST, NULL_LAST };

static size_t result_size(const struct job *job)
{
    if (job->operation == &operations[OPERATION_SORT])
        return dtypes[job->query.columns[0].dtype].size;
    if (job->operation == &operations[OPERATION_UNIQUE])
        return 2 * sizeof(uint32_t); // a count and an index
    return job->query.ties == TIES_AVERAGE ? sizeof(double) : sizeof(uint32_t);
}

struct reference {
    const struct job *job;
    struct value *values; // for each column in turn
    size_t size;
    size_t first; // the column that is compared first, before all of them in turn
};

static enum band band_of(struct order order, const struct value *value)
{
    if (value->kind >= VALUE_NULL)
        return order.nulls_first ? NULL_FIRST : NULL_LAST;
    return !isnan(value->number) ? VALUE : order.nan_first ? NAN_FIRST : NAN_LAST;
}

static int compare_cells(const struct reference *reference, size_t column, size_t a, size_t b)
{
    struct order order = reference->job->query.columns[column].order;
    const struct value *values = reference->values + column * reference->size;
    enum band band = band_of(order, &values[a]);
    int sign = (int)band - (int)band_of(order, &values[b]);
    return sign || band != VALUE
               ? sign
               : value_compare(&values[a], &values[b]) * (order.descending ? -1 : 1);
}

static int compare_rows(const struct reference *reference, size_t columns, size_t a, size_t b)
{
    int sign = 0;
    for (size_t column = 0; !sign && column < columns; column++)
        sign = compare_cells(reference, column, a, b);
    return sign;
}

static int compare_positions(const void *first, const void *second, void *context)
{
    const struct reference *reference = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    int sign = reference->first ? compare_cells(reference, reference->first, a, b) : 0;
    sign = sign ? sign : compare_rows(reference, reference->job->query.column_count, a, b);
    return sign ? sign : (a > b) - (a < b);
}

static void cluster(struct reference reference, size_t key, uint32_t *order, size_t count)
{
    const struct query *query = &reference.job->query;
    size_t left = query->column_count - key, block = query->block_rows, slabs = 1;
    size_t blocks = (count + block - 1) / block;
    reference.first = left ? key : 0;
    qsort_r(order, count, sizeof *order, compare_positions, &reference);
    while (left && pow((double)slabs, (double)left) < (double)blocks)
        slabs++;
    for (size_t slab = 0; left && slab < slabs; slab++) {
        size_t begin = slab * blocks / slabs * block, end = (slab + 1) * blocks / slabs * block;
        cluster(reference, key + 1, order + begin, (end < count ? end : count) - begin);
    }
}

// The end of the run from `begin` that ties in the first `columns`.
static size_t end_of_tie(const struct reference *reference, size_t columns, const uint32_t *order,
                         size_t begin, size_t end)
{
    size_t at = begin;
    while (at < end && !compare_rows(reference, columns, order[begin], order[at]))
        at++;
    return at;
}

static void write_ranks(const struct reference *reference, const uint32_t *order, size_t count,
                        char *results)
{
    const struct job *job = reference->job;
    for (size_t low = 0, dense = 0, end; low < count; low = end, dense++) {
        end = end_of_tie(reference, job->query.column_count, order, low, count);
        for (size_t i = low; i < end; i++) {
            const size_t ranks[] = {
                [TIES_ORDINAL] = i, [TIES_MIN] = low, [TIES_MAX] = end - 1, [TIES_DENSE] = dense};
            if (job->query.ties == TIES_AVERAGE)
                ((double *)results)[order[i]] = (double)(low + end - 1) / 2;
            else
                ((uint32_t *)results)[order[i]] = (uint32_t)ranks[job->query.ties];
        }
    }
}

// Returns the number of results.
static size_t write_search(const struct reference *reference, const uint32_t *order, size_t start,
                           size_t stop, uint32_t *results)
{
    const struct query *query = &reference->job->query;
    size_t first_sought = start + query->among;
    for (size_t low = start, before = 0, end; low < stop; low = end) {
        size_t ties = 0;
        if (low > start && compare_rows(reference, query->group_count, order[low - 1], order[low]))
            before = 0;
        end = end_of_tie(reference, query->column_count, order, low, stop);
        for (size_t i = low; i < end; i++) { // which has the searched rows first
            ties += order[i] < first_sought;
            if (order[i] >= first_sought)
                results[order[i] - first_sought] =
                    (uint32_t)(before + (query->find == FIND_RIGHT ? ties : 0));
        }
        before += ties;
    }
    return page_length(stop - start, query->among, NO_LIMIT);
}

// Likewise.
static size_t write_distinct(const struct reference *reference, const uint32_t *order, size_t count,
                             size_t start, uint32_t *results)
{
    const struct query *query = &reference->job->query;
    size_t written = 0;
    for (size_t low = 0, number = 0, end; low < count; low = end, number++) {
        end = end_of_tie(reference, query->column_count, order, low, count);
        if (number < query->offset || written == query->limit)
            continue;
        results[2 * written] = (uint32_t)(end - low);
        results[2 * written++ + 1] = order[query->keeps_last ? end - 1 : low] - (uint32_t)start;
    }
    return written;
}

// Likewise.
static size_t write_results(struct reference *reference, uint32_t *order, char *results)
{
    const struct job *job = reference->job;
    size_t written = 0, size = result_size(job);
    for (size_t row = 0; row < job->query.segments.count; row++) {
        size_t start = segments_start(&job->query.segments, row),
               stop = segments_start(&job->query.segments, row + 1);
        qsort_r(order + start, stop - start, sizeof *order, compare_positions, reference);
        if (job->operation == &operations[OPERATION_SEARCH]) {
            written += write_search(reference, order, start, stop, (uint32_t *)results + written);
            continue;
        }
        for (size_t begin = start, end; begin < stop; begin = end) {
            end = end_of_tie(reference, job->query.group_count, order, begin, stop);
            if (job->operation == &operations[OPERATION_RANK]) {
                write_ranks(reference, order + begin, end - begin, results);
                written = end;
                continue;
            }
            if (job->operation == &operations[OPERATION_UNIQUE]) {
                written += write_distinct(reference, order + begin, end - begin, start,
                                          (uint32_t *)(results + written * size));
                continue;
            }
            if (job->query.block_rows)
                cluster(*reference, job->query.group_count, order + begin, end - begin);
            for (size_t i = begin + job->query.offset;
                 i < end && i - begin - job->query.offset < job->query.limit; i++) {
                uint32_t index = order[i] - (uint32_t)start;
                const char *keys = job->query.columns[0].only.values;
                memcpy(results + written++ * size,
                       job->operation == &operations[OPERATION_SORT] ? keys + order[i] * size
                                                                     : (const char *)&index,
                       size);
            }
        }
    }
    return written;
}

struct expectation reference_expect(const struct job *job)
{
    const struct query *query = &job->query;
    size_t total = segments_total(&query->segments), size = result_size(job);
    struct reference reference = {
        job, calloc(total * query->column_count + 1, sizeof(struct value)), total, 0};
    uint32_t *order = calloc(total + 1, sizeof *order);
    struct expectation expectation = {calloc(total + 1, size), 0, size, false};
    for (size_t i = 0; i < total; i++) {
        order[i] = (uint32_t)i;
        for (size_t c = 0; c < query->column_count; c++) {
            reference.values[c * total + i] = value_at(&query->columns[c], i);
            expectation.has_faults |= reference.values[c * total + i].kind == VALUE_FAULT;
        }
    }
    expectation.count = write_results(&reference, order, expectation.results);
    free(reference.values);
    free(order);
    return expectation;
}

static bool is_right(const char *expected, size_t size, const struct answer *answer, size_t at)
{
    size_t own = dtypes[answer->dtype].size, index = answer->indexing ? sizeof(uint32_t) : 0;
    return own + index == size && memcmp((char *)answer->values + at * own, expected, own) == 0 &&
           (!index || memcmp(&answer->indices[at], expected + own, index) == 0);
}

size_t reference_check(struct expectation expectation, const struct answer *answer)
{
    size_t count = segments_total(&answer->segments), size = expectation.size, at = 0;
    while (at < count && at < expectation.count &&
           is_right(expectation.results + at * size, size, answer, at))
        at++;
    free(expectation.results);
    return at == count && at == expectation.count ? SIZE_MAX : at;
}
