// The library's own copies of a caller's parts, with their streams read.
#ifndef API_LIBRARY_PARTS_H
#define API_LIBRARY_PARTS_H

#include "api/library/argsortd.h"
#include "core/base/error.h"

struct given_parts {
    struct argsortd_chunked *all;
    struct relay **relays; // for each that is a stream
    size_t count;
};

// They are closed whether or not they were read.
bool parts_read(struct given_parts *parts, const struct argsortd_chunked *given, size_t count,
                struct error *error);
void parts_close(struct given_parts *parts);

// Puts a stream of its rows in the place of each stream. Those rows are moved out of `taken`.
void parts_replace_streams(struct given_parts *parts, struct argsortd_chunked *taken);

// With the list of them, which came from malloc.
void parts_release_chunks(struct argsortd_chunked *part);

#endif
