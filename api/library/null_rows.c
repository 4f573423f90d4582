#include "api/library/null_rows.h"

#include "core/base/tuning.h"
#include "core/data/query.h"

_Static_assert(ARGSORTD_NO_ROW == NO_ROW, "a search's values can be taken as they are");

struct mapping {
    const uint32_t *from;
    uint32_t *to;
    uint32_t length;
    atomic_size_t first_stray;
};

static void map_positions(void *context, struct grain grain)
{
    struct mapping *mapping = context;
    uint32_t length = mapping->length;
    for (size_t i = grain.begin; i < grain.end; i++) {
        uint32_t position = mapping->from[i];
        if (position >= length && position != NO_ROW)
            atomic_lower(&mapping->first_stray, i);
        mapping->to[i] = position < length ? position : length;
    }
}

const uint32_t *null_rows_add(struct given_table *table, struct node *nodes,
                              const uint32_t *positions, size_t count)
{
    struct account *account = table->import.arena->account;
    struct mapping mapping = {positions, account_alloc(account, count * sizeof *positions),
                              (uint32_t)table->length, count};
    if (!mapping.to)
        return NULL;
    parallel_for(table->import.threads, count, TUNE_COPY_GRAIN, map_positions, &mapping);
    if (mapping.first_stray < count) {
        error_invalid(account->error, "position %u is outside the table's %zu rows",
                      positions[mapping.first_stray], table->length);
        return NULL;
    }
    for (size_t i = 0; i < table->part_count; i++) {
        if (!node_add_nulls(&nodes[i], 1))
            return NULL;
        if (part_has_fields(&table->parts[i])) // a batch has no null rows, but only null fields
            nodes[i].chunks.items[nodes[i].chunks.count - 1].validity = NULL;
        if (!node_prepare(&nodes[i]))
            return NULL;
        table->parts[i].shares_strings = false; // the new chunk is no loan of the caller's
    }
    table->length++;
    return mapping.to;
}
