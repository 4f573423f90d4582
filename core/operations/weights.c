#include "core/operations/weights.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/operations/interpolate.h"

#include <math.h>

struct summing {
    const struct column *weight;
    const struct segments *segments;
    const uint32_t *order;
    const struct cancel_token *token;
    double *sums;
    atomic_size_t first_bad; // position
    atomic_bool overflows;
};

static void gather_weights(void *context, struct grain grain)
{
    struct summing *summing = context;
    const struct column *weight = summing->weight;
    for (size_t at = grain.begin; at < grain.end && !is_cancelled(summing->token);
         at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        double *weights = summing->sums + at;
        column_read_doubles(weight, summing->order + at, count, weights);
        for (size_t i = 0; i < count; i++)
            if (!(weights[i] >= 0 && weights[i] < INFINITY))
                atomic_lower(&summing->first_bad, summing->order[at + i]);
    }
}

// A grain takes the segments that begin within it.
static void add_weights(void *context, struct grain grain)
{
    struct summing *summing = context;
    const struct segments *segments = summing->segments;
    double *sums = summing->sums;
    for (size_t segment = segments_from(segments, grain.begin),
                last = segments_from(segments, grain.end);
         segment < last; segment++) {
        double sum = 0;
        for (size_t i = segments_start(segments, segment),
                    end = segments_start(segments, segment + 1);
             i < end; i++)
            sums[i] = sum += sums[i];
        if (isinf(sum))
            summing->overflows = true;
    }
}

double *weights_sum(const struct query *query, const struct segments *segments,
                    const uint32_t *order, struct schedule *schedule, struct account *account)
{
    struct thread_pool *threads = schedule->scheduler->threads;
    size_t total = segments_total(segments);
    struct summing summing = {&query->columns[query->column_count - 1],
                              segments,
                              order,
                              schedule->token,
                              account_alloc(account, total * sizeof(double)),
                              .first_bad = SIZE_MAX};
    if (!summing.sums)
        return NULL;
    parallel_for(threads, total, TUNE_CPU_GRAIN, gather_weights, &summing);
    if (!schedule_check_wanted(schedule, account->error))
        return NULL;
    if (summing.first_bad != SIZE_MAX) {
        error_invalid(account->error, "the weight at position %zu is negative, NaN or infinite",
                      summing.first_bad);
        return NULL;
    }
    parallel_for(threads, total, TUNE_CPU_GRAIN, add_weights, &summing);
    if (summing.overflows)
        error_invalid(account->error, "the weights add up to more than float64 can hold");
    return summing.overflows ? NULL : summing.sums;
}

size_t weights_find(const double *sums, size_t count, double fraction)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        double reached = sums[middle] / sums[count - 1];
        if (reached >= fraction && reached > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool weights_check(const struct query *query, struct error *error)
{
    const struct column *weight = &query->columns[query->column_count - 1];
    if (query->method != METHOD_INVERTED_CDF)
        return error_option(error, "weight needs method=inverted_cdf, which is its default");
    bool has_numbers = column_has_magnitudes(weight) && !column_has_times(weight);
    bool has_truths = weight->dtype == DTYPE_BOOL && !weight->dictionary; // or only nulls
    return has_numbers || has_truths || !segments_total(&query->segments) ||
           error_invalid(error, "weights must be numbers, and not text, times or a dictionary");
}
