#include "tests/unit/arrow_sample.h"

#include "tests/unit/caller.h"

#include <stdio.h>

void keep_schema(struct ArrowSchema *schema)
{
    ck_abort_msg("the caller's schema %s was released", schema->format);
}

static void keep_array(struct ArrowArray *array)
{
    ck_abort_msg("the caller's array at %p was released", (void *)array);
}

struct argsortd_chunked part_of(const struct ArrowSchema *schema, struct ArrowArray *chunks,
                                size_t count)
{
    return (struct argsortd_chunked){sizeof(struct argsortd_chunked), schema, chunks,
                                     .chunk_count = count};
}

struct ArrowArray array_of(int64_t length, int64_t buffer_count, const void **buffers)
{
    return (struct ArrowArray){length, buffers[0] ? -1 : 0, .n_buffers = buffer_count,
                               .buffers = buffers, .release = keep_array};
}

struct ArrowArray slice(struct ArrowArray array, int64_t offset, int64_t length)
{
    array.offset += offset;
    array.length = length;
    return array;
}

const uint8_t third_is_null[] = {0x3B};

void sample_open(struct sample *s)
{
    static const int32_t ends[] = {0, 1, 2, 2, 3, 4, 5}, prices[] = {30, 10, 20, 10, 10, 50},
                         list_ends[] = {0, 2, 2, 3, 4, 7, 8}, items[] = {2, 1, 99, 5, 9, 7, 8, 4};
    static const void *buffers[][3] = {{third_is_null, ends, "babac"},
                                       {NULL, prices},
                                       {NULL, items},
                                       {third_is_null, list_ends},
                                       {NULL}};
    *s = (struct sample){
        .city = {"u", "city", .release = keep_schema},
        .price = {"i", "price", .release = keep_schema},
        .tag = {"i", "item", .release = keep_schema},
        .tags = {"+l", "tags", .n_children = 1, &s->tag_link, .release = keep_schema},
        .schema = {"+s", "", .n_children = 3, s->fields, .release = keep_schema},
        .fields = {&s->city, &s->price, &s->tags},
        .tag_link = &s->tag,
        .cities = array_of(6, 3, buffers[0]),
        .prices = array_of(6, 2, buffers[1]),
        .items = array_of(8, 2, buffers[2]),
        .lists = array_of(6, 2, buffers[3]),
        .batch = array_of(6, 1, buffers[4]),
        .columns = {&s->cities, &s->prices, &s->lists},
        .items_link = &s->items,
        .part = part_of(&s->schema, &s->batch, 1),
    };
    s->lists.n_children = 1;
    s->lists.children = &s->items_link;
    s->batch.n_children = 3;
    s->batch.children = s->columns;
}

static void print_cell(FILE *out, const struct ArrowSchema *schema, const struct ArrowArray *array,
                       int64_t index)
{
    const uint8_t *validity = array->buffers[0];
    const int32_t *numbers = array->n_buffers > 1 ? array->buffers[1] : NULL;
    int64_t at = array->offset + index;
    if (validity && !(validity[at / 8] >> at % 8 & 1)) {
        fputs("-", out);
    } else if (!numbers) {
        for (int64_t i = 0; i < array->n_children; i++) {
            fputs(i ? ":" : "", out);
            print_cell(out, schema->children[i], array->children[i], at);
        }
    } else if (schema->format[0] == 'i') {
        fprintf(out, "%d", numbers[at]);
    } else if (schema->format[0] == 'u') {
        fprintf(out, "%.*s", numbers[at + 1] - numbers[at],
                (const char *)array->buffers[2] + numbers[at]);
    } else {
        for (int32_t i = numbers[at]; i < numbers[at + 1]; i++)
            print_cell(out, schema->children[0], array->children[0], i);
    }
}

const char *text_of_rows(const struct ArrowSchema *schema, const struct ArrowArray *array)
{
    static char text[256];
    text[0] = '\0';
    FILE *out = fmemopen(text, sizeof text, "w");
    for (int64_t i = 0; i < array->length; i++) {
        fputs(i ? " " : "", out);
        print_cell(out, schema, array, i);
    }
    fclose(out);
    return text;
}

const char *text_of_part(size_t number)
{
    ck_assert_uint_lt(number, result->part_count);
    ck_assert_uint_eq(result->parts[number].chunk_count, 1);
    return text_of_rows(result->parts[number].schema, result->parts[number].chunks);
}
