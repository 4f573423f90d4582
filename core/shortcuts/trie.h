// Numbers the distinct rows of a table, in a hash table that all threads share. A row is a path of
// nodes, one for each of its values, and has the number of the last.
//
// The hash is keyed afresh for each job, so no caller can choose keys that collide; and were a
// search long all the same, the scan would stop. It stops too when the nodes run out.
#ifndef CORE_SHORTCUTS_TRIE_H
#define CORE_SHORTCUTS_TRIE_H

#include "core/shortcuts/scan.h"

// Integers mostly lie close together. The children that the first `parents` nodes have for `width`
// words from `from` are listed here too, once they are known, and then need no hash.
struct near {
    _Atomic uint32_t *numbers;
    uint64_t from, width;
    size_t parents;
};

struct trie {
    const struct column *columns;
    size_t column_count;
    struct scan scan;
    uint64_t keys[4];

    size_t capacity; // in nodes, of which the first is the root
    struct trie_node *nodes;
    uint32_t *positions; // of a row that has each node
    _Atomic uint32_t *slots;
    unsigned slot_bits;
    struct near near[2]; // for the first columns
    atomic_size_t used;
};

// Its memory is one block, which begins with its `nodes`.
bool trie_open(struct trie *trie, const struct column *columns, size_t column_count,
               size_t capacity, const struct schedule *schedule, struct account *account);

// Gives each row of the block its number, which is of no use if the scan stops.
void trie_number(struct trie *trie, struct block *block, uint32_t *numbers);

// Once the threads are done: lists the position of one row with each number, and returns how many.
// It needs room for all the nodes that are used.
size_t trie_list_examples(const struct trie *trie, uint32_t *positions);

#endif
