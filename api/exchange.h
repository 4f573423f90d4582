// One request's passage from bytes to a job, and from the job's answer to bytes.
// The calls come in the order they are declared. One that fails has set the job's error.
#ifndef API_EXCHANGE_H
#define API_EXCHANGE_H

#include "api/codec/exchange_state.h"

// `exchange` need not be zeroed. Options from the query string are added next, and any input and
// output, whose buffers the account must hold as shared.
void exchange_open(struct exchange *exchange, const struct service *service,
                   const struct operation *operation);

// Refuses what the headers alone rule out; an absent one is NULL. The body is appended next,
// unless there is an input, whose length is then the one to give.
bool exchange_expect(struct exchange *exchange, const char *content_type, const char *encoding,
                     size_t length);

// Guesses at the footprint again, once a body of unknown length has come.
void exchange_guess(struct exchange *exchange);

// The memory that the job will probably need, and the bytes that it will work on, as far as can be
// told so far.
size_t exchange_footprint(const struct exchange *exchange);
size_t exchange_weight(const struct exchange *exchange);

// Whether all of the reading will take only a moment; and after that, whether the encoding will.
bool exchange_reads_briefly(const struct exchange *exchange);
bool exchange_ends_briefly(const struct exchange *exchange);

// Call until all is read. Each step takes a time in proportion to the weight before it.
bool exchange_read(struct exchange *exchange);

// Once the job is performed. Frees all but the reply, and that too if it is delivered.
bool exchange_encode(struct exchange *exchange);

const char *exchange_content_type(const struct exchange *exchange);
void exchange_close(struct exchange *exchange);

#endif
