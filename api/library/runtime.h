// A context as a library needs it: started by degrees, tended by one thread, and outlived by the
// memory that it gave out. It belongs to one process, and a forked child leaves it alone.
#ifndef API_LIBRARY_RUNTIME_H
#define API_LIBRARY_RUNTIME_H

#include "api/library/loans.h"
#include "core/context.h"

struct runtime {
    struct context context;
    struct device_options device_options;
    size_t forks; // that led to its process
    atomic_size_t references;
    atomic_bool is_tended, wants_device, is_stopped;
    atomic_size_t large_calls;  // that a device might have taken,
    _Atomic int64_t large_time; // and about how long they took
    struct cancel_token stopping;
    struct loans loans;

    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    pthread_t tender;
    bool is_asked;       // to start the device
    bool takes_software; // as a call has named the engine
    bool tried[2];       // to start it, by `takes_software`
    struct error no_device;
};

// The options' strings must last until it is stopped.
struct runtime *runtime_create(size_t threads, size_t memory, struct device_options options,
                               struct error *error);

// Drops the creator's reference.
void runtime_stop(struct runtime *runtime);

// False in a child of its process, where its threads are gone and its locks may be held.
bool runtime_is_ours(const struct runtime *runtime);

struct runtime *runtime_hold(struct runtime *runtime);

// Releases a list of the pool's buffers, and a reference.
void runtime_release(struct runtime *runtime, struct buffer *buffers);

// After a call of this much effort, in nanoseconds of one core, that the device might have taken.
void runtime_note_call(struct runtime *runtime, int64_t effort, bool suits_device);

// For a call that names the Vulkan engine.
bool runtime_await_device(struct runtime *runtime, const struct cancel_token *token,
                          struct error *error);

// Why there is no device, if there is none.
struct error runtime_no_device(struct runtime *runtime);

#endif
