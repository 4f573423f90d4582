// As much of FlatBuffers as Arrow's metadata needs.
#ifndef API_ARROW_FLAT_H
#define API_ARROW_FLAT_H

#include "core/base/numbers.h"
#include "core/data/keys.h"

// A table or a vector. Every read is bounds-checked: one that fails gives zero and sets `*broken`,
// so a reader asks once, at the end. An absent table has no fields, an absent vector no elements.
struct flat {
    struct text buffer;
    bool *broken;
    size_t at;    // of the table or the first element; 0 if absent
    size_t count; // of elements
};

struct flat flat_root(struct text buffer, bool *broken);

// Fields, by their number in the schema. Integers are signed.
int64_t flat_integer(struct flat table, unsigned field, unsigned size, int64_t otherwise);
struct flat flat_table(struct flat table, unsigned field);
struct flat flat_vector(struct flat table, unsigned field, size_t element_size);
struct text flat_string(struct flat table, unsigned field);

// Where a field lies in the table's buffer; 0 if it is absent.
size_t flat_position(struct flat table, unsigned field);

struct flat flat_table_at(struct flat vector, size_t index);

// Of a vector of int64, or of structs of them.
int64_t flat_word_at(struct flat vector, size_t word);

// Builds front to back, in zeroed memory that is known to be enough. An object is added after the
// `link` that refers to it: the root's is 0.
struct flat_builder {
    char *bytes;
    size_t size;
};

#define FLAT_ABSENT INT64_MIN
enum { FLAT_SLOT = sizeof(int64_t), FLAT_LINK = 0, FLAT_LINK_SIZE = sizeof(uint32_t) };

// Each field has a slot, which suits any integer or a link. Returns the first slot's position.
size_t flat_add_table(struct flat_builder *builder, size_t link, const int64_t *fields,
                      size_t count);

#define FLAT_ADD_TABLE(builder, link, ...)                                                         \
    flat_add_table(builder, link, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static inline size_t flat_slot(size_t table, size_t field)
{
    return table + field * FLAT_SLOT;
}

// Returns the first element's position. `elements` is NULL for a vector of links.
size_t flat_add_vector(struct flat_builder *builder, size_t link, size_t count,
                       const void *elements, size_t element_size);

// Points a link at an object that lies after it.
void flat_set_link(struct flat_builder *builder, size_t link, size_t object);

// Adds the bytes of another buffer, so that links can point at its objects. Returns their position.
size_t flat_add_buffer(struct flat_builder *builder, struct text buffer);

// Adds a table from elsewhere, with all of its buffer. Returns the position of that buffer's copy.
size_t flat_add_copy(struct flat_builder *builder, size_t link, struct flat table);

#endif
