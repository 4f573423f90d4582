// What the scheduler asks of an engine. Any thread may call these methods.
#ifndef CORE_ENGINE_ENGINE_H
#define CORE_ENGINE_ENGINE_H

#include "core/engine/move.h"
#include "core/engine/sort.h"
#include "core/engine/sorter.h"

enum engine_id { ENGINE_AUTO, ENGINE_VULKAN, ENGINE_CPU, ENGINE_IDS };

extern const char *const engine_names[ENGINE_IDS];

enum outcome {
    OUTCOME_DONE,
    OUTCOME_REFUSED, // the account has the error
    OUTCOME_CANCELLED,
    OUTCOME_UNAVAILABLE, // from here on, another engine may yet succeed
    OUTCOME_NO_MEMORY,
    OUTCOME_LOST,
};

// One try at a sort. The engine has it, and the sort's account, from `start` until it calls `done`.
struct attempt {
    const struct sort *sort;               // with at least one result, or NULL
    const struct cancel_token *token;      // may be NULL
    void (*done)(struct attempt *attempt); // may be called on the engine's thread, so it is brief
    void *waiter;                          // engine_perform's

    enum outcome outcome;
    int64_t started;       // when it stopped waiting its turn
    size_t memory_lacking; // of the job's pool, if scratch comes from there and did not suffice

    // For an engine that queues.
    struct attempt *next;
    struct piece *piece; // a table's attempt has no sort, and comes with its only one
    bool all_taken;      // by batches
    size_t next_segment;
    uint64_t last_batch;
    int64_t estimate, due;
};

struct engine;

struct engine_methods {
    bool (*available)(struct engine *engine);
    // Nanoseconds that the sort would take: of the engine's effort, and from now to its end.
    int64_t (*effort)(const struct sort *sort);
    int64_t (*latency)(struct engine *engine, const struct sort *sort);
    // About how much of the job's memory it would borrow.
    size_t (*scratch)(struct engine *engine, const struct segments *segments, unsigned key_size);
    // An engine that works on the caller's thread has called `done` by the time this returns.
    // With no sort or piece, the attempt is done once the device has finished all that it has
    // begun.
    void (*start)(struct engine *engine, struct attempt *attempt);

    // For an engine that sorts whole tables. The second gives NULL if it has no room for this one.
    int64_t (*table_latency)(struct engine *engine, const struct query *query,
                             const struct account *account);
    struct sorter *(*open_sorter)(struct engine *engine, const struct query *query,
                                  struct account *account, const struct cancel_token *token);

    // For an engine that takes rows. The first gives the nanoseconds that a move adds to others,
    // or with none, those that any number cost besides, by so many positions. The second does those
    // that it can, and returns false if it failed.
    int64_t (*move_latency)(struct engine *engine, const struct move *move, size_t rows);
    bool (*move)(struct engine *engine, const struct moves *moves, struct account *account,
                 const struct cancel_token *token);
};

// The first member of each engine.
struct engine {
    const struct engine_methods *methods;
    enum engine_id id;
    bool only_by_name;      // it is never the quickest
    atomic_size_t attempts; // that are queued or on its device
};

static inline bool engine_available(struct engine *engine)
{
    return engine && engine->methods->available(engine);
}

// Starts the attempt, and waits until it is done.
void engine_perform(struct engine *engine, struct attempt *attempt);

#endif
