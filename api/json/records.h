// Reads a table's keys out of an array of objects.
#ifndef API_JSON_RECORDS_H
#define API_JSON_RECORDS_H

#include "api/json/document.h"

// Gives the job its options and columns.
bool records_read(const struct document *document);

#endif
