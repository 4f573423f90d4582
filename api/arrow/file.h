// Makes an Arrow file of a reply that is a stream, by putting a part before it and a part after.
#ifndef API_ARROW_FILE_H
#define API_ARROW_FILE_H

#include "api/arrow/flat.h"
#include "api/codec/exchange_state.h"

// Each message's prefix and metadata must lie within one part, in private memory.
// `metadata` is the vector of key-value pairs for its footer, which may be empty.
bool file_wrap_reply(struct exchange *exchange, struct flat metadata);

#endif
