// Finds the sorted places of up to TILE keys that lie close together, as a bucket's do. They are
// spread over slots in proportion to their values, and the few that meet in a slot are compared.
// Those of a crowded slot are spread again, over its own places.
//
// All is kept in shared memory, so that a core has the registers for many workgroups, and a short
// tile is less work. ITEMS is odd, which spares the scan any bank conflict. Keys are whole words.
#include "../common/keys.glsl"

// The includer's.
word bits_at(uint position);

const uint CROWDS = TILE / GPU_FEW + 1;
const float EXACT = 16777216.0; // a float holds every integer below this

// A crowd is its size above the place where it starts. A key's state is its slot, or then its crowd,
// below its turn: how many came there before it, as far as that matters. In the end it is its place.
const uint SIZE_SHIFT = 13, TURN_SHIFT = 26, LAST_TURN = 31;

shared uint gaps[TILE]; // floats' bits: each key less the pivot of its crowd
shared uint states[TILE];
shared uint slots[TILE]; // counts, then crowds, then positions crowd by crowd
shared uint pivots[CROWDS];
shared uint reaches[2 * CROWDS]; // floats' bits: the furthest above the pivot, and below it
shared uint last_crowded;        // round

uint tile_length;
float tile_share; // of one position

#define EACH_POSITION(at) [[dont_unroll]] for (uint at = THREAD; at < tile_length; at += THREADS)

// Calls USE with each position and what LOAD gives for it. Loads go a few at a time, as they are quicker in flight
// together but take registers.
const uint AHEAD = 3;
#define EACH_LOADED(type, LOAD, USE)                                                               \
    [[dont_unroll]] for (uint first = THREAD; first < tile_length; first += AHEAD * THREADS) {     \
        type ahead[AHEAD];                                                                         \
        UNROLLED(i, AHEAD) ahead[i] = LOAD(min(first + i * THREADS, tile_length - 1));             \
        UNROLLED(i, AHEAD) if (first + i * THREADS < tile_length)                                  \
            USE(first + i * THREADS, ahead[i]);                                                    \
    }

uint start_of(uint state)
{
    return bitfieldExtract(state, 0, int(SIZE_SHIFT));
}

uint size_of(uint state)
{
    return bitfieldExtract(state, int(SIZE_SHIFT), int(SIZE_SHIFT));
}

uint turn_of(uint state)
{
    return state >> TURN_SHIFT;
}

float gap_between(word key, word pivot)
{
    float gap = float(max(key, pivot) - min(key, pivot));
    return key < pivot ? -gap : gap;
}

// It never falls as the key and then the position rise, however the device rounds. Floats decide no
// more than that: keys that they cannot tell apart stay together.
float distance_of(float gap, uint at, uint pivot)
{
    precise float distance = gap + (abs(gap) < EXACT ? float(int(at - pivot)) * tile_share : 0);
    return distance;
}

// What to add to a distance, and then to multiply it by, for one of `count` slots.
vec2 scale_of(uint number, uint count)
{
    float above = uintBitsToFloat(reaches[2 * number]), below = uintBitsToFloat(reaches[2 * number + 1]);
    precise float factor = float(count) / (above + below + tile_share);
    return vec2(below, factor);
}

uint slot_of(uint at, uint pivot, vec2 scale, uint count)
{
    precise float slot = (distance_of(uintBitsToFloat(gaps[at]), at, pivot) + scale.x) * scale.y;
    return min(uint(slot), count - 1);
}

void clear_slots()
{
    UNROLLED(i, ITEMS) slots[i * THREADS + THREAD] = 0;
}

// NVIDIA's compiler puts a costly test before an addition that it knows to be alike in all lanes.
void enter_slot(uint at, uint slot)
{
    uint one = 1 + LANE * (work.key_size >> 8);
    states[at] = slot | min(atomicAdd(slots[slot], one), LAST_TURN) << TURN_SHIFT;
}

word first_key;
vec2 own_reach;

void note_gap(uint at, word bits)
{
    float gap = gap_between(encode(bits), first_key), distance = distance_of(gap, at, 0);
    gaps[at] = floatBitsToUint(gap);
    own_reach = max(own_reach, vec2(distance, -distance));
}

