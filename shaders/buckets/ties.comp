// Sorts the buckets whose keys tie too much for bucket.comp.
//
// A record's coordinate gives it a *seat* in a slot. A slot is one word, with a count of its records and a bit
// for each seat, so once the counts are scanned, one look-up places a record. Only a slot in which two share
// a seat is crowded. Its records are listed, and each gets an invocation to compare it with the others.
#version 460
#extension GL_GOOGLE_include_directive : require
#define WORK_IN_PLACE
#define RECORD_ACCESS readonly
#define USUAL_ITEMS (ITEMS > 9 ? 9 : ITEMS)
#include "../long/held.glsl"

#include "finish.glsl"

// The exchange holds the slots, the results and the list. The last slots seat the padding. An entry of the
// list is a record and its slot.
const uint SEATS = 16, SLOTS = THREADS * GPU_OWN_SLOTS, ALL_SEATS = (SLOTS - THREADS) * SEATS;
const uint ENTRIES = THREADS * GPU_OWN_ENTRIES, ENTRY_WORDS = KEY_WORDS + 2;
const uint RESULTS_AT = SLOTS, LIST_AT = RESULTS_AT + TILE, CELLS_AT = RESULTS_AT, PARTIES_AT = LIST_AT;
shared uint exchange[LIST_AT + ENTRIES * ENTRY_WORDS];

// A slot has its seats in its top half, and below them its count, or after the scan its start. A crowded one
// then has CROWDED and its start in the list, and above those its start and its size.
const uint PLACE_BITS = 12, CROWDED = 1u << PLACE_BITS, START_SHIFT = PLACE_BITS + 1, SIZE_SHIFT = START_SHIFT + PLACE_BITS;

const uint MAX_CROWD = ~0u >> SIZE_SHIFT;
shared uint listed;

// Later each record's seat, below its turn: how many came to the slot before it.
uint coordinates[ITEMS];

word key_at(uint at)
{
    return join_words(exchange[at], exchange[at + KEY_WORDS - 1]);
}

#include "parties.glsl"

uint low_place(uint bits)
{
    return bits & CROWDED - 1;
}

uint bit_of(uint seat)
{
    return 1u << SEATS << seat % SEATS;
}

// Two records in one seat carry, which leaves fewer bits than records.
void take_seat(uint item, uint seats_a_place)
{
    uint seat = holds(item) ? scale_down(coordinates[item], seats_a_place) : ALL_SEATS + THREAD * SEATS + item;
    coordinates[item] = atomicAdd(exchange[seat / SEATS], bit_of(seat) + 1) << 16 | seat;
}

// One sum finds the starts among the results and in the list. A crowd that is too large counts as a full list.
void scan_slots()
{
    uint own[GPU_OWN_SLOTS], steps[GPU_OWN_SLOTS], total = 0, all = 0;
    UNROLLED(i, GPU_OWN_SLOTS) {
        all |= own[i] = exchange[THREAD * GPU_OWN_SLOTS + i];
        uint count = low_place(own[i]);
        total += steps[i] = count * (bitCount(own[i] >> SEATS) != count ? (1u << START_SHIFT) + 1 : 1u << START_SHIFT);
    }
    uint starts = workgroup_exclusive_add(total);
    UNROLLED(i, GPU_OWN_SLOTS) {
        uint crowded = (own[i] << SIZE_SHIFT) + starts + CROWDED, plain = bitfieldInsert(own[i], starts >> START_SHIFT, 0, 16);
        exchange[THREAD * GPU_OWN_SLOTS + i] = mix(plain, crowded, low_place(steps[i]) != 0);
        starts += steps[i];
    }
    if (THREAD == THREADS - 1 || low_place(all) > MAX_CROWD)
        atomicMax(listed, low_place(all) > MAX_CROWD ? ~0u : low_place(starts));
}

// Or lists it.
void place_record(uint item, uint slot)
{
    uint seat = coordinates[item], start = low_place(slot);
    bool is_crowded = (slot & CROWDED) != 0;
    uint entry = LIST_AT + (start + (seat >> 16)) * ENTRY_WORDS;
    exchange[mix(RESULTS_AT + start + bitCount(slot & bit_of(seat) - bit_of(0)), entry + KEY_WORDS, is_crowded)] = origins[item];
    if (is_crowded) {
        UNROLLED(w, KEY_WORDS) exchange[entry + w] = word_of(keys[item], w);
        exchange[entry + KEY_WORDS + 1] = slot;
    }
}

// False if too many are crowded.
bool place_or_list(Bucket bucket)
{
    load_tile(records_of(bucket), bucket.size);
    UNROLLED(i, GPU_OWN_SLOTS) exchange[THREAD * GPU_OWN_SLOTS + i] = 0;
    if (THREAD == 0)
        listed = 0;
    spread_parties();
    uint seats_a_place = (ALL_SEATS << PLACE_BITS) / tile_length, slots[ITEMS];
    EACH_ITEM(i, take_seat(i, seats_a_place))
    barrier();
    scan_slots();
    barrier();
    if (listed > ENTRIES)
        return false;
    EACH_ITEM(i, slots[i] = exchange[(coordinates[i] & 0xffff) / SEATS])
    EACH_ITEM(i, place_record(i, slots[i]))
    return true;
}

void place_listed()
{
    [[dont_unroll]] for (uint entry = THREAD, count = listed; entry < count; entry += THREADS) {
        uint at = LIST_AT + entry * ENTRY_WORDS, origin = exchange[at + KEY_WORDS], slot = exchange[at + KEY_WORDS + 1];
        uint place = low_place(slot >> START_SHIFT), first = LIST_AT + low_place(slot) * ENTRY_WORDS;
        word key = key_at(at);
        [[dont_unroll]] for (uint end = first + (slot >> SIZE_SHIFT) * ENTRY_WORDS; first < end; first += 4 * ENTRY_WORDS) {
            UNROLLED(i, 4) {
                uint other = first + i * ENTRY_WORDS < end ? first + i * ENTRY_WORDS : at;
                place += uint(precedes(key_at(other), exchange[other + KEY_WORDS], key, origin));
            }
        }
        exchange[RESULTS_AT + place] = origin;
    }
}

word result_at(int place)
{
    return exchange[RESULTS_AT + place];
}

void sort_bucket(uint number)
{
    Bucket bucket = load_bucket(work.buckets, number);
    bool is_placed = fits_tile(bucket) && place_or_list(bucket);
    barrier();
    if (is_placed) {
        place_listed();
        barrier();
        store_tile(bucket);
    }
    sign_off(number, bucket, is_placed);
}

void do_work()
{
    list_pending(work.flags);
    [[dont_unroll]] for (uint entry = 0; entry < pending_count; entry++)
        sort_bucket(pending[entry]);
}
