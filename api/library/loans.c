#include "api/library/loans.h"

#include <search.h>
#include <stdlib.h>

enum { ROWS_A_BUFFER = 64 }; // at least, so that no list of buffers can double with each sort

struct lent {
    struct text bytes; // first, as the tree compares these
    struct loan *loan;
};

struct loan {
    struct loans *loans;
    size_t references; // under their lock
    struct ArrowArray chunk;
    size_t count;
    struct lent buffers[];
};

// Buffers that overlap are equal.
static int compare_places(const void *a, const void *b)
{
    const struct text *first = a, *second = b;
    uintptr_t at = (uintptr_t)first->bytes, other = (uintptr_t)second->bytes;
    return (at >= other + second->length) - (at + first->length <= other);
}

static const struct lent *find(struct loans *loans, const struct text *bytes)
{
    const struct lent *const *found = tfind(bytes, &loans->by_address, compare_places);
    return found ? *found : NULL;
}

static void release(struct loan *loan)
{
    struct loans *loans = loan->loans;
    pthread_mutex_lock(&loans->lock);
    bool is_last = --loan->references == 0;
    for (struct lent *each = loan->buffers; is_last && each < loan->buffers + loan->count; each++)
        if (each->bytes.length && find(loans, &each->bytes) == each)
            tdelete(each, &loans->by_address, compare_places);
    pthread_mutex_unlock(&loans->lock);
    if (!is_last)
        return;
    loan->chunk.release(&loan->chunk); // which may return other loans
    free(loan);
}

static void release_lent_chunk(struct ArrowArray *chunk)
{
    release(chunk->private_data);
    chunk->release = NULL;
}

// The chunk is moved to the loan, and what is left in its place holds that.
static struct loan *lend(struct loans *loans, struct ArrowArray *array, const struct chunk *chunk)
{
    struct loan *loan = malloc(sizeof *loan + chunk->data_count * sizeof *loan->buffers);
    if (!loan)
        return NULL;
    *loan = (struct loan){loans, 1, *array, chunk->data_count};
    array->release = release_lent_chunk;
    array->private_data = loan;
    for (size_t i = 0; i < loan->count; i++) {
        loan->buffers[i] = (struct lent){chunk->data[i], loan};
        if (chunk->data[i].length) // one that is not listed is merely lent again
            tsearch(&loan->buffers[i], &loans->by_address, compare_places);
    }
    return loan;
}

// Slices of one array have one list.
static bool has_own_list(const struct chunks *chunks, size_t index)
{
    return !index || chunks->items[index].data != chunks->items[index - 1].data;
}

// Notes the loans that have the chunk's buffers. False if some are on loan and some are not.
static bool find_loans(struct loans *loans, const struct chunk *chunk, struct loan **found)
{
    size_t known = 0, unknown = 0;
    for (size_t i = 0; i < chunk->data_count; i++) {
        struct text bytes = chunk->data[i];
        const struct lent *lent = bytes.length ? find(loans, &bytes) : NULL;
        if (lent && ((uintptr_t)bytes.bytes < (uintptr_t)lent->bytes.bytes ||
                     (size_t)(bytes.bytes - lent->bytes.bytes) + bytes.length > lent->bytes.length))
            return false;
        found[i] = lent ? lent->loan : NULL;
        known += lent != NULL;
        unknown += !lent && bytes.length;
    }
    return !known || !unknown;
}

// With the lock held. Nothing is held until every buffer has its loan.
static bool borrow(struct loans *loans, const struct chunks *chunks, struct ArrowArray *array,
                   struct shared_strings *shared)
{
    for (size_t i = 0, first = 0; i < chunks->count; i++) {
        if (!has_own_list(chunks, i))
            continue;
        if (!find_loans(loans, &chunks->items[i], shared->loans + first))
            return false;
        first += chunks->items[i].data_count;
    }
    int64_t *sizes = (int64_t *)(shared->loans + shared->count);
    shared->buffers = (const void **)(sizes + shared->count);
    shared->buffers[2 + shared->count] = sizes;
    for (size_t i = 0, at = 0; i < chunks->count; i++, array++) {
        const struct chunk *chunk = &chunks->items[i];
        struct loan *own = NULL;
        while (!array->length) // which has no chunk in the node
            array++;
        for (size_t k = 0; has_own_list(chunks, i) && k < chunk->data_count; k++, at++) {
            sizes[at] = (int64_t)chunk->data[k].length;
            shared->buffers[2 + at] = sizes[at] ? chunk->data[k].bytes : (const char *)sizes;
            if (!sizes[at] || shared->loans[at])
                continue;
            if (!own && !(own = lend(loans, array, chunk)))
                return false;
            shared->loans[at] = own;
        }
    }
    for (size_t i = 0; i < shared->count; i++)
        if (shared->loans[i])
            shared->loans[i]->references++;
    return true;
}

struct shared_strings *loans_share(struct loans *loans, struct node *node,
                                   struct ArrowArray *chunks)
{
    struct chunks *all = &node->chunks;
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += has_own_list(all, i) ? all->items[i].data_count : 0;
    if (count > chunks_length(all) / ROWS_A_BUFFER)
        return NULL;
    struct shared_strings *shared =
        calloc(1, sizeof *shared + (2 * count + 3) * sizeof(void *) + count * sizeof(int64_t));
    if (!shared)
        return NULL;
    shared->count = count;
    pthread_mutex_lock(&loans->lock);
    node->shares_strings = borrow(loans, all, chunks, shared);
    pthread_mutex_unlock(&loans->lock);
    if (!node->shares_strings) {
        free(shared);
        return NULL;
    }
    for (size_t i = 1; i < all->count; i++)
        all->items[i].child_start = all->items[i - 1].child_start +
                                    (has_own_list(all, i) ? all->items[i - 1].data_count : 0);
    return shared;
}

void loans_return(struct shared_strings *shared)
{
    for (size_t i = 0; shared && i < shared->count; i++)
        if (shared->loans[i])
            release(shared->loans[i]);
    free(shared);
}
