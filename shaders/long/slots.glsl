// Spreads up to TILE records that lie close together, as a bucket's do, over slots in proportion to their
// values. Those that meet in a slot are a crowd, and few are left to compare.
#include "held.glsl"

const uint USUAL_CROWD = 4; // which few exceed

// A crowd is its size above the place where it starts. A record's state is its slot, or then its crowd,
// below its turn: how many came there before it, as far as that matters. In the end it is its place.
// Keys without origins need the whole turn, and no size.
const uint SIZE_SHIFT = 13, TURN_SHIFT = INDEXED ? 26 : SIZE_SHIFT, LAST_TURN = ~0u >> TURN_SHIFT;
uint states[ITEMS];

uint coordinates[ITEMS];

// It holds the slots, which are counts and then crowds. After that it is free for the includers, who
// say what size they need.
shared uint exchange[EXCHANGE_WORDS > LEAST_EXCHANGE ? EXCHANGE_WORDS : LEAST_EXCHANGE];
shared uint unfinished_round; // the last that has left some invocation more to do

uint one;

uint start_of(uint state)
{
    return state & (1u << SIZE_SHIFT) - 1;
}

uint size_of(uint state)
{
    return start_of(state >> SIZE_SHIFT);
}

uint turn_of(uint state)
{
    return state >> TURN_SHIFT;
}

uint place_in_crowd(uint state)
{
    return start_of(state) + turn_of(state);
}

void clear_slots()
{
    UNROLLED(i, ITEMS) exchange[position(i)] = 0;
}

void enter_slots()
{
    UNROLLED(i, ITEMS) states[i] += min(atomicAdd(exchange[states[i]], one), LAST_TURN) << TURN_SHIFT;
}

// The padding fills the last slots, and keeps its positions.
void spread_all()
{
    clear_slots();
    if (THREAD == 0)
        unfinished_round = 0;
    one = opaque_one();
    Scale scale = measure_records(true);
    uint slots = TILE - divide_up(TILE - tile_length, USUAL_CROWD), last = (THREADS - 1 - THREAD) / USUAL_CROWD;
    UNROLLED(i, ITEMS) {
        uint coordinate = coordinate_of_key(scale, keys[i]);
        if (INDEXED)
            coordinate = min(coordinate + coordinate_of_origin(scale, origins[i]), ~TILE);
        states[i] = mix(TILE - 1 - (ITEMS - 1 - i) * (THREADS / USUAL_CROWD) - last, scale_down(coordinate, slots), holds(i));
        coordinates[i] = mix(position(i) - TILE, coordinate, holds(i));
        keys[i] = mix(PADDING, keys[i], holds(i));
    }
    enter_slots();
}

// Turns each record's slot into its crowd. False if none is crowded.
bool gather_crowds(uint round)
{
    barrier();
    uint sizes[ITEMS], total = 0, most = 0;
    UNROLLED(i, ITEMS) {
        total += sizes[i] = exchange[THREAD * ITEMS + i];
        most = max(most, sizes[i]);
    }
    if (INDEXED && most > GPU_FEW)
        STORE_RELAXED(unfinished_round, round, gl_ScopeWorkgroup);
    uint start = workgroup_exclusive_add(total);
    UNROLLED(i, ITEMS) {
        exchange[THREAD * ITEMS + i] = (INDEXED ? sizes[i] << SIZE_SHIFT : 0) + start;
        start += sizes[i];
    }
    barrier();
    UNROLLED(i, ITEMS) states[i] = exchange[start_of(states[i])] | states[i] & LAST_TURN << TURN_SHIFT;
    bool crowded = unfinished_round == round;
    barrier();
    return crowded;
}

// Turns each record's crowd into its place. PRECEDES(place, item) gives 1 if what lies at that place goes
// before the item, as nothing beyond its crowd does, nor the USUAL_CROWD places past the tile. So the usual
// crowd needs no test of its size, and records that are alone look past the tile, with no bank conflict.
#define PLACE_WITHIN_CROWDS(PRECEDES) \
    UNROLLED(i, ITEMS) { \
        uint place = start_of(states[i]), size = size_of(states[i]), start = size > 1 ? place : TILE; \
        UNROLLED(turn, USUAL_CROWD) place += PRECEDES(start + turn, i); \
        for (uint turn = USUAL_CROWD; turn < size; turn += one) \
            place += PRECEDES(start + turn, i); \
        states[i] = place; \
    }
