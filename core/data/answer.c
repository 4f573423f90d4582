#include "core/data/answer.h"

bool answer_allocate(struct answer *answer, struct account *account, enum slab_kind kind)
{
    size_t size = answer_bytes(answer);
    answer->values = answer_fits_output(answer, size)
                         ? answer->output.iov_base
                         : account_alloc_as(account, answer->followed ? SLAB_PRIVATE : kind, size);
    return answer->values != NULL;
}
