// Copies runs of neighbouring values whole.
#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/memory/copy.h"
#include "core/take/gather.h"

// The part of a run that lies within one grain and one chunk.
struct stretch {
    size_t index, count; // in the result
    size_t run;
    struct cell cell;
};

// Its count is 0 at the grain's end.
SPECIALIZED struct stretch stretch_at(const struct gather *gather, size_t run, size_t index,
                                      size_t end)
{
    const uint32_t *places = gather->runs.places.offsets;
    if (index == end)
        return (struct stretch){0};
    while (places[run + 1] == index)
        run++;
    const struct chunks *chunks = &gather->node->chunks;
    size_t position = gather->runs.firsts[run] + index - places[run];
    size_t number = chunks->count > 1 ? node_chunk_of(gather->node, position) : 0;
    const struct chunk *chunk = &chunks->items[number];
    size_t count =
        min_size(min_size(places[run + 1], end) - index, chunks->starts[number + 1] - position);
    return (struct stretch){
        index, count, run, {chunk, chunk->skip + position - chunks->starts[number]}};
}

#define EACH_STRETCH(each, gather, grain)                                                          \
    for (struct stretch each =                                                                     \
             stretch_at(gather, segments_holding(&(gather)->runs.places, (grain).begin),           \
                        (grain).begin, (grain).end);                                               \
         (each).count;                                                                             \
         (each) = stretch_at(gather, (each).run, (each).index + (each).count, (grain).end))

// Up to 56, which span eight bytes at most.
static inline uint64_t load_bits(const char *bits, size_t at, size_t count)
{
    uint64_t word = 0;
    if (at % 8 + count > 56)
        memcpy(&word, bits + at / 8, sizeof word);
    else
        for (size_t i = 0; 8 * i < at % 8 + count; i++)
            word |= (uint64_t)(uint8_t)bits[at / 8 + i] << 8 * i;
    return word >> at % 8;
}

size_t gather_bits_in_runs(const struct gather *gather, struct grain grain, size_t buffer)
{
    char *to = gather->buffers[buffer] + grain.begin / 8;
    uint64_t word = 0;
    size_t held = 0, set = 0;
    EACH_STRETCH(stretch, gather, grain)
    {
        const struct chunk *chunk = stretch.cell.chunk;
        const char *from = buffer == BUFFER_VALIDITY ? chunk->validity : chunk->values;
        for (size_t done = 0; done < stretch.count;) {
            size_t count = min_size(min_size(56, 64 - held), stretch.count - done);
            uint64_t bits = from ? load_bits(from, stretch.cell.at + done, count) : UINT64_MAX;
            word |= (bits & ((UINT64_C(1) << count) - 1)) << held;
            done += count;
            if ((held += count) == 64) {
                memcpy(to, &word, sizeof word);
                to += sizeof word;
                set += (size_t)__builtin_popcountll(word);
                word = held = 0;
            }
        }
    }
    memcpy(to, &word, divide_up(held, 8));
    return grain.end - grain.begin - set - (size_t)__builtin_popcountll(word);
}

static void prefetch_run(const struct gather *gather, size_t run, size_t width)
{
    const struct run_list *runs = &gather->runs;
    size_t length = run < runs->places.count ? segments_length(&runs->places, run) : 0;
    if (!length)
        return;
    struct cell cell = node_cell(gather->node, runs->firsts[run]);
    gather_prefetch(cell.chunk->values + cell.at * width, length * width);
}

void gather_values_in_runs(const struct gather *gather, struct grain grain)
{
    size_t width = gather->node->chunks.type.width;
    struct outflow outflow;
    outflow_open(&outflow, gather->buffers[BUFFER_VALUES] + grain.begin * width,
                 gather->count * width > TUNE_TAKE_SMALL);
    EACH_STRETCH(stretch, gather, grain)
    {
        const struct chunk *chunk = stretch.cell.chunk;
        const char *from = chunk->values + stretch.cell.at * width;
        prefetch_run(gather, stretch.run + GATHER_WIDE_AHEAD, width);
        if (!gather->node->shares_strings || !chunk->child_start) {
            outflow_add(&outflow, from, stretch.count * width);
            continue;
        }
        for (size_t i = 0; i < stretch.count; i++) {
            struct view view = view_shared((struct cell){chunk, stretch.cell.at + i});
            outflow_add(&outflow, (const char *)&view, sizeof view);
        }
    }
    outflow_close(&outflow);
}

// Whether its strings lie end to end within their data, and its nulls have no bytes.
SPECIALIZED bool find_whole(struct stretch stretch, unsigned width, struct found_string *found)
{
    const struct chunk *chunk = stretch.cell.chunk;
    size_t first = stretch.cell.at, end = first + stretch.count;
    size_t low = load_once(chunk->values, width, first),
           high = load_once(chunk->values, width, end);
    unsigned falls = 0;
    for (size_t at = first; at < end; at++)
        falls |= key_load(chunk->values, width, at + 1) < key_load(chunk->values, width, at);
    for (size_t at = first; chunk->validity && at < end; at++)
        if (!bit_at(chunk->validity, at))
            falls |= key_load(chunk->values, width, at + 1) != key_load(chunk->values, width, at);
    if (falls || low > high || high > chunk->data->length || high - low > UINT32_MAX)
        return false;
    *found = (struct found_string){chunk->data->bytes + low, (uint32_t)(high - low), 0};
    return true;
}

SPECIALIZED bool copy_strings(struct gather *gather, struct grain grain, unsigned width)
{
    struct found_string *all = gather->found + grain.slot * gather->found_room, *found = all;
    size_t bytes = 0, at;
    EACH_STRETCH(stretch, gather, grain)
    {
        if (!find_whole(stretch, width, found))
            return false;
        bytes += found++->length;
    }
    if (!gather_claim_room(gather, grain, bytes, &at))
        return true;
    char *offsets = gather->buffers[BUFFER_VALUES];
    struct outflow outflow;
    outflow_open(&outflow, gather->buffers[BUFFER_DATA] + at, gather->data_size > TUNE_TAKE_SMALL);
    found = all;
    EACH_STRETCH(stretch, gather, grain)
    {
        const char *from = stretch.cell.chunk->values + stretch.cell.at * width;
        size_t shift = at - (size_t)(found->bytes - stretch.cell.chunk->data->bytes);
        for (size_t i = 1; i <= stretch.count; i++)
            key_store(offsets, width, stretch.index + i, key_load(from, width, i) + shift);
        outflow_add(&outflow, found->bytes, found->length);
        at += found++->length;
    }
    outflow_close(&outflow);
    return true;
}

// Static, as gcc exports any other function that it clones.
WIDE_VECTORS static bool copy_any_strings(struct gather *gather, struct grain grain)
{
    return gather->node->chunks.type.width == sizeof(int32_t) ? copy_strings(gather, grain, 4)
                                                              : copy_strings(gather, grain, 8);
}

bool gather_strings_in_runs(struct gather *gather, struct grain grain)
{
    return copy_any_strings(gather, grain);
}
