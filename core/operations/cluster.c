// Sort-tile-recursive. Each key in turn cuts every slab of rows into narrower slabs, by rank, until
// those are the blocks. A slab's rows stay in the table's sorted order throughout, which breaks the
// next key's ties and leaves each block sorted.
#include "core/operations/cluster.h"

#include "core/base/numbers.h"
#include "core/base/tuning.h"
#include "core/shortcuts/shortcuts.h"

struct tiling {
    const struct query *query;
    struct schedule *schedule;
    struct account *account;
    struct segments slabs;
    uint32_t *order, *spare;

    struct column key;
    void *words; // of that key, for each place
    unsigned word_size;
    atomic_bool needs_ranks; // a null or a fault has no word
};

// The least count whose power `keys` reaches `blocks`.
static size_t slabs_for(size_t blocks, size_t keys)
{
    for (size_t count = keys == 1 ? blocks : 1;; count++) {
        size_t power = 1;
        for (size_t i = 0; i < keys && power < blocks; i++)
            power *= count;
        if (power >= blocks)
            return count;
    }
}

// Shares out each slab's blocks evenly. `keys` are left to cut by, this one included.
static bool cut_slabs(const struct tiling *tiling, size_t keys, struct segments *cut)
{
    const struct segments *slabs = &tiling->slabs;
    size_t block = tiling->query->block_rows, total = segments_total(slabs), count = 0;
    uint32_t *offsets =
        account_alloc(tiling->account, (total / block + slabs->count + 1) * sizeof *offsets);
    if (!offsets)
        return false;
    for (size_t slab = 0; slab < slabs->count; slab++) {
        size_t blocks = divide_up(segments_length(slabs, slab), block);
        size_t parts = slabs_for(blocks, keys);
        for (size_t i = 0; i < parts; i++)
            offsets[count++] = (uint32_t)(segments_start(slabs, slab) + i * blocks / parts * block);
    }
    offsets[count] = (uint32_t)total;
    *cut = segments_from_offsets(offsets, count);
    return true;
}

static void for_each_place(struct tiling *tiling, grain_function *function)
{
    parallel_for(tiling->schedule->scheduler->threads, segments_total(&tiling->slabs),
                 TUNE_CPU_GRAIN, function, tiling);
}

static void gather_words(void *context, struct grain grain)
{
    struct tiling *tiling = context;
    for (size_t at = grain.begin; at < grain.end && !tiling->needs_ranks; at += COLUMN_BLOCK) {
        size_t count = min_size(COLUMN_BLOCK, grain.end - at);
        struct parts parts;
        column_read(&tiling->key, 0, tiling->order + at, 0, count, &parts);
        if (parts.fault != SIZE_MAX || memchr(parts.nulls, true, count))
            tiling->needs_ranks = true;
        if (tiling->word_size == sizeof(uint64_t))
            memcpy((uint64_t *)tiling->words + at, parts.values, count * sizeof(uint64_t));
        else
            for (size_t i = 0; i < count; i++)
                ((uint32_t *)tiling->words)[at + i] = (uint32_t)parts.values[i];
    }
}

// A key that no one word can hold is read as its dense ranks.
static bool read_key(struct tiling *tiling, struct column *key)
{
    tiling->key = *key;
    tiling->word_size = !key->dictionary && column_width(key) > 4 ? 8 : 4;
    tiling->needs_ranks = column_has_strings(key) || column_limbs(key);
    if (!tiling->needs_ranks)
        for_each_place(tiling, gather_words);
    if (!tiling->needs_ranks)
        return true;
    struct query alone = {tiling->query->segments, key, 1, .limit = NO_LIMIT, .ties = TIES_DENSE};
    struct answer ranks = {.dtype = DTYPE_UINT32, .followed = true};
    if (!shortcuts_rank(&alone, tiling->schedule, tiling->account, &ranks) ||
        !read_key(tiling, &(struct column){DTYPE_UINT32, .only.values = ranks.values}))
        return false;
    account_free(tiling->account, ranks.values);
    return true;
}

static bool sort_words(const struct tiling *tiling, struct sort sort, unsigned size)
{
    sort.account = tiling->account;
    sort.code = key_code_of(dtype_find(KIND_UNSIGNED, size), (struct order){0});
    sort.kept = sort.segments;
    return schedule_sort(tiling->schedule, &sort);
}

static void move_rows(void *context, struct grain grain)
{
    const struct tiling *tiling = context;
    const uint32_t *sources = tiling->words;
    EACH_SLICE (slab, &tiling->slabs, grain.begin, grain.end)
        keys_gather(tiling->spare + slab.begin, tiling->order + slab.start, sizeof *tiling->order,
                    sources + slab.begin, slab.end - slab.begin);
}

// Sorting by the key says which places go to each narrower slab, and sorting those places keeps
// their order.
static bool deal_rows(struct tiling *tiling, struct column *key, struct segments narrower)
{
    uint32_t *dealt = tiling->spare;
    if (!read_key(tiling, key) ||
        !sort_words(tiling, (struct sort){.keys = tiling->words, tiling->slabs, .results = dealt},
                    tiling->word_size) ||
        !sort_words(tiling,
                    (struct sort){.keys = dealt, narrower, .wants_keys = true, tiling->words},
                    sizeof *dealt))
        return false;
    for_each_place(tiling, move_rows);
    tiling->spare = tiling->order;
    tiling->order = dealt;
    return true;
}

bool cluster_rows(const struct query *query, struct segments groups, struct schedule *schedule,
                  struct account *account, struct answer *answer)
{
    size_t rows = segments_total(&groups);
    struct tiling tiling = {query, schedule, account, groups, .order = answer->values};
    if (!(tiling.spare = account_alloc(account, rows * sizeof *tiling.spare)) ||
        !(tiling.words = account_alloc(account, rows * sizeof(uint64_t))))
        return false;
    for (size_t key = query->group_count;
         key < query->column_count && tiling.slabs.length > query->block_rows; key++) {
        struct segments narrower;
        bool is_in_order = key == query->group_count;
        if (!cut_slabs(&tiling, query->column_count - key, &narrower) ||
            !(is_in_order || deal_rows(&tiling, &query->columns[key], narrower)))
            return false;
        tiling.slabs = narrower;
    }
    account_free(account, tiling.words);
    account_free(account, tiling.spare);
    answer->values = tiling.order;
    return true;
}
