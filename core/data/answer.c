#include "core/data/answer.h"

bool answer_allocate(struct answer *answer, struct account *account, enum slab_kind kind)
{
    size_t size = answer_bytes(answer);
    answer->values = answer_fits_output(answer, size)
                         ? answer->output.iov_base
                         : account_alloc_as(account, answer->followed ? SLAB_PRIVATE : kind, size);
    return answer->values != NULL;
}

size_t answer_columns(const struct answer *answer, struct answer_column columns[ANSWER_MAX_COLUMNS])
{
    size_t count = 0;
    struct segments indexed = answer->indexing == INDEXES_EACH_SEGMENT
                                  ? (struct segments){1, answer->segments.count, NULL}
                                  : answer->segments;
    if (answer->indexing)
        columns[count++] =
            (struct answer_column){"indices", DTYPE_UINT32, answer->indices, .segments = indexed};
    columns[count++] = (struct answer_column){answer->name, answer->dtype, answer->values,
                                              answer->segments, .is_values = true};
    if (answer->has_inverse)
        columns[count++] = (struct answer_column){"inverse", DTYPE_UINT32, answer->inverse,
                                                  .segments = answer->key_segments};
    return count;
}
