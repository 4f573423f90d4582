#include "core/shortcuts/trie.h"

#include "core/base/machine.h"
#include "core/data/strings.h"

enum { SLOTS_A_NODE = 4, LONGEST_SEARCH = 64, MOST_NEAR = 1 << 16, WORD = sizeof(uint64_t) };

// For a second column, such as a status or a month.
enum { NEAR_WIDTH = 32, NEAR_PARENTS = 1 << 13 };

enum { LONG_STRING = 32 }; // which is quicker to compare with another than to hash

struct trie_node {
    uint64_t head, tail; // a number's part; or a string's first and last eight bytes
    const char *bytes;
    uint64_t tag; // from the top: a string's length, the parent's number, and whether it is null
};

enum { PARENT_SHIFT = 1, LENGTH_SHIFT = 32 };

bool trie_open(struct trie *trie, const struct column *columns, size_t column_count,
               size_t capacity, const struct schedule *schedule, struct account *account)
{
    unsigned slot_bits = bit_width(SLOTS_A_NODE * capacity - 1);
    struct near root = {.width = min_size(capacity, MOST_NEAR), 1};
    struct near next = {.width = NEAR_WIDTH,
                        column_count > 1 ? min_size(capacity / 4, NEAR_PARENTS) : 0};
    size_t slots_size =
        sizeof *trie->slots * (((size_t)1 << slot_bits) + root.width + next.width * next.parents);
    struct trie_node *nodes =
        account_alloc(account, capacity * (sizeof *nodes + sizeof *trie->positions) + slots_size);
    if (!nodes)
        return false;
    uint32_t *positions = (uint32_t *)(nodes + capacity);
    *trie = (struct trie){columns,   column_count, .capacity = capacity,
                          nodes,     positions,    memset(positions + capacity, 0, slots_size),
                          slot_bits, .used = 1};
    for (size_t i = 0; i < COUNT_OF(trie->keys); i++)
        trie->keys[i] = thread_random();
    root.numbers = trie->slots + ((size_t)1 << slot_bits);
    next.numbers = root.numbers + root.width;
    for (size_t i = 0; i < min_size(column_count, COUNT_OF(trie->near)); i++) {
        struct parts first;
        column_read(&columns[i], 0, NULL, 0, 1, &first);
        trie->near[i] = i ? next : root;
        trie->near[i].from = first.values[0] - trie->near[i].width / 2;
    }
    scan_open(&trie->scan, columns, column_count, schedule);
    return true;
}

static inline uint64_t fold_product(uint64_t a, uint64_t b)
{
    return (uint64_t)((unsigned __int128)a * b >> 64) ^ a * b;
}

// Of the bytes between the head and the tail. Each pair of words has keys of its own, so that the
// products need not wait for one another.
static inline uint64_t hash_middle(const uint64_t *keys, const char *bytes, size_t length)
{
    uint64_t hash = 0, key = keys[0];
    for (size_t at = WORD; at + WORD < length; at += 2UL * WORD, key += keys[1])
        hash += fold_product(load_unaligned(bytes + at) ^ key,
                             load_unaligned(bytes + min_size(at + WORD, length - WORD)) ^ keys[2]);
    return hash;
}

static inline bool is_same_middle(const char *a, const char *b, size_t length)
{
    uint64_t difference = 0;
    for (size_t at = WORD; at + WORD < length; at += 2UL * WORD) {
        size_t next = min_size(at + WORD, length - WORD);
        difference |= (load_unaligned(a + at) ^ load_unaligned(b + at)) |
                      (load_unaligned(a + next) ^ load_unaligned(b + next));
    }
    return !difference;
}

SPECIALIZED struct trie_node node_of(const struct parts *parts, size_t i, uint32_t parent,
                                     bool is_string)
{
    static const char zeros[WORD];
    struct trie_node node = {parts->values[i],
                             .tag = (uint64_t)parent << PARENT_SHIFT | parts->nulls[i]};
    if (is_string) {
        struct text string = parts->strings[i];
        node.bytes = string.bytes;
        node.tag |= string.length << LENGTH_SHIFT;
        // A branch on the length would be mispredicted.
        const char *const tails[] = {zeros, string.bytes + max_size(string.length, WORD) - WORD};
        node.tail = load_unaligned(tails[string.length > WORD]);
    }
    return node;
}

