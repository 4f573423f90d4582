#include "api/arrow/flat.h"

#include "core/base/numbers.h"

enum { OFFSET = sizeof(uint32_t), ENTRY = sizeof(uint16_t), VTABLE_HEAD = 2 * ENTRY };

static bool within(struct flat flat, size_t at, size_t size)
{
    bool inside = at <= flat.buffer.length && size <= flat.buffer.length - at;
    *flat.broken |= !inside;
    return inside;
}

static uint64_t read_at(struct flat flat, size_t at, unsigned size)
{
    uint64_t value = 0;
    if (within(flat, at, size))
        memcpy(&value, flat.buffer.bytes + at, size);
    return value;
}

static struct flat follow(struct flat flat, size_t link)
{
    return (struct flat){flat.buffer, flat.broken, link + read_at(flat, link, OFFSET), 0};
}

size_t flat_position(struct flat table, unsigned field)
{
    if (!table.at)
        return 0;
    size_t vtable = table.at - (size_t)(int32_t)read_at(table, table.at, OFFSET);
    size_t entry = VTABLE_HEAD + (size_t)field * ENTRY;
    size_t offset =
        entry < read_at(table, vtable, ENTRY) ? read_at(table, vtable + entry, ENTRY) : 0;
    return offset ? table.at + offset : 0;
}

struct flat flat_root(struct text buffer, bool *broken)
{
    return follow((struct flat){buffer, broken, 0, 0}, 0);
}

int64_t flat_integer(struct flat table, unsigned field, unsigned size, int64_t otherwise)
{
    size_t at = flat_position(table, field);
    unsigned spare = 64 - 8 * size;
    return at ? (int64_t)(read_at(table, at, size) << spare) >> spare : otherwise;
}

struct flat flat_table(struct flat table, unsigned field)
{
    size_t at = flat_position(table, field);
    return at ? follow(table, at) : (struct flat){table.buffer, table.broken, 0, 0};
}

struct flat flat_vector(struct flat table, unsigned field, size_t element_size)
{
    struct flat vector = flat_table(table, field);
    if (vector.at) {
        size_t count = read_at(vector, vector.at, OFFSET);
        bool whole = within(vector, vector.at + OFFSET, count * element_size);
        vector.at = whole ? vector.at + OFFSET : 0;
        vector.count = whole ? count : 0;
    }
    return vector;
}

struct text flat_string(struct flat table, unsigned field)
{
    struct flat vector = flat_vector(table, field, 1);
    return (struct text){vector.buffer.bytes + vector.at, vector.count};
}

struct flat flat_table_at(struct flat vector, size_t index)
{
    *vector.broken |= index >= vector.count;
    return index < vector.count ? follow(vector, vector.at + index * OFFSET)
                                : (struct flat){vector.buffer, vector.broken, 0, 0};
}

int64_t flat_word_at(struct flat vector, size_t word)
{
    return (int64_t)read_at(vector, vector.at + word * sizeof(int64_t), sizeof(int64_t));
}

static void write_at(struct flat_builder *builder, size_t at, uint64_t value, unsigned size)
{
    memcpy(builder->bytes + at, &value, size);
}

// Tables and vectors both open with 32 bits, after which they are aligned for anything.
static size_t open_object(struct flat_builder *builder, size_t link, size_t size)
{
    size_t at = round_up(builder->size + OFFSET, FLAT_SLOT) - OFFSET;
    write_at(builder, link, at - link, OFFSET);
    builder->size = at + OFFSET + size;
    return at;
}

size_t flat_add_table(struct flat_builder *builder, size_t link, const int64_t *fields,
                      size_t count)
{
    size_t vtable = round_up(max_size(builder->size, OFFSET), ENTRY);
    builder->size = vtable + VTABLE_HEAD + count * ENTRY;
    size_t table = open_object(builder, link, count * FLAT_SLOT);
    write_at(builder, vtable, VTABLE_HEAD + count * ENTRY, ENTRY);
    write_at(builder, vtable + ENTRY, OFFSET + count * FLAT_SLOT, ENTRY);
    write_at(builder, table, table - vtable, OFFSET);
    for (size_t field = 0; field < count; field++) {
        if (fields[field] == FLAT_ABSENT)
            continue;
        size_t offset = OFFSET + field * FLAT_SLOT;
        write_at(builder, vtable + VTABLE_HEAD + field * ENTRY, offset, ENTRY);
        write_at(builder, table + offset, (uint64_t)fields[field], FLAT_SLOT);
    }
    return table + OFFSET;
}

size_t flat_add_vector(struct flat_builder *builder, size_t link, size_t count,
                       const void *elements, size_t element_size)
{
    size_t vector = open_object(builder, link, count * element_size + 1); // strings end in a zero
    write_at(builder, vector, count, OFFSET);
    if (elements)
        memcpy(builder->bytes + vector + OFFSET, elements, count * element_size);
    return vector + OFFSET;
}

void flat_set_link(struct flat_builder *builder, size_t link, size_t object)
{
    write_at(builder, link, object - link, OFFSET);
}

size_t flat_add_buffer(struct flat_builder *builder, struct text buffer)
{
    size_t at = round_up(builder->size, FLAT_SLOT);
    memcpy(builder->bytes + at, buffer.bytes, buffer.length);
    builder->size = at + buffer.length;
    return at;
}

size_t flat_add_copy(struct flat_builder *builder, size_t link, struct flat table)
{
    size_t at = flat_add_buffer(builder, table.buffer);
    flat_set_link(builder, link, at + table.at);
    return at;
}
