#include "core/vulkan/table/columns.h"

#include "core/base/tuning.h"

_Static_assert(GPU_LAYOUT_NUMBERS == LAYOUT_NUMBERS && GPU_LAYOUT_NULL == LAYOUT_NULL &&
                   GPU_LAYOUT_BITS == LAYOUT_BITS &&
                   GPU_LAYOUT_WIDE_INTEGERS == LAYOUT_WIDE_INTEGERS &&
                   GPU_LAYOUT_FIXED_BYTES == LAYOUT_FIXED_BYTES &&
                   GPU_LAYOUT_OFFSET_BYTES == LAYOUT_OFFSET_BYTES &&
                   GPU_LAYOUT_VIEWS == LAYOUT_VIEWS && GPU_PART_LENGTH == PART_LENGTH &&
                   GPU_NULL_ENTRY == NULL_ENTRY,
               "shaders read columns as the host does");

enum { ALIGNMENT = sizeof(uint64_t) };

// Gives each of a column's buffers an address. With no `workspace` it only adds them up.
struct placer {
    const struct query *query;
    struct location source; // where the device can see the query's, if anywhere
    struct workspace *workspace;
    struct location block;
    struct gpu_column *description; // followed by its chunks, and then their texts

    size_t used, buffers, texts;
    const struct text *last_data; // which the next chunk may share
    uint64_t last_data_address;
};

static uint64_t place(struct placer *placer, const void *bytes, size_t size)
{
    struct text source = placer->query->source;
    size_t within = (uintptr_t)bytes - (uintptr_t)source.bytes;
    if (!bytes || !size)
        return 0;
    if (placer->source.memory && within < source.length)
        return location_address(placer->source) + within;
    struct location to = location_plus(placer->block, placer->used + (uintptr_t)bytes % ALIGNMENT);
    placer->used += round_up(size, ALIGNMENT) + ALIGNMENT;
    placer->buffers++;
    if (placer->workspace)
        workspace_upload(placer->workspace, to, bytes, size);
    return location_address(to);
}

static size_t texts_offset(const struct column *column, size_t texts)
{
    return sizeof(struct gpu_column) + column_chunk_count(column) * sizeof(struct gpu_chunk) +
           texts * sizeof(struct gpu_text);
}

static struct gpu_chunk place_chunk(struct placer *placer, const struct column *column,
                                    const struct chunk *chunk, size_t start, size_t size)
{
    size_t end = chunk->skip + size, bits = divide_up(end, 8);
    size_t values = column->layout == LAYOUT_BITS
                        ? bits
                        : (end + (column->layout == LAYOUT_OFFSET_BYTES)) * column_width(column);
    struct gpu_chunk placed = {
        .values = place(placer, chunk->values, values),
        .validity = place(placer, chunk->validity, bits),
        .data = location_address(placer->block) + texts_offset(column, placer->texts),
        .start = (uint32_t)start,
        .size = (uint32_t)size,
        .skip = (uint32_t)chunk->skip,
        .data_count = column->is_inline ? 0 : (uint32_t)chunk->data_count,
        .dictionary_start = (uint32_t)chunk->child_start,
        .dictionary_size = (uint32_t)chunk->child_size,
    };
    if (!chunk->data)
        return placed;
    if (chunk->data == placer->last_data) {
        placed.data = placer->last_data_address;
        return placed;
    }
    placer->last_data = chunk->data;
    placer->last_data_address = placed.data;
    for (size_t i = 0; i < placed.data_count; i++, placer->texts++) {
        struct text data = chunk->data[i];
        size_t unused = chunk->data_start;
        struct gpu_text text = {place(placer, data.bytes + unused, data.length - unused) - unused,
                                data.length};
        if (placer->description)
            memcpy((char *)placer->description + texts_offset(column, placer->texts), &text,
                   sizeof text);
    }
    return placed;
}

