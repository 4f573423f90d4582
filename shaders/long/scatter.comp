// A split, last step: each tile is grouped by its digits in shared memory, and each digit's run is written
// to its bucket. One shared atomic ranks a record in its run, and one global atomic reserves the run.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#include "span.glsl"

// It holds up to two words of each record, so the origins of long keys go in a second round.
const bool TWO_ROUNDS = KEY_WORDS == 2 && INDEXED;
const uint WIDTH = KEY_WORDS == 2 || INDEXED ? 2 : 1;
shared uint grouped[WIDTH * TILE];

shared uint starts[GPU_DIGITS];  // by digit: where its run starts in the tile
shared uint offsets[GPU_DIGITS]; // by run: what to add to a place in the tile for the place in the parent

// For each 32 places in the tile, a bit for each at which a run starts, and the run of the first. These
// find a place's run for less than it would cost to move the digits too.
const uint BLOCKS = TILE / 32;
shared uvec2 blocks[BLOCKS];

uint64_t cursors;
uint places[ITEMS];

// Of the runs that this invocation looks after. The first has its number above its start.
uint sizes[OWN_BUCKETS], reserved[OWN_BUCKETS], first_run;

void mark_run(uint run, uint start, uint end)
{
    atomicOr(blocks[start / 32].x, 1u << start % 32);
    for (uint block = divide_up(start, 32), one = opaque_one(); block * 32 < end; block += one)
        blocks[block].y = run;
}

// Clustered keys would queue at one counter. For a plain 1, NVIDIA's compiler looks out for that.
void rank_digits()
{
    uint one = opaque_one();
    if (subgroup_count(subgroupBallot(digits[0] == subgroupShuffle(digits[0], 0)).xy) > LANES / 2)
        UNROLLED(i, ITEMS) places[i] = atomicAdd(counts[digits[i]], 1);
    else
        UNROLLED(i, ITEMS) places[i] = atomicAdd(counts[digits[i]], one);
}

// Also clears the counts for the next tile. The padding's runs go beyond any parent.
void place_runs()
{
    UNROLLED(i, (BLOCKS + THREADS - 1) / THREADS) if (i * THREADS + THREAD < BLOCKS)
        blocks[i * THREADS + THREAD].x = 0;
    uint total = 0;
    EACH_BUCKET(own, digit) {
        sizes[own] = counts[digit];
        counts[digit] = 0;
        total += sizes[own] + (min(sizes[own], 1) << 16);
        reserved[own] = 1u << 31;
        if (sizes[own] != 0 && digit < MAX_BUCKETS)
            reserved[own] = atomicAdd(U32_AT(cursors, digit), sizes[own]);
    }
    uint run = first_run = workgroup_exclusive_add(total);
    EACH_BUCKET(own, digit) if (sizes[own] != 0) {
        starts[digit] = run & 0xffff;
        mark_run(run >> 16, run & 0xffff, (run & 0xffff) + sizes[own]);
        run += sizes[own] + (1 << 16);
    }
}

// It waits for the reservations, and so comes as late as it can.
void publish_offsets()
{
    uint run = first_run;
    EACH_BUCKET(own, digit) if (sizes[own] != 0) {
        offsets[run >> 16] = reserved[own] - (run & 0xffff);
        run += sizes[own] + (1 << 16);
    }
}

void find_places(uint first)
{
    find_digits(first);
    rank_digits();
    barrier();
    place_runs();
    barrier();
    UNROLLED(i, ITEMS) places[i] += starts[digits[i]];
}

// The survivors of a selection have origins, which rise with their positions.
void restore_origins(uint first)
{
    uint64_t from = work.origins + uint64_t(source + first + position(0)) * 4;
    if (INDEXED && work.level == 0 && work.origins != 0)
        UNROLLED(i, ITEMS) if (holds(i)) origins[i] = U32_AT(from, i * LANES);
}

// Writes the first `width` words of the grouped records to an array of as many.
void store_runs(uint64_t to, uint width, uint reach)
{
    barrier();
    UNROLLED(i, ITEMS) {
        uint place = i * THREADS + THREAD;
        uvec2 block = blocks[i * (THREADS / 32) + THREAD / 32];
        uint target = offsets[block.y + bitCount(block.x & (2u << THREAD % 32) - 2)] + place;
        uvec2 words = uvec2(grouped[width * place], grouped[width * place + width - 1]);
        if (target < reach && width == 2)
            PAIR_AT(to, target) = words;
        else if (target < reach)
            SINGLE_AT(to, target) = words.x;
    }
}

// The next tile is loaded while this one is stored.
void move_records(uint reach, uint next)
{
    Records to = records_at(work.moved_keys, work.moved_origins, parent.start, INDEXED);
    UNROLLED(i, ITEMS) UNROLLED(w, WIDTH)
        grouped[WIDTH * places[i] + w] = w < KEY_WORDS ? word_of(keys[i], w) : origins[i];
    publish_offsets();
    if (TWO_ROUNDS) {
        store_runs(to.keys, WIDTH, reach);
        barrier();
        UNROLLED(i, ITEMS) grouped[places[i]] = origins[i];
    }
    if (next < span_end)
        load_records(next, INDEXED);
    store_runs(TWO_ROUNDS ? to.origins : to.keys, TWO_ROUNDS ? 1 : WIDTH, reach);
}

void copy_span()
{
    span_end = min(span_end, parent.kept);
    for (uint first = span_start; first < span_end; first += TILE) {
        uint64_t to = work.results + uint64_t(parent.result + first + position(0)) * (INDEXED ? 4 : 4 * KEY_WORDS);
        load_records(first, false);
        restore_origins(first);
        UNROLLED(i, ITEMS) if (holds(i)) {
            if (INDEXED)
                U32_AT(to, i * LANES) = origins[i];
            else
                WORD_AT(to, i * LANES) = keys[i];
        }
    }
}

void do_work()
{
    if (!open_span())
        return;
    Division division = division_of(parent_number());
    if (division.in_order != 0) {
        copy_span();
        return;
    }
    load_records(span_start, INDEXED);
    load_guide(division);
    uint reach = min(division.reach, parent.size);
    cursors = find_cursors();
    barrier();
    for (uint first = span_start; first < span_end; first += TILE) {
        if (work.level == 0)
            encode_all();
        find_places(first);
        restore_origins(first);
        move_records(reach, first + TILE);
    }
}
