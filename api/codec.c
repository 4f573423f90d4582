#include "api/codec.h"

#include "api/text.h"
#include "core/numbers.h"

#include <stdio.h>

size_t codec_guess_by_size(const struct exchange *exchange, size_t size)
{
    size_t keys = size / sizeof(uint32_t);
    return size +
           keys * (exchange->operation->primitive ? 3 * sizeof(uint32_t) : JOB_TYPICAL_BYTES_A_KEY);
}

static bool check_count(struct exchange *exchange, size_t count, const char *things)
{
    size_t most = exchange->service->max_keys;
    return count <= most ||
           error_set(&exchange->job.error, ERROR_TOO_LARGE,
                     "the job has more than the %zu %s that --max-keys allows", most, things);
}

bool codec_check_keys(struct exchange *exchange, size_t keys)
{
    return check_count(exchange, keys, "keys");
}

bool codec_check_rows(struct exchange *exchange, size_t rows)
{
    return check_count(exchange, rows, "rows");
}

static bool forbid(struct exchange *exchange, enum option option, const char *reason)
{
    return !options_count(&exchange->options, option) ||
           error_option(&exchange->job.error, "%s %s", option_name(option), reason);
}

static bool check_options(struct exchange *exchange)
{
    static const char raw_only[] = "is only for raw bodies (application/octet-stream)";
    return (exchange->codec->raw || (forbid(exchange, OPTION_COLS, raw_only) &&
                                     forbid(exchange, OPTION_RAGGED, raw_only))) &&
           options_check(&exchange->options, exchange->operation, &exchange->job.error);
}

static bool plan_quantiles(struct exchange *exchange)
{
    const struct options *options = &exchange->options;
    struct query *query = &exchange->job.query;
    size_t count = options_count(options, OPTION_Q);
    double *quantiles =
        count ? account_alloc(&exchange->job.account, count * sizeof *quantiles) : NULL;
    query->quantiles = quantiles;
    query->quantile_count = 0;
    query->method = options_number(options, OPTION_METHOD, 0, METHOD_LINEAR);
    query->picks_keys = options_number(options, OPTION_RESULT, 0, false);
    if (query->picks_keys && !method_picks(query->method))
        return error_option(&exchange->job.error,
                            "result=key needs a method that picks a key: lower, higher or nearest");
    for (size_t i = 0; quantiles && i < options->count; i++)
        if (options->settings[i].option == OPTION_Q)
            quantiles[query->quantile_count++] = options->settings[i].fraction;
    return query->quantile_count == count;
}

static bool plan(struct exchange *exchange)
{
    const struct options *options = &exchange->options;
    struct query *query = &exchange->job.query;
    if (!check_options(exchange) || !plan_quantiles(exchange))
        return false;
    query->ties = options_number(options, OPTION_TIES, 0, TIES_ORDINAL);
    query->limit = options_number(options, OPTION_LIMIT, 0, NO_LIMIT);
    query->offset = options_number(options, OPTION_OFFSET, 0, 0);
    query->keeps_missing = options_number(options, OPTION_MISSING, 0, false);
    exchange->job.schedule.engine =
        options_number(options, OPTION_ENGINE, 0, exchange->service->engine);
    query->group_count = options_count(options, OPTION_GROUP);
    query->column_count = query->group_count + max_size(options_count(options, OPTION_BY), 1);
    query->columns = exchange->columns;
    for (size_t i = 0; i < query->group_count; i++)
        query->columns[i] = (struct column){.dtype = NO_DTYPE};
    for (size_t key = 0; query->group_count + key < query->column_count; key++)
        query->columns[query->group_count + key] = (struct column){
            .dtype = options_number(options, OPTION_DTYPE, key, NO_DTYPE),
            .order = {.descending = options_number(options, OPTION_ORDER, key, false),
                      .nan_first = options_number(options, OPTION_NAN, key, false),
                      .nulls_first = options_number(options, OPTION_NULLS, key, false)},
        };
    return true;
}

bool codec_plan_array(struct exchange *exchange)
{
    static const char tables_only[] = "is only for tables: JSON columns or records, or Arrow";
    return forbid(exchange, OPTION_BY, tables_only) &&
           forbid(exchange, OPTION_GROUP, tables_only) && plan(exchange);
}

struct listing {
    char text[320];
};