static struct placer place_column(struct placer placer, const struct column *column)
{
    struct segments whole = {1, segments_total(&placer.query->segments), NULL};
    const struct segments *chunk_segments = column->chunks ? &column->chunk_segments : &whole;
    for (size_t i = 0; i < chunk_segments->count; i++) {
        struct gpu_chunk chunk =
            place_chunk(&placer, column, column_chunk(column, i), segments_start(chunk_segments, i),
                        segments_length(chunk_segments, i));
        if (placer.description)
            ((struct gpu_chunk *)(placer.description + 1))[i] = chunk;
    }
    const struct dictionary *dictionary = column->dictionary;
    uint64_t ranks =
        dictionary ? place(&placer, dictionary->ranks, (dictionary->size + 1) * sizeof(uint32_t))
                   : 0;
    if (!placer.description)
        return placer;
    struct key_code code = column_has_strings(column) ? (struct key_code){0}
                                                      : key_code_of(column->dtype, column->order);
    *placer.description = (struct gpu_column){
        location_address(placer.block) + sizeof(struct gpu_column),
        ranks,
        code.sign,
        code.ceiling,
        code.flip,
        code.nan,
        .chunk_count = (uint32_t)chunk_segments->count,
        .chunk_size = (uint32_t)segments_length(chunk_segments, 0),
        .form = column->layout,
        .width = (uint32_t)column_width(column),
        .descending = column->order.descending,
        .is_signed = dtypes[column->dtype].kind == KIND_SIGNED,
    };
    return placer;
}

struct column_size columns_size(const struct query *query, const struct column *column)
{
    struct placer survey = place_column((struct placer){.query = query}, column);
    return (struct column_size){survey.used, survey.buffers, texts_offset(column, survey.texts)};
}

// Returns the address of its gpu_column, or 0 if the piece is starved, and will say so.
static uint64_t upload(struct placer placer, struct workspace *workspace,
                       const struct column *column,
                       struct location (*allocate)(struct workspace *, size_t), void *description)
{
    struct placer survey = place_column(placer, column);
    placer.used = texts_offset(column, survey.texts);
    workspace->piece->starved |= survey.buffers > COLUMN_MAX_BUFFERS;
    placer.block = allocate(workspace, placer.used + survey.used);
    if (!placer.block.memory)
        return 0;
    placer.workspace = workspace;
    placer.description = description;
    place_column(placer, column);
    workspace_upload(workspace, placer.block, description, placer.used);
    return location_address(placer.block);
}

uint64_t columns_upload(const struct query *query, const struct column *column,
                        struct workspace *workspace, void *description)
{
    return upload((struct placer){.query = query}, workspace, column, workspace_borrow,
                  description);
}

// A few rows are read across the bus, where they lie. Many small buffers go up in one copy, with
// all that lies between them; and so does a column that is nearly all of the source.
static struct location choose_source(struct device_columns *columns, struct workspace *workspace,
                                     struct placer survey, size_t wanted)
{
    struct text source = columns->query->source;
    if (columns->source.memory || !source.length)
        return columns->source;
    if (workspace->source && wanted * TUNE_GPU_SCATTERED_BYTES < survey.used) {
        struct location imported = buffer_locate(workspace->source, source.bytes);
        if (imported.memory)
            return imported;
    }
    size_t effort = survey.used + survey.buffers * TUNE_GPU_COPY_BYTES;
    if (source.length <= effort) {
        columns->source = location_plus(workspace_keep(workspace, source.length + 2UL * ALIGNMENT),
                                        (uintptr_t)source.bytes % ALIGNMENT);
        workspace_upload(workspace, columns->source, source.bytes, source.length);
    }
    return columns->source;
}

bool columns_begin(struct device_columns *columns, struct workspace *workspace,
                   const struct column *column, size_t wanted)
{
    uint64_t *address = &columns->addresses[column - columns->query->columns];
    if (*address)
        return workspace_begin(workspace, 0);
    struct placer placer = {.query = columns->query};
    struct placer survey = place_column(placer, column);
    size_t described = texts_offset(column, survey.texts);
    account_free(workspace->account, columns->descriptions);
    if (!(columns->descriptions = account_alloc(workspace->account, described)) ||
        !workspace_begin(workspace, min_size(survey.buffers, COLUMN_MAX_BUFFERS)))
        return false;

    placer.source = choose_source(columns, workspace, survey, wanted);
    *address = upload(placer, workspace, column, workspace_keep, columns->descriptions);
    return true;
}

struct gpu_field columns_field(const struct device_columns *columns, const struct bit_field *field)
{
    return (struct gpu_field){columns->addresses[field->column - columns->query->columns],
                              field->low,
                              field->mask,
                              field->null_code,
                              field->part,
                              field->shift,
                              field->bias,
                              field->from,
                              field->bits,
                              0};
}
