// A small table in Arrow's C interface, and rows as text.
#ifndef TESTS_UNIT_ARROW_SAMPLE_H
#define TESTS_UNIT_ARROW_SAMPLE_H

#include "api/library/argsortd.h"

// city: b a null b a c, price: 30 10 20 10 10 50, tags: [2, 1] [] null [5] [9, 7, 8] [4]
struct sample {
    struct ArrowSchema city, price, tag, tags, schema, *fields[3], *tag_link;
    struct ArrowArray cities, prices, items, lists, batch, *columns[3], *items_link;
    struct argsortd_chunked part;
};

extern const uint8_t third_is_null[];

void keep_schema(struct ArrowSchema *schema);
struct argsortd_chunked part_of(const struct ArrowSchema *schema, struct ArrowArray *chunks,
                                size_t count);
struct ArrowArray array_of(int64_t length, int64_t buffer_count, const void **buffers);
struct ArrowArray slice(struct ArrowArray array, int64_t offset, int64_t length);
void sample_open(struct sample *s);
// Rows as "b:30:21 ", with "-" for null. It lasts until the next call.
const char *text_of_rows(const struct ArrowSchema *schema, const struct ArrowArray *array);
const char *text_of_part(size_t number);

#endif
