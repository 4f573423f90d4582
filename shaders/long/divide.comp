// A split, fourth step: finds where each of a parent's buckets begins, and lists them as its children.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common/keys.glsl"

#include "split.glsl"

shared uint starts[GPU_RADIX], sizes[GPU_RADIX];
shared word splitters[GPU_RADIX];

Bucket parent;

// The splitters, of the first `count`, that are below `key`; or that do not exceed it.
uint count_below(word key, uint count, bool inclusive)
{
    uint low = 0;
    for (uint step = GPU_RADIX; step > 0; step /= 2)
        if (low + step <= count && (inclusive ? splitters[low + step - 1] <= key : splitters[low + step - 1] < key))
            low += step;
    return low;
}

// A key that has a bucket to itself is followed by an empty one for each further time that it was
// chosen. Its bucket is in order already, so it can be shared out among those.
Bucket find_child(uint digit, uint fan_out)
{
    word key = splitters[digit];
    uint first = count_below(key, fan_out, false), count = count_below(key, fan_out, true) - first;
    uint start = starts[digit], size = sizes[digit];
    if (count > 1 && key == (first == 0 ? 0 : splitters[first - 1] + 1)) {
        uint before = share_start(sizes[first], count, digit - first);
        start = starts[first] + before;
        size = share_start(sizes[first], count, digit - first + 1) - before;
    }
    return Bucket(parent.start + start, size, parent.result + start, min(size, parent.kept - min(parent.kept, start)));
}

void find_starts(Division division)
{
    uvec2 tiles = part_of_list(parent, work.tile_size);
    uint total = 0;
    EACH_BIN(digit) {
        starts[digit] = scanned(tiles.x, digit);
        sizes[digit] = scanned(tiles.x + tiles.y, digit) - starts[digit];
        splitters[digit] = division.splitters[digit];
        total += sizes[digit];
    }
    uint start = workgroup_exclusive_add(total);
    EACH_BIN(digit) {
        division.bases[digit] = start - starts[digit];
        starts[digit] = start;
        if (start < parent.kept && parent.kept <= start + sizes[digit])
            division.reach = start + sizes[digit];
        start += sizes[digit];
    }
    barrier();
}

void do_work()
{
    uint source;
    parent = find_parent(source);
    Division division = division_of(group);
    bool done = parent.kept == 0 || division.in_order != 0;
    if (!done)
        find_starts(division);
    uvec2 children = part_of_list(parent, work.child_size);
    uint fan_out = done ? 1 : fan_out_of(parent);
    for (uint number = THREAD; number < children.y; number += THREADS) {
        Bucket child = Bucket(parent.start + parent.size, 0, 0, 0);
        if (number < fan_out)
            child = done ? Bucket(parent.start, parent.size, 0, 0) : find_child(number, fan_out);
        store_bucket(work.children, children.x + number, child);
    }
}