SPECIALIZED uint64_t hash_of(const uint64_t *keys, struct trie_node node, bool is_string)
{
    size_t length = is_string ? node.tag >> LENGTH_SHIFT : 0;
    uint64_t value = is_string ? fold_product(node.head ^ keys[2], node.tail ^ keys[3]) : node.head;
    value += hash_middle(keys, node.bytes, length);
    return fold_product(value ^ keys[0], node.tag ^ keys[1]) * (keys[3] | 1);
}

SPECIALIZED bool is_same(const struct trie_node *known, struct trie_node node, bool is_string)
{
    size_t length = is_string ? node.tag >> LENGTH_SHIFT : 0;
    uint64_t difference = (known->head ^ node.head) | (known->tag ^ node.tag) |
                          (is_string ? known->tail ^ node.tail : 0);
    return !difference && is_same_middle(known->bytes, node.bytes, length);
}

// For a node that is not in its first slot. One that loses a race for a slot is left unused.
__attribute__((noinline)) static uint32_t find_or_add(struct trie *trie, const struct block *block,
                                                      size_t i, uint32_t parent, size_t slot,
                                                      bool is_string)
{
    struct trie_node node = node_of(&block->parts, i, parent, is_string);
    size_t own = 0, mask = ((size_t)1 << trie->slot_bits) - 1;
    for (size_t step = 0; step < LONGEST_SEARCH; step++, slot = (slot + step) & mask) {
        uint32_t found = trie->slots[slot];
        if (!found && !own) {
            if ((own = trie->used++) >= trie->capacity)
                break;
            trie->nodes[own] = node;
            trie->positions[own] =
                block->positions ? block->positions[i] : (uint32_t)(block->first + i);
        }
        if (!found && atomic_compare_exchange_strong(&trie->slots[slot], &found, (uint32_t)own))
            return (uint32_t)own;
        if (is_same(&trie->nodes[found], node, is_string))
            return found;
    }
    trie->scan.stopped = true;
    return 0;
}

