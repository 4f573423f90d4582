#include "api/json/records.h"

#include "api/codec/codec.h"
#include "api/json/column.h"
#include "api/text/text.h"
#include "core/base/tuning.h"

// Enough to tell that more than one field is not a group's, and to list in an error.
enum { MAX_NAMES = QUERY_MAX_COLUMNS + 2 };

// Walks a record that has been checked, so nothing here fails.
struct members {
    struct scanner scanner;
    bool more;
};

static struct members members_of(const struct document *document, size_t record)
{
    struct members members = {document->scanner, false};
    members.scanner.at = document->scanner.body.bytes + document_array(document, 0)[record].begin;
    members.more = *members.scanner.at == '{' && scanner_enter(&members.scanner, '}');
    return members;
}

static bool next_member(const struct document *document, struct members *members, struct text *name,
                        struct span *value)
{
    struct span span;
    if (!members->more || !scanner_name(&members->scanner, &span))
        return false;
    *name = document_string(document, span);
    return scanner_value(&members->scanner, 0, value) &&
           scanner_next(&members->scanner, '}', &members->more);
}

static size_t gather_names(const struct document *document, struct text names[MAX_NAMES])
{
    size_t count = 0;
    for (size_t record = 0; record < document->segments.length; record++) {
        struct members members = members_of(document, record);
        struct span value;
        while (next_member(document, &members, &names[count], &value)) {
            size_t first = 0;
            while (!text_equal(names[first], names[count]))
                first++;
            if (first == count && ++count == MAX_NAMES)
                return count;
        }
    }
    return count;
}

struct extraction {
    const struct document *document;
    struct text keys[QUERY_MAX_COLUMNS];
    struct span *cells; // a column for each key
    _Atomic uint64_t keys_seen;
    atomic_size_t first_repeat; // record * QUERY_MOST_COLUMNS + key
};

static void extract(void *context, struct grain grain)
{
    struct extraction *extraction = context;
    const struct document *document = extraction->document;
    size_t keys = document->exchange->job.query.column_count, rows = document->segments.length;
    uint64_t seen = 0;
    for (size_t record = grain.begin; record < grain.end; record++) {
        struct members members = members_of(document, record);
        struct span *cells = extraction->cells + record, value;
        struct text name;
        for (size_t key = 0; key < keys; key++)
            cells[key * rows] = (struct span){0};
        while (next_member(document, &members, &name, &value)) {
            for (size_t key = 0; key < keys; key++) {
                if (!text_equal(name, extraction->keys[key]))
                    continue;
                if (cells[key * rows].end)
                    atomic_lower(&extraction->first_repeat, record * QUERY_MAX_COLUMNS + key);
                cells[key * rows] = value;
                seen |= UINT64_C(1) << key;
            }
        }
    }
    extraction->keys_seen |= seen;
}

static bool refuse_repeat(const struct document *document, size_t record, struct text field)
{
    bool by_lines = document->scanner.by_lines;
    return error_invalid(document->scanner.error, "%s %zu has the field %s twice",
                         by_lines ? "line" : "record",
                         by_lines ? document_line(document, record) : record, quote(field).text);
}

// A field that no record has is far likelier misspelt than null throughout, unless it has a dtype.
static bool refuse_absent(const struct document *document, struct text field, bool takes_dtype)
{
    struct text names[MAX_NAMES];
    plan_find_column(&document->exchange->job.error, names, gather_names(document, names), field,
                     &(size_t){0});
    if (takes_dtype)
        error_append(document->scanner.error, ". If it is null in every record, give its dtype");
    return false;
}

bool records_read(const struct document *document)
{
    struct exchange *exchange = document->exchange;
    struct job *job = &exchange->job;
    size_t rows = document->segments.length;
    struct extraction extraction = {document, .first_repeat = SIZE_MAX};
    struct text names[MAX_NAMES] = {text_of("")}; // with no records, any one name will do
    size_t named =
        rows && !options_count(&exchange->options, OPTION_BY) ? gather_names(document, names) : 1;
    if (!codec_plan_table(exchange, names, named, extraction.keys))
        return false;
    extraction.cells =
        account_alloc(&job->account, job->query.column_count * rows * sizeof(struct span));
    if (!extraction.cells)
        return false;

    parallel_for(codec_threads(exchange), rows, TUNE_CPU_GRAIN / 16, extract, &extraction);
    if (extraction.first_repeat != SIZE_MAX)
        return refuse_repeat(document, extraction.first_repeat / QUERY_MAX_COLUMNS,
                             extraction.keys[extraction.first_repeat % QUERY_MAX_COLUMNS]);
    for (size_t key = 0; key < job->query.column_count; key++) {
        if (rows && !(extraction.keys_seen >> key & 1) && job->query.columns[key].dtype == NO_DTYPE)
            return refuse_absent(document, extraction.keys[key], key >= job->query.group_count);
        if (!column_parse(document, extraction.cells + key * rows, &extraction.keys[key],
                          &job->query.columns[key]))
            return false;
    }
    account_free(&job->account, extraction.cells);
    return true;
}
