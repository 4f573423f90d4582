#ifndef API_OPENAPI_H
#define API_OPENAPI_H

// The text of api/openapi.json.
extern const char openapi_json[];

#endif
