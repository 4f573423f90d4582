#include "core/take/gather.h"

// A null has no items, unless all lists have the same number. `kept` go into the result.
static bool read_list(const struct gather *gather, size_t index, size_t end, struct extent *items,
                      size_t *kept)
{
    struct type type = gather->node->chunks.type;
    struct cell cell = node_cell(gather->node, gather->positions[index]);
    if (type.layout == LAYOUT_LIST && index + TUNE_TAKE_AHEAD < end) {
        struct cell later = node_cell(gather->node, gather->positions[index + TUNE_TAKE_AHEAD]);
        __builtin_prefetch(later.chunk->values + later.at * type.width);
    }
    *items = (struct extent){0, *kept = 0};
    if (type.layout == LAYOUT_LIST && !cell_is_valid(cell))
        return true;
    if (!cell_items(cell, type.layout, type.width, items))
        return false;
    *kept =
        gather->item_order ? segments_length(&gather->item_order->segments, index) : items->length;
    return true;
}

void gather_measure_lists(void *context, struct grain grain)
{
    struct gather *gather = context;
    size_t total = 0, kept;
    for (size_t i = grain.begin; i < grain.end; i++) {
        struct extent items;
        if (!read_list(gather, i, grain.end, &items, &kept))
            gather_note_fault(gather, i, FAULT_DATA);
        total += kept;
    }
    gather->starts[grain.index + 1] = total;
}

static bool choose_items(const struct gather *gather, size_t index, struct grain grain, size_t *at)
{
    const struct answer *order = gather->item_order;
    struct extent items;
    size_t kept;
    if (!read_list(gather, index, grain.end, &items, &kept) ||
        kept > gather->starts[grain.index + 1] - *at)
        return false;
    if (gather->item_places) {
        gather->items[index] = (uint32_t)items.start;
        gather->item_places[index + 1] = (uint32_t)(*at += kept);
        return true;
    }
    size_t first = order ? segments_start(&order->segments, index) : 0;
    for (size_t k = 0; k < kept; k++) {
        size_t item = order ? ((const uint32_t *)order->values)[first + k] : k;
        if (item >= items.length)
            return false;
        gather->items[(*at)++] = (uint32_t)(items.start + item);
    }
    return true;
}

void gather_items(void *context, struct grain grain)
{
    struct gather *gather = context;
    char *offsets = gather->buffers[BUFFER_VALUES];
    size_t at = gather->starts[grain.index], i = grain.begin;
    for (; i < grain.end && choose_items(gather, i, grain, &at); i++)
        if (offsets)
            key_store(offsets, (unsigned)gather->node->chunks.type.width, i + 1, at);
    if (i < grain.end || at != gather->starts[grain.index + 1])
        gather_note_change(gather);
}
