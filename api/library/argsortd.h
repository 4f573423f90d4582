// libargsortd: exact, stable sorts in your own process, on the GPU where that is quicker.
//
//     struct argsortd *sorter = argsortd_open(NULL);
//     float keys[] = {3, 1, 2};
//     struct argsortd_call call = {sizeof call, .operation = "argsort"};
//     struct argsortd_array array = {sizeof array, "float32", keys, .rows = 1, .length = 3};
//     struct argsortd_result *result;
//     if (!argsortd_run_array(sorter, &call, &array, &result))
//         puts(argsortd_last_error()->message);
//     // result->values is now the uint32_t 1, 2, 0
//     argsortd_result_free(result);
//     argsortd_close(sorter);
//
// Build with `pkg-config --cflags --libs argsortd`. The operations, options, answers and errors are
// those of the daemon's docs/api.md.
//
// A struct that you fill in begins with its own size, so that later versions can add to it. Leave
// what you do not need zeroed. The library prints nothing, never exits and handles no signal.
#ifndef ARGSORTD_H
#define ARGSORTD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The Arrow C Data Interface, whose specification fixes these layouts and this guard.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

#pragma GCC visibility push(default)

// Errors ------------------------------------------------------------------------------------------

struct argsortd_error {
    const char *code;    // a stable name for the cause, such as "invalid_option"
    const char *message; // a sentence for people, in UTF-8
    unsigned status;     // what the daemon would answer: 4xx if the same call would fail again
};

// Why this thread's last failing call returned false or NULL. It lasts until its next failure.
const struct argsortd_error *argsortd_last_error(void);

// Contexts ----------------------------------------------------------------------------------------

// A context has a memory pool, threads and perhaps a GPU. Any number of threads may call it at
// once, and their calls share the GPU's batches. One is enough for a process.
//
// Opening starts nothing. Threads start when a call first needs them. The GPU starts in the
// background once calls that it would have made quicker have taken about half a second in all, and
// the CPU sorts until it is ready, or if it is missing or fails. Host memory that has been idle for
// 10 seconds goes back to the system, and the GPU's after 5 minutes.
//
// A forked child may go on using the context and the results that it inherits. It sorts on the CPU
// if its parent had begun to start the GPU.
struct argsortd;

struct argsortd_config {
    size_t size;
    size_t threads;     // for one call; by default, the cores that the process may use
    size_t memory;      // bytes for calls and their results; by default, all it may use
    const char *device; // a Vulkan device's number, or part of its name; by default the best
    // A file that keeps compiled shaders between runs, or "" for none. By default it is
    // argsortd/pipelines in $XDG_CACHE_HOME or ~/.cache.
    const char *pipeline_cache;
};

// `config` may be NULL.
struct argsortd *argsortd_open(const struct argsortd_config *config);

// No call may be under way, but results may outlive it. Close before the process exits, or a
// driver that is starting could meet the exit half way.
void argsortd_close(struct argsortd *context);

// That the process may use, by its affinity and its cgroups' quotas.
unsigned argsortd_cores(void);

// Gives idle host memory back to the system now. Calls may be under way.
void argsortd_trim(struct argsortd *context);

struct argsortd_info {
    size_t size;
    const char *version;
    const char *instructions; // that the CPU engine uses
    size_t threads;
    size_t memory, memory_resident; // the limit; and what is in use or idle
    size_t batches, batched_jobs;   // that the GPU has run
    size_t arrays_taken;            // whose rows it has moved
    size_t fallbacks;               // to the CPU, after the GPU failed a sort
    char device[256];               // the GPU's name; empty if none is in use,
    char no_device[512];            // and then why
};

// Fills in all but `size`.
bool argsortd_info(struct argsortd *context, struct argsortd_info *info);

// Calls -------------------------------------------------------------------------------------------

// Cancels the calls that name it, from any thread or a signal handler, now and from then on. They
// fail with the code "cancelled". Free it once they have returned.
struct argsortd_token;
struct argsortd_token *argsortd_token_create(void);
void argsortd_token_cancel(struct argsortd_token *token);
void argsortd_token_free(struct argsortd_token *token);

struct argsortd_call {
    size_t size;
    const char *operation; // as in the daemon's routes, such as "argsort"
    // Such as {"by=city", "by=price", "order=desc", "limit=10", NULL}. With "engine=vulkan" a call
    // waits for the GPU to start, and fails if there is none.
    const char *const *options;
    const struct argsortd_token *token;
    // Memory for the result's values, aligned for them and apart from the keys. The call fails if
    // it is too small.
    void *output;
    size_t output_size;
};

// Rows of numbers, back to back, each of which is sorted by itself. They are never written.
struct argsortd_array {
    size_t size;
    // "bool", "int8" to "uint64", "float16" to "float64", "bfloat16"; or "time", an int64 whose
    // least value is NaT.
    const char *dtype;
    const void *keys; // aligned to their size
    size_t rows, length;
    // Instead of `length`: where each row begins, from 0, and where the last ends.
    const uint32_t *offsets;
};

