// One request's body, options, job and reply, with no HTTP in them. api/exchange.h drives it.
#ifndef API_CODEC_EXCHANGE_STATE_H
#define API_CODEC_EXCHANGE_STATE_H

#include "api/codec/body.h"
#include "api/options/plan.h"

enum {
    LIMIT_DEPTH = 256,       // of nesting, in JSON and in an Arrow schema
    LIMIT_COLUMNS = 1 << 16, // in a table, keys or not
    REPLY_MAX_PARTS = 6,     // an Arrow file has two more than its stream
};

// What all exchanges share.
struct service {
    struct context *context;
    enum engine_id engine;
    size_t max_body, max_keys;
};

enum progress { AT_BODY, AT_SURVEY, AT_KEYS, ALL_READ };

struct exchange {
    struct job job;
    const struct service *service;
    const struct codec *codec;
    const struct operation *operation; // the job's may differ: JSON is sorted by moving its text
    struct body body;
    struct text input;   // in a caller's memory, to stand for the body; or with no bytes
    struct iovec output; // likewise, for the reply
    bool delivered;      // the reply is there
    struct text text;    // the body, whole and plain
    enum progress progress;
    size_t min_memory;
    size_t view_bytes; // of strings, counted for each key that uses them
    void *state;       // the codec's, until the reply is encoded
    struct iovec reply[REPLY_MAX_PARTS];
    size_t reply_parts, reply_size;
    size_t key_count; // known once the reply is encoded

    // These are large, and are written only as far as they are used.
    struct column columns[QUERY_MAX_COLUMNS];
    struct options options;
};

#endif
