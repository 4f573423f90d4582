// A pass, last step: each tile is sorted by its digits in shared memory, and written to where the scan
// says. The last pass writes the results.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#include "../common/rank.glsl"

#include "pass.glsl"

// What to add to a place in the sorted tile, by its digit, to get the place in the segment.
shared uint offsets[GPU_RADIX];

shared uint tile_origins[TILE]; // by position
shared uint disorderly_round; // the last that found entries out of order

// An entry is its digit, its position and the byte that is yet to be sorted by.
const uint DIGIT_SHIFT = 24, POSITION_SHIFT = 8;

// Where in the segment this tile's keys with `digit` go: the sum along the scan's tree.
uint scanned_place(uint digit)
{
    uint place = U32_AT(work.counts, uint64_t(group) * GPU_RADIX + digit);
    uint64_t level = work.counts;
    for (uint tiles = work.tile_count, tile = tile_number; tiles > GPU_SCAN_FAN;) {
        level += uint64_t(work.segments * tiles) * GPU_RADIX * 4;
        tiles = divide_up(tiles, GPU_SCAN_FAN);
        tile /= GPU_SCAN_FAN;
        place += U32_AT(level, (group / work.tile_count * tiles + tile) * GPU_RADIX + digit);
    }
    return place;
}

// Otherwise a key's origin is where it lies.
bool has_origins()
{
    return work.origins != 0 || work.wants_keys != 0;
}

void load_entries()
{
    uint64_t address = work.origins + uint64_t(segment.start + segment.before) * 4;
    if (work.origins != 0)
        UNROLLED(i, ITEMS) entries[i] = U32_AT(address, within_tile(i));
    load_digits();
    if (has_origins())
        UNROLLED(i, ITEMS) tile_origins[position(0) + i * LANES] = work.origins != 0 ? entries[i] : uint(keys[i]);
    encode_digits();
    uint first = position(0) << POSITION_SHIFT;
    UNROLLED(i, ITEMS) entries[i] = (uint(keys[i]) << DIGIT_SHIFT | uint(keys[i]) >> 8 & 0xff) + first + (i * LANES << POSITION_SHIFT);
}

// Leaves the entries in the exchange.
void sort_tile()
{
    EACH_BIN(digit) offsets[digit] = scanned_place(digit);
    load_entries();
    rank_entries(DIGIT_SHIFT, true);
    EACH_BIN(digit) offsets[digit] -= exchange[digit];
    if (THREAD == 0)
        disorderly_round = 0;
    barrier();
    UNROLLED(i, ITEMS) exchange[places[i]] = entries[i];
    barrier();
}

bool is_in_order(uint round)
{
    uint falls = 0;
    UNROLLED(i, ITEMS) {
        uint place = i * THREADS + THREAD;
        falls |= uint(exchange[i == 0 ? max(place, 1) - 1 : place - 1] > exchange[place]);
    }
    if (falls != 0)
        STORE_RELAXED(disorderly_round, round, gl_ScopeWorkgroup);
    barrier();
    return disorderly_round != round;
}

void swap_neighbours(uint parity)
{
    [[dont_unroll]] for (uint place = 2 * THREAD + parity; place + 1 < TILE; place += 2 * THREADS) {
        uint first = exchange[place], second = exchange[place + 1];
        exchange[place] = min(first, second);
        exchange[place + 1] = max(first, second);
    }
    barrier();
}

// Lanes that went out of turn leave entries only a few places from their own.
void restore_order()
{
    [[dont_unroll]] for (uint round = 1; !is_in_order(round); round++) {
        swap_neighbours(0);
        swap_neighbours(1);
    }
}

// Writes the origins, and any bytes that are yet to be sorted by. If an earlier batch never ran, the offsets
// are anything at all, so the targets are bounded.
void store_tile()
{
    bool last = work.level + 1 == work.key_size;
    uint size = last && work.wants_keys != 0 ? work.key_size : 4, end = min(last ? work.limit : ~0u, segment.size);
    uint64_t address = last ? work.results + uint64_t(segment.result) * size : work.moved_origins + uint64_t(segment.start) * 4;
    uint64_t digits = work.digits + segment.start;
#define STORE_TILE(AT, type)                                                                       \
    [[dont_unroll]] for (uint first = THREAD; first < tile_length; first += ITEMS / 2 * THREADS) { \
        UNROLLED(i, ITEMS / 2) {                                                                   \
            uint place = first + i * THREADS, entry = exchange[place];                             \
            uint target = offsets[digit_of(entry, DIGIT_SHIFT)] + place;                           \
            uint origin = entry >> POSITION_SHIFT & 0xffff;                                        \
            origin = has_origins() ? tile_origins[origin] : segment.before + origin;               \
            if (place < tile_length && target < end)                                               \
                AT(address, target) = type(origin);                                                \
            if (place < tile_length && target < end && !last)                                      \
                U8_AT(digits, target) = uint8_t(entry);                                            \
        }                                                                                          \
    }
    BY_SIZE(size, STORE_TILE);
}

void copy_tile()
{
    for (uint at = segment.before + THREAD; at < min(segment.before + tile_length, work.limit); at += THREADS) {
        if (work.wants_keys != 0)
            store_bits(work.results, segment.result + at, load_bits(segment.start + at));
        else
            U32_AT(work.results, segment.result + at) = at;
    }
}

void do_work()
{
    open_own_tile();
    if (in_order(segment_number)) {
        if (work.level == 0)
            copy_tile();
        return;
    }
    sort_tile();
    restore_order();
    store_tile();
}
