// A request's body, from its first byte to one plain, contiguous block.
#ifndef API_BODY_H
#define API_BODY_H

#include "core/account.h"
#include "core/seal.h"

#define LENGTH_UNKNOWN SIZE_MAX

enum {
    BODY_MOST_PIECES = 48, // each is at least half as large as all before it
    BODY_TYPICAL_INFLATION = 3,
};

struct body {
    struct account *account;
    size_t limit;    // on its size, compressed or not
    size_t expected; // or LENGTH_UNKNOWN
    size_t lead;     // bytes to leave before it, so that the keys within it are aligned
    size_t padding;  // zeros to put after it
    bool gzip;
    struct seal *seal; // if it is to be sealed; then it must be plain, and of known length

    size_t size;
    size_t piece_count;
    size_t room, charged; // what is left of the last piece; how much of it is paid for
    struct iovec pieces[BODY_MOST_PIECES];
};

bool body_check_size(const struct body *body, size_t size);

// Memory is charged as it is written, so a length that is only announced costs nothing.
bool body_append(struct body *body, const char *bytes, size_t size);

// Joins and inflates it as need be. A plain body of known length is not copied again.
bool body_finish(struct body *body, struct text *whole);

#endif
