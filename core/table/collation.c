// A sort key's length is not known until it is made. So each section of the column gets room by a
// guess, and one that outgrows it is made again, in the room that it proved to need.
#include "core/table/collation.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/text/collator.h"

enum {
    SECTION_NS = 400000,    // about what a grain should take
    MAX_SECTIONS = 1 << 13, // each is a buffer that a device must be sent
};

struct section {
    char *room;
    size_t need; // of room; 0 once its sort keys are made
    enum collator_fault fault;
    bool points_nowhere;
    size_t position; // of either
};

struct making {
    const struct column *column;
    const struct collator *collator;
    const struct schedule *schedule;
    size_t count, step, section_count;
    struct section *sections;
    struct text *data; // a buffer for each section
    struct view *views;
    char *validity;
};

static void guess_need(void *context, struct grain grain)
{
    const struct making *making = context;
    size_t bytes = 0;
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        struct parts parts;
        column_read(making->column, PART_LENGTH, NULL, at, count, &parts);
        for (size_t i = 0; i < count; i++)
            bytes += min_size(parts.strings[i].length, COLLATOR_LONGEST);
    }
    // Most letters take a byte, and accents and case add a few to the string.
    making->sections[grain.index] =
        (struct section){.need = bytes + bytes / 4 + 8 * (grain.end - grain.begin)};
}

// Counts the bytes in `used` even when they no longer fit.
static bool make_key(const struct making *making, size_t index, size_t position, struct text string,
                     size_t *used)
{
    struct section *section = &making->sections[index];
    size_t left = section->need - min_size(*used, section->need), length;
    char *key = section->room + (section->need - left);
    section->position = position;
    if ((section->fault = collator_make_key(making->collator, string, key, left, &length)))
        return false;
    struct view *view = &making->views[position];
    *view = (struct view){(uint32_t)length, 0, (uint32_t)index, (uint32_t)*used};
    if (length <= VIEW_INLINE_BYTES && length < left)
        memcpy((char *)view + sizeof view->length, key, length);
    making->validity[position / 8] = (char)(making->validity[position / 8] | 1 << position % 8);
    *used += length;
    return true;
}

static void make_section(void *context, struct grain grain)
{
    const struct making *making = context;
    struct section *section = &making->sections[grain.index];
    if (!section->need || is_cancelled(making->schedule->token))
        return;
    size_t used = 0, size = grain.end - grain.begin;
    memset(making->views + grain.begin, 0, size * sizeof(struct view));
    memset(making->validity + grain.begin / 8, 0, divide_up(size, 8));
    for (size_t at = grain.begin; at < grain.end; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        struct parts parts;
        column_read(making->column, PART_LENGTH, NULL, at, count, &parts);
        if ((section->points_nowhere = parts.fault != SIZE_MAX)) {
            section->position = parts.fault;
            return;
        }
        for (size_t i = 0; i < count; i++)
            if (!parts.nulls[i] && !make_key(making, grain.index, at + i, parts.strings[i], &used))
                return;
    }
    making->data[grain.index] = (struct text){section->room, used};
    section->need = used < section->need ? 0 : used + 1;
}

static const char *name_of(const struct column *column)
{
    return column->name ? column->name : "the key";
}

static bool check_section(const struct making *making, const struct section *section,
                          struct error *error)
{
    const char *name = name_of(making->column);
    if (section->points_nowhere)
        return error_invalid(error, "column %s at position %zu points outside its data", name,
                             section->position);
    if (section->fault == COLLATOR_NOT_UTF8)
        return error_invalid(error,
                             "%s at position %zu is not valid UTF-8, so its collate must be binary",
                             name, section->position);
    if (section->fault == COLLATOR_TOO_LONG)
        return error_set(error, ERROR_TOO_LARGE,
                         "%s at position %zu is longer than the %d bytes that can be collated",
                         name, section->position, COLLATOR_LONGEST);
    return !section->fault || error_out_of_memory(error);
}

static size_t total_need(const struct making *making)
{
    size_t total = 0;
    for (size_t i = 0; i < making->section_count; i++)
        total += making->sections[i].need;
    return total;
}

static bool make_unfinished(struct making *making, struct account *account)
{
    size_t total = total_need(making);
    if (!total)
        return true;
    char *room = account_alloc(account, total);
    if (!room)
        return false;
    for (size_t i = 0; i < making->section_count; room += making->sections[i++].need) {
        if (making->sections[i].need > UINT32_MAX) // what a view can reach
            return error_set(account->error, ERROR_TOO_LARGE,
                             "the strings of %s are too long to collate", name_of(making->column));
        making->sections[i].room = room;
    }
    parallel_for(making->schedule->scheduler->threads, making->count, making->step, make_section,
                 making);
    for (size_t i = 0; i < making->section_count; i++)
        if (!check_section(making, &making->sections[i], account->error))
            return false;
    return schedule_check_wanted(making->schedule, account->error);
}

static bool make_all(struct making *making, struct account *account)
{
    size_t count = making->count, sections = making->section_count;
    if (!(making->sections = account_alloc(account, sections * sizeof(struct section))) ||
        !(making->data = account_alloc(account, sections * sizeof(struct text))) ||
        !(making->views = account_alloc(account, count * sizeof(struct view))) ||
        !(making->validity = account_alloc(account, divide_up(count, 8))))
        return false;
    parallel_for(making->schedule->scheduler->threads, count, making->step, guess_need, making);
    for (int attempt = 0; attempt < 2; attempt++)
        if (!make_unfinished(making, account))
            return false;
    return !total_need(making) ||
           error_invalid(account->error, "%s changed while it was being read",
                         name_of(making->column));
}

static int64_t estimate(const struct column *column, size_t count)
{
    return (int64_t)(count * TUNE_COLLATE_KEY_NS + column->string_bytes * TUNE_COLLATE_BYTE_NS);
}

static bool replace(struct column *column, size_t count, struct schedule *schedule,
                    struct account *account)
{
    struct collator *collator = collator_hold(column->collation, account->error);
    size_t sections = divide_up((size_t)estimate(column, count), SECTION_NS);
    // No two sections may write one byte of the validity.
    size_t step = round_up(divide_up(count, min_size(sections, MAX_SECTIONS)), 8);
    struct making making = {column, collator, schedule,
                            count,  step,     .section_count = divide_up(count, step)};
    bool made = collator && make_all(&making, account);
    collator_release(collator);
    if (!made)
        return false;

    account_free(account, making.sections);
    struct chunk keys = {(const char *)making.views,
                         column_may_have_nulls(column) ? making.validity : NULL,
                         .data = making.data, .data_count = making.section_count};
    *column = (struct column){DTYPE_STRING,        column->order, LAYOUT_VIEWS,
                              sizeof(struct view), keys,          .name = column->name};
    for (size_t i = 0; i < making.section_count; i++)
        column->string_bytes += making.data[i].length;
    return true;
}

bool collation_apply(const struct query *query, struct schedule *schedule, struct account *account)
{
    size_t count = segments_total(&query->segments);
    for (size_t i = 0; count && i < query->column_count; i++)
        if (query->columns[i].collation.length &&
            !replace(&query->columns[i], count, schedule, account))
            return false;
    return true;
}

int64_t collation_estimate(const struct query *query)
{
    int64_t total = 0;
    for (size_t i = 0; i < query->column_count; i++) {
        const struct dictionary *dictionary = query->columns[i].dictionary;
        const struct column *column = dictionary ? dictionary->entries : &query->columns[i];
        if (column->collation.length)
            total +=
                estimate(column, dictionary ? dictionary->size : segments_total(&query->segments));
    }
    return total;
}
