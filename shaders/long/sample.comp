// A split, first step: makes a parent's guide from a sample. The sample is at random positions,
// so no order of keys can mislead it. The last split's also flags the buckets that are for ties.comp.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#define LEAST_EXCHANGE (GPU_GUIDE_WORDS + GPU_DIGITS)
#include "distribute.glsl"

#include "split.glsl"

#define GUIDE exchange
#include "guide.glsl"

// A coarse table evens out the luck of the sample, and so is tried first. A fine one follows steep keys.
const uint SAMPLES_A_CELL = 192, FINER_BITS = 7;

// With fewer words than this for each bucket, whole words would fill the buckets unevenly.
const uint WORDS_A_BUCKET = 16;

const float HARD_CROWD = 12; // records in a slot

Bucket parent;
uint source, fan_out;

// One record from each of tile_length slices of the parent.
void draw(uint number, out word key, out uint origin)
{
    uint length = parent.size / tile_length, longer = parent.size - length * tile_length;
    uint start = length * number + min(number, longer);
    uint bits = (work.seed + work.level ^ parent.start + start) * 0x9e3779b1;
    bits = (bits ^ bits >> 15) * 0x85ebca6b;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35;
    uint offset, fraction;
    umulExtended(bits, length + uint(number < longer), offset, fraction);
    origin = start + offset;
    load_record(records_at(work.keys, work.origins, source + origin, work.level != 0 && work.wants_keys == 0), 0, key, origin);
}

// Items past the end repeat the last record.
void draw_sample()
{
    tile_length = min(min(parent.size, fan_out * GPU_OVERSAMPLING), TILE);
    UNROLLED(i, ITEMS) draw(min(position(i), tile_length - 1), keys[i], origins[i]);
    if (work.level == 0)
        encode_all();
}

bool sample_rises()
{
    uint falls = 0;
    UNROLLED(i, ITEMS - 1) falls |= uint(keys[i + 1] < keys[i]);
    return workgroup_or(falls) == 0;
}

// Between the doubles of either sign lie the words of two thousand exponents, which would leave the keys
// only a few cells. So the scale skips the gap that the sample has about zero.
void close_gap(inout Scale scale)
{
    word zero = encode(0), below = word(scale.low), above = word(scale.high);
    if (zero <= below || zero >= above || scale.drop == 0)
        return;
    UNROLLED(i, ITEMS) {
        below = keys[i] < zero ? max(below, keys[i]) : below;
        above = keys[i] > zero ? min(above, keys[i]) : above;
    }
    barrier();
    Extremes all = workgroup_widest(Extremes(~above, below, 0, 0, 0));
    scale.gap_start = steps_to(scale, all.high);
    scale.gap_size = steps_to(scale, ~all.low) - scale.gap_start;
    scale.stride = stride_for(steps_to(scale, word(scale.high)) - scale.gap_size);
}

// Gives each cell a range of digits in proportion to its part of the sample.
void fill_table(uint cell_bits)
{
    uint cells = 1u << cell_bits, each = divide_up(cells, THREADS), total = 0;
    uint first = min(THREAD * each, cells), end = min(first + each, cells);
    UNROLLED(i, ITEMS) if (holds(i)) atomicAdd(exchange[digits[i] >> (32 - cell_bits)], 1);
    barrier();
    for (uint cell = first; cell < end; cell++)
        total += exchange[cell];
    uint before = workgroup_exclusive_add(total), whole = (fan_out << FRACTION_BITS) - 1;
    for (uint cell = first; cell < end; cell++) {
        uint start = before * whole / tile_length;
        before += exchange[cell];
        exchange[cell] = start << 16 | before * whole / tile_length - start;
    }
    barrier();
}

// Makes a table, and tells whether it gives no bucket more of the sample than chance would.
bool table_suits(uint cell_bits)
{
    barrier();
    for (uint at = THREAD; at < LEAST_EXCHANGE; at += THREADS)
        exchange[at] = 0;
    barrier();
    fill_table(cell_bits);
    float mean = float(tile_length) / float(fan_out);
    uint most = uint(mean + 4.5 * sqrt(mean)) + 2, overfull = 0;
    UNROLLED(i, ITEMS) if (holds(i))
        overfull |= uint(atomicAdd(exchange[GPU_GUIDE_WORDS + interpolate(digits[i], cell_bits)], 1) >= most);
    return workgroup_or(overfull) == 0;
}

