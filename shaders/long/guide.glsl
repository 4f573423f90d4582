// A guide leads each record to its digit, which names its bucket. A digit never falls as records rise.
//
// It is a table if the sample is smooth enough. A record's coordinate then falls in one of equal cells,
// and each cell shares its keys evenly over a range of digits. That takes one look-up. Otherwise it is a
// search tree of splitters, which suits any keys: it compares origins too, and so shares out a key that
// would fill many buckets.
//
// GUIDE is the shared array that holds it.

// A cell is the start of its range above the length, in digits with this many bits of fraction.
const uint FRACTION_BITS = 7;
const uint MAX_CELL_BITS = 11, MAX_DEPTH = 9;

uint digits[ITEMS];

// A level's nodes lie together, which spares the first levels any bank conflict. A node's place in its level is
// the path to it, with the first turn in the lowest bit, so that a step is one addition.
const uint ORIGINS_AT = KEY_WORDS == 1 ? 1 : 2 * GPU_DIGITS, ORIGIN_STEP = KEY_WORDS == 1 ? 2 : 1;

uint place_in_tree(uint node, uint number)
{
    return number < KEY_WORDS ? 2 * node + number : ORIGINS_AT + ORIGIN_STEP * node;
}

uint guide_words(uint cell_bits)
{
    return cell_bits != 0 ? 1u << cell_bits : (KEY_WORDS + 1) * GPU_DIGITS;
}

// Leaves them in `digits`. Records beyond the scale go to its ends.
void find_coordinates(Scale scale)
{
    word low = word(scale.low), high = word(scale.high);
    UNROLLED(i, ITEMS) {
        uint steps = steps_to(scale, min(max(keys[i], low), high));
        if (KEY_WORDS == 2)
            steps -= min(max(steps, scale.gap_start) - scale.gap_start, scale.gap_size);
        digits[i] = steps * scale.stride;
    }
    if (scale.origin_stride == 0)
        return;
    UNROLLED(i, ITEMS) {
        uint origin = keys[i] < low ? 0 : keys[i] > high ? ~0u : origins[i];
        digits[i] += coordinate_of_origin(scale, min(max(origin, scale.low_origin), scale.high_origin));
    }
}

uint interpolate(uint coordinate, uint cell_bits)
{
    uint cell = GUIDE[coordinate >> (32 - cell_bits)], within = (coordinate << cell_bits) >> 16;
    return (cell + within * (cell & 0xffff)) >> (16 + FRACTION_BITS);
}

void descend(uint item, uint level)
{
    uint node = level + digits[item];
    word splitter = join_words(GUIDE[place_in_tree(node, 0)], GUIDE[place_in_tree(node, KEY_WORDS - 1)]);
    if (precedes(splitter, GUIDE[place_in_tree(node, KEY_WORDS)], keys[item], origins[item]))
        digits[item] = node;
}

// All the items at once would take registers that the scatter cannot spare.
const uint TOGETHER = ITEMS <= 8 ? ITEMS : (ITEMS + 2) / 3;

void descend_together(const uint first, uint depth)
{
    [[dont_unroll]] for (uint level = 1; first < ITEMS && level < 1u << depth; level *= 2)
        UNROLLED(i, TOGETHER) if (first + i < ITEMS) descend(first + i, level);
}

// A record goes to the first bucket whose splitter does not precede it.
void search_tree(uint depth)
{
    UNROLLED(i, ITEMS) digits[i] = 0;
    descend_together(0, depth), descend_together(TOGETHER, depth), descend_together(2 * TOGETHER, depth);
    UNROLLED(i, ITEMS) digits[i] = bitfieldReverse(digits[i]) >> 1 >> (31 - depth);
}
