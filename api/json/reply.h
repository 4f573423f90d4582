// Writes a JSON reply into a block of exactly its size.
#ifndef API_JSON_REPLY_H
#define API_JSON_REPLY_H

#include "api/json/document.h"

bool reply_write(const struct document *document);

#endif
