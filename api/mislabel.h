// Tells a caller who sent one format as another what to send instead.
#ifndef API_MISLABEL_H
#define API_MISLABEL_H

#include "api/codec/exchange_state.h"

// After the codec has refused the body: if that is plainly in another format, has the error say so.
// Only refused bodies are looked at, so a wrong guess never costs a caller an answer. Returns
// false.
bool mislabel_explain_body(struct exchange *exchange);

// Fails, with advice, if the content type names CSV or Parquet.
bool mislabel_check_type(struct exchange *exchange, struct text type);

#endif
