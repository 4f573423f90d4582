// Sorts an array and an Arrow table in this process, with libargsortd.
//
//     cc embed.c $(pkg-config --cflags --libs argsortd) -o embed && ./embed
#include <argsortd.h>

#include <stdio.h>
#include <stdlib.h>

static bool report_failure(void)
{
    const struct argsortd_error *error = argsortd_last_error();
    fprintf(stderr, "%s: %s\n", error->code, error->message);
    return false;
}

static bool argsort_array(struct argsortd *sorter)
{
    const float keys[] = {2.5F, -1, 7, 0};
    struct argsortd_array array = {sizeof array, "float32", keys, .rows = 1, .length = 4};
    struct argsortd_call call = {sizeof call, .operation = "argsort"};
    struct argsortd_result *result;
    if (!argsortd_run_array(sorter, &call, &array, &result))
        return report_failure();

    const uint32_t *order = result->values;
    printf("argsort:");
    for (size_t i = 0; i < result->count; i++)
        printf(" %u", order[i]);
    printf("\n");
    argsortd_result_free(result);
    return true;
}

// Arrow data usually comes from another library. This is made by hand, and has nothing to free.
static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

static bool sort_table(struct argsortd *sorter)
{
    const int32_t city_offsets[] = {0, 4, 8, 12, 16}, prices[] = {30, 10, 45, 20};
    const void *city_buffers[] = {NULL, city_offsets, "OsloLimaOsloLima"};
    const void *price_buffers[] = {NULL, prices};
    struct ArrowSchema schemas[] = {{"u", "city", .release = release_schema},
                                    {"i", "price", .release = release_schema}};
    struct ArrowArray arrays[] = {
        {.length = 4, .n_buffers = 3, .buffers = city_buffers, .release = release_array},
        {.length = 4, .n_buffers = 2, .buffers = price_buffers, .release = release_array}};
    struct argsortd_chunked columns[] = {
        {sizeof *columns, &schemas[0], &arrays[0], .chunk_count = 1},
        {sizeof *columns, &schemas[1], &arrays[1], .chunk_count = 1}};

    const char *options[] = {"by=city", "by=price", "order=asc", "order=desc", NULL};
    struct argsortd_call call = {sizeof call, "sort", .options = options};
    struct argsortd_result *result;
    if (!argsortd_run_table(sorter, &call, columns, 2, &result))
        return report_failure();

    const struct ArrowArray *city = result->parts[0].chunks, *price = result->parts[1].chunks;
    const int32_t *offsets = city->buffers[1], *sorted_prices = price->buffers[1];
    const char *names = city->buffers[2];
    for (int64_t i = 0; i < city->length; i++)
        printf("%.*s %d\n", offsets[i + 1] - offsets[i], names + offsets[i], sorted_prices[i]);
    argsortd_result_free(result);
    return true;
}

// A call that fails returns false, and says why.
static bool show_refusal(struct argsortd *sorter)
{
    const int32_t keys[] = {2, 1};
    struct argsortd_array array = {sizeof array, "int32", keys, .rows = 1, .length = 2};
    struct argsortd_call call = {sizeof call, "sort",
                                 .options = (const char *[]){"order=up", NULL}};
    struct argsortd_result *result;
    bool sorted = argsortd_run_array(sorter, &call, &array, &result);
    if (!sorted)
        printf("refused, %s: %s\n", argsortd_last_error()->code, argsortd_last_error()->message);
    argsortd_result_free(result);
    return !sorted;
}

int main(void)
{
    struct argsortd *sorter = argsortd_open(NULL);
    bool succeeded = sorter ? argsort_array(sorter) && sort_table(sorter) && show_refusal(sorter)
                            : report_failure();
    argsortd_close(sorter);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
