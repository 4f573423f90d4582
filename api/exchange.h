// One request's passage from bytes to a job, and from the job's results to bytes.
// The calls come in the order they are declared. One that fails has set the job's error.
#ifndef API_EXCHANGE_H
#define API_EXCHANGE_H

#include "api/body.h"
#include "api/options.h"
#include "core/scheduler.h"

enum {
    LIMIT_DEPTH = 256,       // of nesting, in JSON and in an Arrow schema
    LIMIT_COLUMNS = 1 << 16, // in a table, keys or not
    REPLY_MOST_PARTS = 4,
};

// What all exchanges share.
struct service {
    struct scheduler *scheduler;
    struct pool *pool;
    enum engine engine;
    size_t max_body, max_keys;
};

// The memory that a job will need, as far as can be told before its body comes.
struct footprint {
    size_t least, likely;
};

struct exchange {
    struct job job;
    const struct service *service;
    const struct codec *codec;
    enum operation route; // the job's may differ: JSON is sorted by moving its text
    struct body body;
    struct footprint footprint;
    void *state; // the codec's, from decoding to encoding
    struct iovec reply[REPLY_MOST_PARTS];
    size_t reply_parts;
    size_t key_count; // known once the reply is encoded

    // These are large, and are written only as far as they are used.
    struct column columns[JOB_MOST_COLUMNS];
    struct options options;
};

// `exchange` need not be zeroed. Options from the query string are added next.
void exchange_open(struct exchange *exchange, const struct service *service, enum operation route);

// Refuses what the headers alone rule out; an absent one is NULL. The body is appended next.
bool exchange_expect(struct exchange *exchange, const char *content_type, const char *encoding,
                     size_t length);

// Whether decoding and encoding will each take only a moment.
bool exchange_is_brief(const struct exchange *exchange);

// The scheduler runs the job between these two. Encoding frees all but the reply.
bool exchange_decode(struct exchange *exchange);
bool exchange_encode(struct exchange *exchange);

const char *exchange_content_type(const struct exchange *exchange);
void exchange_close(struct exchange *exchange);

#endif
