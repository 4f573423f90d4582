#include "api/arrow/reply.h"

#include "api/arrow/chunks.h"
#include "api/codec/codec.h"
#include "core/base/numbers.h"

#include <math.h>

enum { METADATA_ROOM = 2048, ALIGNMENT = 64, PREFIX = 2 * sizeof(uint32_t) };

// Returns the link to its header.
static size_t open_message(struct flat_builder *builder, int64_t kind, size_t body_size)
{
    return flat_slot(FLAT_ADD_TABLE(builder, 0, ARROW_V5, kind, FLAT_LINK, (int64_t)body_size),
                     MESSAGE_HEADER);
}

// Returns where the message's body begins.
static char *close_message(const struct flat_builder *builder)
{
    uint32_t size = (uint32_t)round_up(PREFIX + builder->size, ALIGNMENT) - PREFIX;
    memcpy(builder->bytes - PREFIX, (uint32_t[]){ARROW_CONTINUATION, size}, PREFIX);
    return builder->bytes + size;
}

// One column of the reply.
struct result {
    const char *name;
    enum dtype dtype;
    char *values;
    struct segments segments;
    size_t count, null_count;  // of those
    const struct lists *lists; // that they are in, or NULL
    bool *nulls;               // the answer's
    size_t width;              // of a wide integer
    const struct field *like;  // whose type it has, rather than its dtype's
    struct text zone;          // of that
};

static size_t value_size(const struct result *result)
{
    return result->width ? result->width : dtypes[result->dtype].size;
}

struct frame {
    const struct answer *answer;
    struct result results[ANSWER_MAX_COLUMNS];
    size_t count;

    size_t nodes[2 * ANSWER_MAX_COLUMNS][2],
        buffers[4 * ANSWER_MAX_COLUMNS][2]; // as a batch lists them
    size_t node_count, buffer_count, body_size;
};

// Adds the field that `link` refers to, and returns the link to its children.
static size_t add_field(struct flat_builder *builder, size_t link, const char *name,
                        enum arrow_tag tag, const struct result *values)
{
    const struct dtype_info *type = values ? &dtypes[values->dtype] : NULL;
    size_t field =
        FLAT_ADD_TABLE(builder, link, FLAT_LINK, true, tag, FLAT_LINK, FLAT_ABSENT, FLAT_LINK);
    flat_add_vector(builder, flat_slot(field, FIELD_NAME), strlen(name), name, 1);
    if (values && values->like)
        builder->bytes[flat_slot(field, FIELD_TYPE_TAG)] = (char)schema_add_type(
            builder, flat_slot(field, FIELD_TYPE), values->like, values->zone);
    else if (tag == ARROW_INT)
        FLAT_ADD_TABLE(builder, flat_slot(field, FIELD_TYPE), 8L * type->size,
                       type->kind == KIND_SIGNED);
    else if (tag == ARROW_FLOAT) // half, single or double
        FLAT_ADD_TABLE(builder, flat_slot(field, FIELD_TYPE), type->size / 4);
    else
        flat_add_table(builder, flat_slot(field, FIELD_TYPE), NULL, 0);
    return flat_slot(field, FIELD_CHILDREN);
}

static char *write_schema(char *to, const struct frame *frame)
{
    struct flat_builder builder = {to + PREFIX, 0};
    size_t header = open_message(&builder, HEADER_SCHEMA, 0);
    size_t fields = flat_slot(FLAT_ADD_TABLE(&builder, header, 0, FLAT_LINK), SCHEMA_FIELDS);
    fields = flat_add_vector(&builder, fields, frame->count, NULL, FLAT_LINK_SIZE);
    for (size_t i = 0; i < frame->count; i++) {
        const struct result *result = &frame->results[i];
        size_t link = fields + i * FLAT_LINK_SIZE;
        if (result->lists) {
            link = add_field(&builder, link, result->name,
                             result->lists->large ? ARROW_LARGE_LIST : ARROW_LIST, NULL);
            link = flat_add_vector(&builder, link, 1, NULL, FLAT_LINK_SIZE);
        }
        link = add_field(&builder, link, result->lists ? "item" : result->name,
                         dtype_is_integer(result->dtype) ? ARROW_INT : ARROW_FLOAT, result);
        flat_add_vector(&builder, link, 0, NULL, FLAT_LINK_SIZE);
    }
    return close_message(&builder);
}

static void add_array(struct frame *frame, size_t length, size_t null_count, size_t size)
{
    const size_t sizes[] = {null_count ? divide_up(length, 8) : 0, size};
    memcpy(frame->nodes[frame->node_count++], (size_t[]){length, null_count}, sizeof *frame->nodes);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t start = round_up(frame->body_size, ALIGNMENT);
        memcpy(frame->buffers[frame->buffer_count++], (size_t[]){start, sizes[i]},
               sizeof *frame->buffers);
        frame->body_size = start + sizes[i];
    }
}

static void lay_out(struct frame *frame)
{
    for (const struct result *result = frame->results; result < frame->results + frame->count;
         result++) {
        const struct lists *lists = result->lists;
        if (lists)
            add_array(frame, lists->count, lists->null_count,
                      (lists->count + 1) * (lists->large ? 8 : 4));
        add_array(frame, result->count, result->null_count, result->count * value_size(result));
    }
}

