// A request's body, from its first byte to one plain, contiguous block.
#ifndef API_CODEC_BODY_H
#define API_CODEC_BODY_H

#include "core/data/keys.h"
#include "core/memory/account.h"

#define LENGTH_UNKNOWN SIZE_MAX

enum { BODY_MAX_BLOCKS = 48 }; // each is at least half as large as all before it

// It starts zeroed but for the first group of members.
struct body {
    struct account *account;
    struct thread_pool *threads;
    size_t limit;    // on its size, compressed or not
    size_t expected; // or LENGTH_UNKNOWN
    size_t lead;     // bytes to leave before it, so that the keys within it are aligned
    size_t padding;  // zeros to put after it
    bool gzip;
    enum slab_kind kind; // if importable, it is copied past the cache

    size_t size;
    bool borrowed, in_place;
    size_t block_count;
    size_t room, charged; // what is left of the last block; how much of it is paid for
    struct iovec blocks[BODY_MAX_BLOCKS];
    struct inflation *inflation; // while that is under way
    size_t inflated_size;        // a guess, until it is done
};

bool body_check_size(const struct body *body, size_t size);

// Memory is charged as it is written, so a length that is only announced costs nothing.
bool body_append(struct body *body, const char *bytes, size_t size);

// Instead: takes a caller's bytes, which stay where they are if `in_place`, or else are copied.
void body_borrow(struct body *body, struct text bytes, bool in_place);

// Its plain size, as far as can be told so far.
size_t body_likely_size(const struct body *body);

// Joins and inflates it as need be. A plain body of known length is not copied again. If it
// inflates past its likely size, that is raised, `whole` is left as it was, and this must be called
// again.
bool body_finish(struct body *body, struct text *whole);

void body_close(struct body *body);

#endif
