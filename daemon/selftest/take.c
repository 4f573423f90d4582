#include "daemon/selftest/take.h"

#include "core/base/numbers.h"
#include "core/take/take.h"

enum { LONGEST = 20, STRIDE = 1000003 };

// Random bytes serve as numbers, as strings and as the validity of both.
static bool make_node(struct node *node, struct arena *arena, struct type type, size_t rows,
                      const uint32_t *offsets, const struct text *bytes)
{
    *node = (struct node){.name = type.name};
    struct chunk *chunk =
        chunks_open(&node->chunks, arena, type) ? chunks_push(&node->chunks, rows) : NULL;
    if (!chunk)
        return false;
    *chunk = (struct chunk){bytes->bytes, .validity = bytes->bytes};
    if (node_has_strings(node))
        *chunk =
            (struct chunk){(const char *)offsets, bytes->bytes, .data = bytes, .data_count = 1};
    return node_prepare(node);
}

static bool place_results(struct job *job, const struct take *take)
{
    size_t size = 0;
    for (const struct taken *each = take->first; each; each = each->next)
        for (size_t i = 0; i < each->buffer_count; i++)
            size += round_up(each->sizes[i], sizeof(uint64_t));
    char *at = account_alloc_zeroed(&job->account, size);
    job->answer = (struct answer){"rows", DTYPE_UINT8, at, .segments = {1, size, NULL}};
    for (struct taken *each = take->first; at && each; each = each->next) {
        for (size_t i = 0; i < each->buffer_count; i++) {
            each->buffers[i] = at;
            at += round_up(each->sizes[i], sizeof(uint64_t));
        }
    }
    return at != NULL;
}

bool take_exercise(struct job *job, size_t rows)
{
    static const struct type types[] = {
        {"numbers", LAYOUT_NUMBERS, DTYPE_UINT64, sizeof(uint64_t)},
        {"bits", LAYOUT_BITS, DTYPE_BOOL, 0},
        {"strings", LAYOUT_OFFSET_BYTES, DTYPE_STRING, sizeof(uint32_t)}};
    struct arena arena = {.account = &job->account};
    char *bytes = arena_alloc(&arena, rows * LONGEST);
    uint32_t *offsets = arena_alloc(&arena, (2 * rows + 1) * sizeof *offsets);
    if (!bytes || !offsets)
        return false;
    uint32_t *positions = offsets + rows + 1;
    for (size_t i = 0; i < rows * LONGEST; i++)
        bytes[i] = (char)mix_bits(i);
    offsets[0] = 0;
    for (size_t i = 0; i < rows; i++) {
        offsets[i + 1] = offsets[i] + mix_bits(i) % (LONGEST + 1);
        positions[i] = (uint32_t)(i * STRIDE % rows);
    }
    job->query.segments = (struct segments){1, rows, NULL};

    struct text text = {bytes, rows * LONGEST};
    struct node nodes[COUNT_OF(types)];
    struct take take = {&job->schedule, &arena, .rows = {positions, .count = rows}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!make_node(&nodes[i], &arena, types[i], rows, offsets, &text) ||
            !take_measure(&take, &nodes[i], take.rows, NULL))
            return false;
    if (!place_results(job, &take) || !take_fill(&take))
        return false;
    for (const struct taken *each = take.first; each; each = each->next)
        if (job->schedule.engine == ENGINE_VULKAN && !each->is_filled)
            return error_set(&job->error, ERROR_BUSY, "the device left the %s to the CPU",
                             each->node->name);
    return true;
}