// Arrow data of one type, in any number of chunks, which may be slices. It is read where it lies,
// and never written or released.
//
// A table is one or more of these, all of one length. Each is a column; but one of a struct type
// with no `name`, as record batches are, stands for its fields. If the only key is a column of
// lists, each list is a row, as of an array.
struct argsortd_chunked {
    size_t size;
    const struct ArrowSchema *schema;
    struct ArrowArray *chunks;
    size_t chunk_count;
    const char *name; // of the column, if that is not the schema's
    // For a column of a fixed width: aligned memory for its sorted or taken values, if not the
    // result's own.
    void *output;
    // Instead of a schema and chunks. The call reads it to its end, and you still release it. If
    // its rows are sorted or taken, it has then become a stream of those.
    struct ArrowArrayStream *stream;
    // For a stream that is one column of views, whose strings nothing will overwrite: if half its
    // rows or more are taken, they may go on pointing into its buffers, which they then keep alive.
    // Such views are moved unchecked.
    bool shares_strings;
};

// Only the library makes these.
struct argsortd_result {
    // Indices, sorted keys, ranks, counts, quantiles or what a search found. For a sorted table,
    // the indices of its rows. Quantiles that have the type of an Arrow time or decimal are the
    // integers that it stores, which may be "int128" or "int256"; argsortd_result_export gives them
    // that type.
    const char *dtype;
    void *values;
    size_t count;
    const bool *nulls; // which of the values are missing, if NaN cannot say; or NULL

    // How those divide into rows, as for an array. Of quantiles, each group has a row.
    size_t rows, length;
    const uint32_t *offsets;

    // For "unique", where each key first occurs, or last; for quantiles, where each group begins.
    uint32_t *indices;
    size_t index_count;

    // A sorted or taken table: for each part that was given, one with the caller's own schema and
    // name, which are not copied. It has one chunk, or more if 32-bit offsets could not reach all
    // its strings or items. A chunk may be moved out, as Arrow describes, and is then yours to
    // release. A part that was a stream has only that.
    struct argsortd_chunked *parts;
    size_t part_count;

    const char *engine; // that sorted the most keys: "cpu" or "vulkan"

    // For "unique" with "inverse=true": for each key, the place of its distinct key in its row.
    uint32_t *inverse;
    size_t inverse_count;
};

// After a failure, `*result` is NULL. `result` itself may be NULL if the call has an `output`.
bool argsortd_run_array(struct argsortd *context, const struct argsortd_call *call,
                        const struct argsortd_array *array, struct argsortd_result **result);
bool argsortd_run_table(struct argsortd *context, const struct argsortd_call *call,
                        const struct argsortd_chunked *parts, size_t part_count,
                        struct argsortd_result **result);

// An "argsort" or a "unique" of `keys`, and the rows of `parts` at its indices, as argsortd_take
// would give them. A GPU keeps the order and the keys between the two. With no `keys`, the options
// name columns of `parts`. `result` may be NULL if those are all streams.
bool argsortd_run_and_take(struct argsortd *context, const struct argsortd_call *call,
                           const struct argsortd_chunked *keys, size_t key_count,
                           const struct argsortd_chunked *parts, size_t part_count,
                           struct argsortd_result **result);

// The position of no row, which an as-of search gives for no match.
#define ARGSORTD_NO_ROW UINT32_MAX

// The table's rows at `positions`, which may repeat. ARGSORTD_NO_ROW gives a row that is null in
// every column, whatever the schema's flags say, and zeros in an `output`. `call` may be NULL; only
// its token and the option "engine" apply.
bool argsortd_take(struct argsortd *context, const struct argsortd_call *call,
                   const struct argsortd_chunked *parts, size_t part_count,
                   const uint32_t *positions, size_t count, struct argsortd_result **result);

// Whether rows of this type can be taken and sorted. All can but unions, run-end encodings, list
// views and what contains them.
bool argsortd_can_take(const struct ArrowSchema *schema);

// The result's values as one Arrow array, with no copy, and with the missing ones null. It may
// outlive the result, unless they are in the call's `output`.
bool argsortd_result_export(struct argsortd_result *result, struct ArrowSchema *schema,
                            struct ArrowArray *array);

// A result whose values are `size` unset bytes of the pool's, which are quicker to write than fresh
// memory is.
bool argsortd_allocate(struct argsortd *context, size_t size, struct argsortd_result **result);

// Copies indices or ranks to 64 bits, as many libraries want them, on the context's threads.
bool argsortd_widen(struct argsortd *context, const uint32_t *indices, size_t count, int64_t *wide);

// It may be NULL.
void argsortd_result_free(struct argsortd_result *result);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
