// A column's arrays, one from each batch, found and left where they lie.
#ifndef API_ARROW_CHUNKS_H
#define API_ARROW_CHUNKS_H

#include "api/arrow/schema.h"

// Adds `length` elements of the array, from `skip`, as a chunk unless there are none.
bool stream_add_chunk(struct stream *stream, struct chunks *chunks, const struct array *array,
                      size_t skip, size_t length);

// The name of the column being read, fit for an error; or NULL.
const char *stream_quote_subject(struct stream *stream);

// Chunks may be the entries of every dictionary that a stream gives under one id, one dictionary
// after another. This is the one in force.
struct edition {
    size_t start;        // among the entries
    struct text message; // if no delta has followed it
};

// Takes note of a dictionary message. Its entries are to be added next, unless it is `repeated`.
bool edition_follow(struct edition *edition, struct stream *stream, const struct chunks *entries,
                    const struct message *message, bool *repeated);

#endif