// The first key is the pivot of all.
void spread_all()
{
    clear_slots();
    if (THREAD == 0)
        reaches[0] = reaches[1] = last_crowded = 0;
    barrier();
    first_key = encode(bits_at(0));
    own_reach = vec2(0);
    EACH_LOADED(word, bits_at, note_gap)
    uvec2 bits = subgroupMax(floatBitsToUint(abs(own_reach)));
    if (LANE < 2)
        atomicMax(reaches[LANE], LANE == 0 ? bits.x : bits.y);
    barrier();
    vec2 scale = scale_of(0, TILE);
    EACH_POSITION(at) enter_slot(at, slot_of(at, 0, scale, TILE));
}

// The first to have come is a crowd's pivot.
void spread_crowded()
{
    EACH_POSITION(at) if (size_of(states[at]) > GPU_FEW && turn_of(states[at]) == 0) {
        uint number = start_of(states[at]) / GPU_FEW;
        pivots[number] = at;
        reaches[2 * number] = reaches[2 * number + 1] = 0;
    }
    barrier();
    clear_slots();
    EACH_POSITION(at) if (size_of(states[at]) > GPU_FEW) {
        uint number = start_of(states[at]) / GPU_FEW, pivot = pivots[number];
        float gap = gap_between(encode(bits_at(at)), encode(bits_at(pivot))), distance = distance_of(gap, at, pivot);
        gaps[at] = floatBitsToUint(gap);
        uint side = 2 * number + uint(distance < 0), bits = floatBitsToUint(abs(distance));
        if (bits > LOAD_RELAXED(reaches[side], gl_ScopeWorkgroup))
            atomicMax(reaches[side], bits);
    }
    barrier();
    EACH_POSITION(at) {
        uint start = start_of(states[at]), size = size_of(states[at]), number = start / GPU_FEW;
        enter_slot(at, start + (size > GPU_FEW ? slot_of(at, pivots[number], scale_of(number, size), size) : 0));
    }
}

// Turns each key's slot into its crowd. False if none is crowded.
bool gather_crowds(uint round)
{
    barrier();
    uint total = 0, most = 0;
    UNROLLED(i, ITEMS) {
        total += slots[THREAD * ITEMS + i];
        most = max(most, slots[THREAD * ITEMS + i]);
    }
    if (most > GPU_FEW)
        STORE_RELAXED(last_crowded, round, gl_ScopeWorkgroup);
    uint start = workgroup_exclusive_add(total);
    UNROLLED(i, ITEMS) {
        uint size = slots[THREAD * ITEMS + i];
        slots[THREAD * ITEMS + i] = size << SIZE_SHIFT | start;
        start += size;
    }
    barrier();
    EACH_POSITION(at) states[at] = slots[start_of(states[at])] | turn_of(states[at]) << TURN_SHIFT;
    return last_crowded == round;
}

bool precedes(uint other, uint at, float own_gap)
{
    float gap = uintBitsToFloat(gaps[other]);
    if (gap == own_gap && abs(gap) >= EXACT) {
        word key = encode(bits_at(other)), own = encode(bits_at(at));
        return key < own || (key == own && other < at);
    }
    return gap < own_gap || (gap == own_gap && other < at);
}

void compare_within_crowds()
{
    barrier();
    EACH_POSITION(at) slots[start_of(states[at]) + turn_of(states[at])] = at;
    barrier();
    EACH_POSITION(at) {
        uint state = states[at], start = start_of(state), place = start;
        float gap = uintBitsToFloat(gaps[at]);
        [[dont_unroll]] for (uint turn = 1; turn < size_of(state); turn++)
            place += uint(precedes(slots[start + (turn == turn_of(state) ? 0 : turn)], at, gap));
        states[at] = place;
    }
}

// Leaves the places in `states`, each for the invocation that holds its position. A barrier must come
// before any other use of shared memory, and before the next call.
void sort_tile(uint length)
{
    tile_length = min(length, TILE);
    tile_share = 0.99 / float(tile_length);
    spread_all();
    for (uint round = 1; gather_crowds(round); round++)
        spread_crowded();
    compare_within_crowds();
}