// Takes the rows that are `active`, or all, one node further. Each loop fetches what the next
// needs.
SPECIALIZED void descend(struct trie *trie, const struct block *block, bool is_string,
                         const bool *active, uint32_t *restrict numbers)
{
    const struct parts *parts = &block->parts;
    const struct trie_node *nodes = trie->nodes;
    _Atomic uint32_t *slots = trie->slots;
    size_t count = block->count;
    unsigned shift = 64 - trie->slot_bits;
    uint64_t keys[COUNT_OF(trie->keys)];
    memcpy(keys, trie->keys, sizeof keys);
    struct trie_node wanted[COLUMN_BLOCK];
    uint32_t first_slots[COLUMN_BLOCK];
    uint32_t found[COLUMN_BLOCK];
    for (size_t i = 0; i < count; i++) {
        struct trie_node node = node_of(parts, i, numbers[i], is_string);
        first_slots[i] = (uint32_t)(hash_of(keys, node, is_string) >> shift);
        __builtin_prefetch((const void *)&slots[first_slots[i]]);
        if (is_string) {
            wanted[i] = node;
            prefetch_ahead(node.bytes);
        }
    }
    for (size_t i = 0; i < count; i++) {
        found[i] = atomic_load_explicit(&slots[first_slots[i]], memory_order_acquire);
        __builtin_prefetch(&nodes[found[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        if (active && !active[i])
            continue;
        struct trie_node node = is_string ? wanted[i] : node_of(parts, i, numbers[i], false);
        numbers[i] = found[i] && is_same(&nodes[found[i]], node, is_string)
                         ? found[i]
                         : find_or_add(trie, block, i, numbers[i], first_slots[i], is_string);
    }
}

static void descend_numbers(struct trie *trie, const struct block *block, const bool *active,
                            uint32_t *numbers)
{
    descend(trie, block, false, active, numbers);
}

// Where the child's number is listed, or NULL.
static inline _Atomic uint32_t *near_entry(struct near near, uint32_t parent, uint64_t word)
{
    uint64_t at = word - near.from;
    return at < near.width && parent < near.parents ? &near.numbers[parent * near.width + at]
                                                    : NULL;
}

__attribute__((noinline)) static uint32_t find_child(struct trie *trie, const struct block *block,
                                                     size_t i, uint32_t parent,
                                                     _Atomic uint32_t *entry)
{
    struct trie_node node = node_of(&block->parts, i, parent, false);
    size_t slot = hash_of(trie->keys, node, false) >> (64 - trie->slot_bits);
    uint32_t number = find_or_add(trie, block, i, parent, slot, false);
    if (entry)
        atomic_store_explicit(entry, number, memory_order_relaxed);
    return number;
}

SPECIALIZED void descend_near(struct trie *trie, const struct block *block, bool is_root,
                              uint32_t *restrict numbers)
{
    const uint64_t *words = block->parts.values;
    const struct near near = trie->near[!is_root];
    size_t count = block->count, last = count - 1;
    if (!near_entry(near, numbers[0], words[0]) || !near_entry(near, numbers[last], words[last]) ||
        memchr(block->parts.nulls, true, count)) {
        descend_numbers(trie, block, NULL, numbers);
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t parent = is_root ? 0 : numbers[i];
        _Atomic uint32_t *entry = near_entry(near, parent, words[i]);
        uint32_t number = entry ? atomic_load_explicit(entry, memory_order_relaxed) : 0;
        numbers[i] = number ? number : find_child(trie, block, i, parent, entry);
    }
}

// Whether every row has the first's string and parent, as in a column that seldom changes.
static bool is_all_alike(const struct block *block, const uint32_t *numbers)
{
    const struct parts *parts = &block->parts;
    struct text first = parts->strings[0];
    bool alike = first.length >= LONG_STRING;
    for (size_t i = 1; alike && i < block->count; i++)
        alike = parts->values[i] == parts->values[0] && numbers[i] == numbers[0] &&
                parts->strings[i].length == first.length;
    for (size_t i = 1; alike && i < block->count; i++) {
        prefetch_ahead(parts->strings[i].bytes);
        prefetch_ahead(parts->strings[i].bytes + CACHE_LINE);
        alike = memcmp(parts->strings[i].bytes, first.bytes, first.length) == 0;
    }
    return alike;
}

static void descend_strings(struct trie *trie, struct block *block, uint32_t *numbers)
{
    size_t count = block->count;
    block->count = is_all_alike(block, numbers) ? 1 : count;
    descend(trie, block, true, NULL, numbers);
    for (; block->count < count; block->count++)
        numbers[block->count] = numbers[0];
}

static void descend_limbs(struct trie *trie, struct block *block, const struct column *column,
                          uint32_t *numbers)
{
    bool clamped[COLUMN_BLOCK] = {false};
    for (size_t i = 0; i < block->count; i++)
        clamped[i] = !block->parts.nulls[i] && part_is_clamped(block->parts.values[i]);
    if (!memchr(clamped, true, block->count))
        return;
    for (unsigned part = 1; part <= column_limbs(column); part++) {
        block_read(&trie->scan, block, column, part);
        descend_numbers(trie, block, clamped, numbers);
    }
}

void trie_number(struct trie *trie, struct block *block, uint32_t *numbers)
{
    memset(numbers, 0, block->count * sizeof *numbers);
    for (size_t i = 0; i < trie->column_count && scan_goes_on(&trie->scan); i++) {
        const struct column *column = &trie->columns[i];
        const struct parts *parts = block_read(&trie->scan, block, column, 0);
        if (!column_has_strings(column) && i == 0)
            descend_near(trie, block, true, numbers);
        else if (!column_has_strings(column) && i == 1)
            descend_near(trie, block, false, numbers);
        else if (!column_has_strings(column))
            descend_numbers(trie, block, NULL, numbers);
        else if (parts_spend(parts, block->count, &trie->scan.allowance))
            descend_strings(trie, block, numbers);
        else
            trie->scan.stopped = true;
        if (column_limbs(column))
            descend_limbs(trie, block, column, numbers);
    }
}

// Rows end at the nodes that are in a slot and are no other's parent.
size_t trie_list_examples(const struct trie *trie, uint32_t *positions)
{
    size_t count = 0, used = trie->used;
    uint32_t *ends_row = memset(positions, false, used * sizeof *positions);
    for (size_t slot = 0; slot < (size_t)1 << trie->slot_bits; slot++)
        ends_row[atomic_load_explicit(&trie->slots[slot], memory_order_relaxed)] = true;
    for (size_t number = 1; number < used; number++)
        ends_row[(uint32_t)trie->nodes[number].tag >> PARENT_SHIFT] = false;
    for (size_t number = 1; number < used; number++)
        if (ends_row[number])
            positions[count++] = trie->positions[number];
    return count;
}
