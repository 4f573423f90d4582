// What a format implements, and what all formats are given to do it with.
#ifndef API_CODEC_CODEC_H
#define API_CODEC_CODEC_H

#include "api/codec/exchange_state.h"

struct codec {
    const char *content_type;
    size_t brief;    // the largest body that an I/O thread may decode and answer
    size_t padding;  // zeros that decoding needs after the body
    size_t trailing; // the most bytes that follow the answer's values in a reply
    bool in_place;   // keys are sorted where they arrive, so the body may be exposed
    bool raw;        // the options, not the body, give the shape

    // Before the body: refuses what it can, and may correct the body's lead and the least memory.
    bool (*expect)(struct exchange *exchange);
    // The memory that a job with a plain body of this size will probably need.
    size_t (*guess)(const struct exchange *exchange, size_t size);
    // If a small body can stand for much work: corrects the footprint, at little cost. May be NULL.
    bool (*survey)(struct exchange *exchange, struct text body);
    bool (*decode)(struct exchange *exchange, struct text body);
    // Where the answer's values will begin in the reply, or NO_OFFSET. NULL if they never lie
    // whole.
    size_t (*values_offset)(struct exchange *exchange);
    bool (*encode)(struct exchange *exchange);
};

extern const struct codec json_codec, lines_codec, raw_codec, npy_codec, arrow_codec,
    arrow_file_codec;

// Whether the bytes can hardly be anything but Arrow.
bool arrow_is_recognized(struct text bytes);

#define NO_OFFSET SIZE_MAX

// For formats whose keys are not known until they are read.
size_t codec_guess_by_size(const struct exchange *exchange, size_t size);

// Fail past --max-keys.
bool codec_check_keys(struct exchange *exchange, size_t keys);
bool codec_check_rows(struct exchange *exchange, size_t rows);

// As in api/options/plan.h.
bool codec_plan_array(struct exchange *exchange);
bool codec_plan_table(struct exchange *exchange, const struct text *names, size_t count,
                      struct text keys[QUERY_MAX_COLUMNS]);

// Moves the text to private memory, if it is exposed, so that it can be parsed.
bool codec_make_private(struct exchange *exchange, struct text *text);

// For formats whose reply is one array. Indices and results go in pairs, before any inverse, which
// suits only one row.
bool codec_check_flat(struct exchange *exchange);
bool codec_reply_flat(struct exchange *exchange);

void codec_reply(struct exchange *exchange, const void *bytes, size_t size);

static inline struct thread_pool *codec_threads(const struct exchange *exchange)
{
    return exchange->service->context->threads;
}

#endif
