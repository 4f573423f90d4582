#include "daemon/net/headers.h"

#include "api/codec/body.h"
#include "api/text/text.h"
#include "core/base/numbers.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/random.h>

static const char *const names[HEADERS] = {
    "Content-Type",  "Content-Length", "Content-Encoding", "Transfer-Encoding", "Expect",
    "Authorization", "Host",           "Origin",           "Sec-Fetch-Site",    "X-Request-Id",
};

// libmicrohttpd 0.9.75 keeps a space before the colon in the name, and joins a folded line to it.
static bool is_well_formed(struct text name, struct text value)
{
    for (size_t i = 0; i < name.length; i++)
        if (!isalnum((uint8_t)name.bytes[i]) && !strchr("!#$%&'*+-.^_`|~", name.bytes[i]))
            return false;
    const char *framing[] = {names[HEADER_CONTENT_LENGTH], names[HEADER_TRANSFER_ENCODING]};
    for (size_t i = 0; i < COUNT_OF(framing); i++)
        if (name.length > strlen(framing[i]) &&
            !strncasecmp(name.bytes, framing[i], strlen(framing[i])) &&
            name.bytes[strlen(framing[i])] != '-')
            return false;
    return name.length && !(value.length && memchr(value.bytes, '\r', value.length));
}

static enum MHD_Result note_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   size_t length, const char *value, size_t value_length)
{
    (void)kind;
    struct headers *headers = context;
    if (!is_well_formed((struct text){name, length}, (struct text){value, value_length}))
        headers->malformed = (struct text){name, length};
    for (size_t i = 0; value && i < HEADERS; i++) {
        if (!text_equal_folded((struct text){name, length}, names[i]))
            continue;
        if (!headers->values[i])
            headers->values[i] = value;
        else if (i != HEADER_REQUEST_ID && strcmp(headers->values[i], value) != 0)
            headers->conflict = names[i];
    }
    return MHD_YES;
}

bool headers_read(struct MHD_Connection *handle, struct headers *headers, struct error *error)
{
    *headers = (struct headers){0};
    MHD_get_connection_values_n(handle, MHD_HEADER_KIND, note_header, headers);
    const char *length = headers->values[HEADER_CONTENT_LENGTH];
    const char *coding = headers->values[HEADER_TRANSFER_ENCODING];
    headers->length = coding ? LENGTH_UNKNOWN : length ? strtoull(length, NULL, 10) : 0;
    if (headers->malformed.bytes)
        return error_set(
            error, ERROR_HTTP,
            "the header %s is malformed: it must be one line, with no space before its colon",
            quote(headers->malformed).text);
    if (headers->conflict)
        return error_set(error, ERROR_HTTP, "%s is given twice, with different values",
                         headers->conflict);
    if (coding && strcasecmp(coding, "chunked") != 0)
        return error_set(error, ERROR_HTTP, "Transfer-Encoding is %s, but only chunked is read",
                         quote(text_of(coding)).text);
    if (!coding && headers->length == LENGTH_UNKNOWN)
        return error_set(error, ERROR_TOO_LARGE, "Content-Length is beyond any limit");
    return !coding || !length ||
           error_set(error, ERROR_HTTP,
                     "Content-Length and Transfer-Encoding cannot both be given");
}

const char *headers_token(const struct headers *headers)
{
    static const char scheme[] = "Bearer ";
    const char *value = headers->values[HEADER_AUTHORIZATION];
    return value && !strncasecmp(value, scheme, strlen(scheme)) ? value + strlen(scheme) : NULL;
}

static bool is_plain_id(const char *id)
{
    size_t length = 0;
    while (isalnum((uint8_t)id[length]) || (id[length] && strchr("-_.:/+=", id[length])))
        length++;
    return length && length < REQUEST_ID_SIZE && !id[length];
}

void headers_request_id(const struct headers *headers, char id[REQUEST_ID_SIZE])
{
    const char *sent = headers->values[HEADER_REQUEST_ID];
    if (sent && is_plain_id(sent)) {
        memcpy(id, sent, strlen(sent) + 1);
        return;
    }
    // Each thread counts from its own random start.
    static _Thread_local uint64_t next;
    if (!next && getrandom(&next, sizeof next, 0) < 0)
        next = (uintptr_t)&next;
    uint64_t number = next++;
    for (size_t digit = 2 * sizeof number; digit-- > 0; number >>= 4)
        id[digit] = "0123456789abcdef"[number & 0xf];
    id[2 * sizeof number] = '\0';
}
