#include "core/data/segments.h"

struct segments segments_from_offsets(const uint32_t *offsets, size_t count)
{
    uint32_t longest = 0;
    for (size_t segment = 0; segment < count; segment++) {
        uint32_t length = offsets[segment + 1] - offsets[segment];
        longest = length > longest ? length : longest;
    }
    bool equal = longest * count == offsets[count];
    return (struct segments){count, longest, equal ? NULL : offsets};
}

size_t segments_from(const struct segments *segments, size_t position)
{
    size_t low = 0, high = segments->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (segments_start(segments, middle) < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool segments_page(const struct segments *segments, size_t offset, size_t limit,
                   struct account *account, struct segments *page)
{
    *page = *segments;
    page->length = page_length(segments->length, offset, limit);
    if (!segments->offsets || page->length == segments->length)
        return true;

    uint32_t *offsets = account_alloc(account, (segments->count + 1) * sizeof *offsets);
    if (!offsets)
        return false;
    offsets[0] = 0;
    for (size_t segment = 0; segment < segments->count; segment++)
        offsets[segment + 1] =
            offsets[segment] +
            (uint32_t)page_length(segments_length(segments, segment), offset, limit);
    page->offsets = offsets;
    return true;
}
