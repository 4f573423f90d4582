// A bitonic network over segments of SEGMENT entries. It is included once for each type of `entry`, which has
// its own `keep` and `fetch_across`.

void order(inout entry low, inout entry high)
{
    entry lesser = keep(low, high, true);
    high = keep(low, high, false);
    low = lesser;
}

void merge_within(inout entry entries[ITEMS], uint first_distance)
{
    [[unroll]] for (uint distance = first_distance; distance > 0; distance /= 2)
        UNROLLED(i, ITEMS) if ((i & distance) == 0) order(entries[i], entries[i | distance]);
}

// Compares with invocation THREAD ^ mask, and keeps the lesser entries if `low`.
void order_across(inout entry entries[ITEMS], uint mask, bool mirrored, bool low)
{
    entry others[ITEMS];
    UNROLLED(i, ITEMS) others[i] = entries[i];
    fetch_across(others, mask);
    UNROLLED(i, ITEMS) entries[i] = keep(entries[i], others[mirrored ? ITEMS - 1 - i : i], low);
}

void sort_segments(inout entry entries[ITEMS])
{
    [[unroll]] for (uint width = 2; width <= ITEMS; width *= 2) {
        UNROLLED(i, ITEMS) if ((i & width / 2) == 0) order(entries[i], entries[i ^ (width - 1)]);
        merge_within(entries, width / 4);
    }
    [[unroll]] for (uint width = 2; width <= SPAN; width *= 2) {
        order_across(entries, width - 1, true, (THREAD & width / 2) == 0);
        [[unroll]] for (uint distance = width / 4; distance > 0; distance /= 2)
            order_across(entries, distance, false, (THREAD & distance) == 0);
        merge_within(entries, ITEMS / 2);
    }
}