// The cells' bits, or 0 if no table suits.
uint choose_table(Scale scale)
{
    find_coordinates(scale);
    uint coarse = max(findMSB(tile_length / SAMPLES_A_CELL), 1);
    for (uint bits = coarse; bits <= coarse + FINER_BITS; bits += FINER_BITS)
        if (table_suits(min(bits, MAX_CELL_BITS)))
            return min(bits, MAX_CELL_BITS);
    return 0;
}

// Nodes past the last splitter are greater than any record.
void plant_tree(Division division, uint depth)
{
    barrier();
    gave_up = !sort_tile();
    if (gave_up)
        return;
    UNROLLED(i, ITEMS) put_record(states[i], keys[i], origins[i]);
    barrier();
    for (uint node = THREAD + 1; node < 1u << depth; node += THREADS) {
        uint level = findMSB(node), path = bitfieldReverse(node) >> (31 - level);
        uint number = path << (depth - 1 - level);
        UNROLLED(w, RECORD_WORDS) division.guide[place_in_tree(node, w)] =
            number < fan_out ? exchange[number * tile_length / fan_out * RECORD_WORDS + w] : ~0u;
    }
}

// How many records a record shares its key with, roughly. Ties among neighbours are left out,
// as their origins lie too close for ties.comp to spread them.
float estimate_ties()
{
    const uint index_bits = 13, neighbours = 48;
    barrier();
    UNROLLED(i, 2 * ITEMS) exchange[position(i)] = 0;
    barrier();
    uint repeats = 0;
    UNROLLED(i, ITEMS) if (holds(i)) {
        uint hash = (word_of(keys[i], 0) * 0x9e3779b1 ^ word_of(keys[i], KEY_WORDS - 1) >> 1) * 0x85ebca6b;
        uint own = (hash ^ hash >> 15) << index_bits | position(i), other = atomicExchange(exchange[scale_down(hash, 2 * TILE)], own);
        repeats += uint(other != 0 && (other ^ own) >> index_bits == 0 && other - own + neighbours > 2 * neighbours);
    }
    repeats = workgroup_add(repeats);
    return 2 * float(repeats) / float(tile_length - repeats) * float(parent.size) / float(tile_length);
}

// Whether they would crowd the slots of bucket.comp, or leave its coordinates too few bits to tell them apart.
bool ties_are_hard(Scale scale)
{
    float ties = estimate_ties(), words = float(steps_to(scale, word(scale.high))) * exp2(float(scale.drop) - float(scale.zeros)) + 1;
    float crowd = ties * min(words / float(parent.size), 1), bucket_words = words / float(fan_out);
    return crowd > HARD_CROWD || ties * float(work.child_size) * bucket_words > exp2(30.0);
}

// A bucket between two splitters of one key has no other, and so is easy.
void flag_children(bool are_hard, bool has_tree)
{
    uvec2 children = children_of(parent);
    for (uint child = THREAD; child < children.y; child += THREADS) {
        uint first = min(child, fan_out - 1) * tile_length / fan_out, last = min((child + 1) * tile_length / fan_out, tile_length - 1);
        U32_AT(work.flags, children.x + child) = uint(are_hard && !(has_tree && key_at(first) == key_at(last)));
    }
}

void do_work()
{
    parent = find_parent(group, source);
    if (parent.kept == 0)
        return;
    Division division = division_of(group);
    for (uint set = 0; set < CURSOR_SETS; set++)
        EACH_BUCKET(own, digit) CURSOR_AT(group, set, digit) = 0;
    fan_out = min(children_of(parent).y, MAX_BUCKETS);
    draw_sample();
    bool rises = work.level == 0 && sample_rises();
    Scale scale = measure_records(false);
    bool flags = work.flags != 0 && work.wants_keys == 0, are_hard = flags && scale.low != scale.high && ties_are_hard(scale);
    if (scale.high - scale.low >= fan_out * WORDS_A_BUCKET)
        scale.origin_stride = 0;
    if (KEY_WORDS == 2 && work.sign != 0)
        close_gap(scale);
    uint cell_bits = choose_table(scale), depth = findMSB(fan_out - 1) + 1;
    if (THREAD == 0) {
        division.scale = scale;
        division.cell_bits = cell_bits;
        division.depth = depth;
        division.sample_rises = division.in_order = uint(rises);
    }
    if (cell_bits == 0)
        plant_tree(division, depth);
    else
        for (uint cell = THREAD; cell < 1u << cell_bits; cell += THREADS)
            division.guide[cell] = exchange[cell];
    if (flags)
        flag_children(are_hard, cell_bits == 0);
}
