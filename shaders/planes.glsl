// Between passes, a long row lives in planes of 32-bit words: indices, the keys' high (or only)
// words, and their low words. A plane is dropped once its last byte has been sorted by.

const uint INDEX_PLANE = 0;
const uint HIGH_PLANE = 1;

uint digit_plane()
{
    return KEY_WORDS - run.pass / 4;
}

uint digit_shift()
{
    return run.pass % 4 * 8;
}

uint64_t plane_address(uint64_t planes, uint plane, uint start)
{
    return planes + (uint64_t(run.plane) * plane + start) * 4;
}

void load_plane(uint plane, uint start, out uint words[ITEMS])
{
    uint64_t address = plane_address(run.source, plane, start + tile_first);
    UNROLLED(i, ITEMS) words[i] = holds(i) ? U32_AT(address, i * LANES) : ~0u;
}

// The words that hold this pass's digits. The first pass takes them from the keys themselves.
void load_digits(uint start, out uint words[ITEMS])
{
    if (run.pass == 0) {
        load_tile(start);
        UNROLLED(i, ITEMS) words[i] = uint(keys[i]);
    } else {
        load_plane(digit_plane(), start, words);
    }
}
