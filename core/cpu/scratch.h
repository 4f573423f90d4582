// Working memory for the CPU kernels.
#ifndef CORE_CPU_SCRATCH_H
#define CORE_CPU_SCRATCH_H

#include "core/base/numbers.h"
#include "core/cpu/kernels/kernel_table.h"

// Room for each slot of a loop to sort `capacity` keys.
struct scratch {
    char *memory; // freed through the account
    size_t capacity;
    unsigned word_size;
};

struct workspace {
    struct part sides[2];
    uint32_t *order;
};

static inline size_t scratch_slot_size(const struct scratch *scratch)
{
    return scratch->capacity * (2 * (scratch->word_size + sizeof(uint32_t)) + sizeof(uint32_t));
}

static inline bool scratch_alloc(struct scratch *scratch, struct account *account, size_t slots,
                                 size_t keys, unsigned word_size)
{
    // The odd cache lines keep the arrays out of each other's cache sets.
    *scratch = (struct scratch){NULL, round_up(keys, 16) + 80, word_size};
    scratch->memory = account_alloc(account, slots * scratch_slot_size(scratch));
    return scratch->memory != NULL;
}

static inline struct workspace scratch_slot(const struct scratch *scratch, size_t slot)
{
    if (!scratch->memory)
        return (struct workspace){0};
    size_t capacity = scratch->capacity, words_size = capacity * scratch->word_size;
    char *words = scratch->memory + slot * scratch_slot_size(scratch);
    uint32_t *indices = (uint32_t *)(words + 2 * words_size);
    return (struct workspace){
        {{words, indices, 0, capacity}, {words + words_size, indices + capacity, 0, capacity}},
        indices + 2 * capacity,
    };
}

#endif