static char *write_batch(char *to, const struct frame *frame)
{
    struct flat_builder builder = {to + PREFIX, 0};
    size_t header = open_message(&builder, HEADER_BATCH, round_up(frame->body_size, 8));
    size_t batch =
        FLAT_ADD_TABLE(&builder, header, (int64_t)frame->nodes[0][0], FLAT_LINK, FLAT_LINK);
    flat_add_vector(&builder, flat_slot(batch, BATCH_NODES), frame->node_count, frame->nodes,
                    sizeof *frame->nodes);
    flat_add_vector(&builder, flat_slot(batch, BATCH_BUFFERS), frame->buffer_count, frame->buffers,
                    sizeof *frame->buffers);
    return close_message(&builder);
}

static size_t list_length(const struct result *result, size_t row)
{
    return !result->lists->null_count || bit_at(result->lists->validity, row)
               ? segments_length(&result->segments, row)
               : 0;
}

// A null list may have had items, whose results are squeezed out. The nulls that are left are
// counted.
static struct result result_of(const struct answer *answer, struct result result)
{
    size_t size = value_size(&result);
    if (result.lists) {
        result.count = 0;
        for (size_t row = 0; row < result.lists->count; row++) {
            size_t start = segments_start(&result.segments, row),
                   length = list_length(&result, row);
            if (start != result.count)
                memmove(result.values + result.count * size, result.values + start * size,
                        length * size);
            if (result.nulls)
                memmove(result.nulls + result.count, result.nulls + start, length);
            result.count += length;
        }
    }
    for (size_t i = 0; answer->nullable && result.dtype == DTYPE_FLOAT64 && i < result.count; i++)
        result.null_count += isnan(((const double *)result.values)[i]) != 0;
    for (size_t i = 0; result.nulls && i < result.count; i++)
        result.null_count += result.nulls[i];
    result.dtype = answer->whole ? DTYPE_UINT32 : result.dtype;
    return result;
}

static void write_lists(const struct result *result, char *validity, char *offsets)
{
    const struct lists *lists = result->lists;
    if (lists->null_count)
        memcpy(validity, lists->validity, divide_up(lists->count, 8));
    for (size_t row = 0, end = 0; row < lists->count; row++)
        key_store(offsets, lists->large ? 8 : 4, row + 1, end += list_length(result, row));
}

// Whole numbers are narrowed where they lie.
static void write_nulls(const struct result *result, char *validity)
{
    for (size_t i = 0; i < result->count; i++) {
        double value = 0;
        if (!result->nulls)
            memcpy(&value, result->values + i * sizeof value, sizeof value);
        bool null = result->nulls ? result->nulls[i] : isnan(value);
        if (result->null_count && !null)
            validity[i / 8] = (char)(validity[i / 8] | 1 << i % 8);
        if (!result->nulls && result->dtype == DTYPE_UINT32)
            memcpy(result->values + i * sizeof(uint32_t), &(uint32_t){null ? 0 : (uint32_t)value},
                   sizeof(uint32_t));
    }
}

// All but the last column's values, which are sent from where they are.
static void write_body(char *body, const struct frame *frame)
{
    const size_t(*buffer)[2] = frame->buffers;
    for (size_t i = 0; i < frame->count; i++, buffer += 2) {
        const struct result *result = &frame->results[i];
        if (result->lists) {
            write_lists(result, body + buffer[0][0], body + buffer[1][0]);
            buffer += 2;
        }
        if (i + 1 < frame->count)
            memcpy(body + buffer[1][0], result->values, buffer[1][1]);
        else if (frame->answer->nullable)
            write_nulls(result, body + buffer[0][0]);
    }
}

size_t reply_head_size(const struct job *job)
{
    char head[METADATA_ROOM] = {0};
    struct frame frame = {
        &job->answer, {{job->answer.name, .dtype = job->answer.dtype}}, .count = 1};
    lay_out(&frame);
    return (size_t)(write_batch(write_schema(head, &frame), &frame) - head);
}

bool reply_frame(struct exchange *exchange, const struct lists *lists, const struct field *key)
{
    static const uint32_t padding_and_end[] = {0, 0, ARROW_CONTINUATION, 0};
    const struct answer *answer = &exchange->job.answer;
    const struct lists entries = {.count = answer->segments.count};
    struct answer_column columns[ANSWER_MAX_COLUMNS];
    struct frame frame = {answer, .count = answer_columns(answer, columns)};
    struct text zone = answer->has_unit ? schema_time_zone(key) : text_of("");
    for (size_t i = 0; i < frame.count; i++) {
        const struct answer_column *column = &columns[i];
        // A batch's columns are of one length, so those that differ become lists.
        bool is_nested = answer->has_inverse || (column->is_values && answer->summarizes);
        struct result result = {column->name,
                                column->dtype,
                                column->values,
                                column->segments,
                                segments_total(&column->segments),
                                .lists = lists || !is_nested ? lists : &entries};
        if (column->is_values) {
            result.nulls = answer->nulls;
            result.width = answer->width;
            result.like = answer->has_unit ? key : NULL;
            result.zone = zone;
        }
        frame.results[i] = result_of(answer, result);
    }
    lay_out(&frame);
    const size_t *last = frame.buffers[frame.buffer_count - 1];
    char *head =
        account_alloc_zeroed(&exchange->job.account, METADATA_ROOM + zone.length + last[0]);
    if (!head)
        return false;

    char *body = write_batch(write_schema(head, &frame), &frame);
    write_body(body, &frame);
    size_t padding = -last[1] % 8;
    codec_reply(exchange, head, (size_t)(body - head) + last[0]);
    codec_reply(exchange, columns[frame.count - 1].values, last[1]);
    codec_reply(exchange, (const char *)padding_and_end + 8 - padding, padding + PREFIX);
    return true;
}