static struct listing list_columns(const struct text *names, size_t count)
{
    struct listing listing = {"none"};
    size_t used = 0, i = 0;
    for (; i < count && used + sizeof(struct quoted) + sizeof ", , ..." < sizeof listing.text; i++)
        used += (size_t)snprintf(listing.text + used, sizeof listing.text - used, "%s%s",
                                 i ? ", " : "", quote(names[i]).text);
    if (i < count)
        snprintf(listing.text + used, sizeof listing.text - used, ", ...");
    return listing;
}

static size_t count_name(const struct text *names, size_t count, struct text name, size_t *index)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (text_equal(names[i], name)) {
            *index = i;
            found++;
        }
    }
    return found;
}

bool codec_plan_table(struct exchange *exchange, const struct text *names, size_t count,
                      struct text keys[QUERY_MOST_COLUMNS])
{
    const struct options *options = &exchange->options;
    if (!plan(exchange))
        return false;
    size_t groups = exchange->job.query.group_count, named = options_count(options, OPTION_BY);
    for (size_t i = 0; i < groups; i++)
        keys[i] = options_get(options, OPTION_GROUP, i)->name;
    for (size_t i = 0; i < named; i++)
        keys[groups + i] = options_get(options, OPTION_BY, i)->name;
    if (named)
        return true;

    size_t candidates = 0, group;
    for (size_t i = 0; i < count; i++) {
        if (!count_name(keys, groups, names[i], &group)) {
            keys[groups] = names[i];
            candidates++;
        }
    }
    return candidates == 1 ||
           error_option(&exchange->job.error, "by must name the key; the columns are %s",
                        list_columns(names, count).text);
}

bool codec_find_column(struct exchange *exchange, const struct text *names, size_t count,
                       struct text name, size_t *index)
{
    size_t found = count_name(names, count, name, index);
    if (found > 1)
        return error_invalid(&exchange->job.error, "%zu columns are named %s", found,
                             quote(name).text);
    return found || error_set(&exchange->job.error, ERROR_COLUMN,
                              "there is no column %s; the columns are %s", quote(name).text,
                              list_columns(names, count).text);
}

bool codec_match_dtype(struct exchange *exchange, struct column *column, enum dtype actual)
{
    if (column->dtype != NO_DTYPE && column->dtype != actual)
        return error_option(&exchange->job.error, "dtype is %s, but the keys are %s",
                            dtypes[column->dtype].name, dtypes[actual].name);
    column->dtype = actual;
    return true;
}

bool codec_make_private(struct exchange *exchange, struct text *text)
{
    struct account *account = &exchange->job.account;
    if (!account_find_exposed(account, text->bytes))
        return true;
    char *copy = account_alloc(account, text->length);
    if (copy)
        text->bytes = memcpy(copy, text->bytes, text->length);
    return copy != NULL;
}

bool codec_check_flat(struct exchange *exchange)
{
    struct job *job = &exchange->job;
    job_name_answer(job);
    return !job->answer.indexing || job->query.rows.count == 1 ||
           error_invalid(&job->error,
                         "/v1/%s takes only one row as raw or .npy; send several as JSON or Arrow",
                         job->operation->name);
}

bool codec_reply_flat(struct exchange *exchange)
{
    const struct answer *answer = &exchange->job.answer;
    size_t count = rows_total(&answer->rows);
    if (answer->nulls && dtype_is_integer(answer->dtype) && memchr(answer->nulls, true, count))
        return error_invalid(&exchange->job.error,
                             "a row has no keys, and with result=key there is no NaN for its "
                             "quantiles; send it as JSON or Arrow");
    if (!answer->indexing) {
        codec_reply(exchange, answer->values, answer_bytes(answer));
        return true;
    }
    uint32_t(*pairs)[2] = account_alloc(&exchange->job.account, count * sizeof *pairs);
    for (size_t i = 0; pairs && i < count; i++) {
        pairs[i][0] = answer->indices[i];
        pairs[i][1] = ((const uint32_t *)answer->values)[i];
    }
    codec_reply(exchange, pairs, pairs ? count * sizeof *pairs : 0);
    return pairs != NULL;
}

void codec_reply(struct exchange *exchange, const void *bytes, size_t size)
{
    exchange->reply_size += size;
    if (size)
        exchange->reply[exchange->reply_parts++] = (struct iovec){(void *)bytes, size};
}
