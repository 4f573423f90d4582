#include "daemon/net/cors.h"

#include "api/text/text.h"

#include <arpa/inet.h>
#include <strings.h>

#define PREFLIGHT_SECONDS "600"

static bool drop_suffix(struct text *text, const char *suffix)
{
    size_t length = strlen(suffix);
    bool has =
        text->length >= length && !memcmp(text->bytes + text->length - length, suffix, length);
    text->length -= has ? length : 0;
    return has;
}

// Moves `rest` past the origin, which is given as a browser would send it, but for its case.
static struct text next_origin(const char **rest)
{
    *rest += strspn(*rest, ", \t\r\n");
    struct text origin = {*rest, strcspn(*rest, ", \t\r\n")};
    *rest += origin.length;
    drop_suffix(&origin, "/");
    if (!strncasecmp(origin.bytes, "http:", 5))
        drop_suffix(&origin, ":80");
    if (!strncasecmp(origin.bytes, "https:", 6))
        drop_suffix(&origin, ":443");
    return origin;
}

static bool is_any(struct text origin)
{
    return text_equal(origin, text_of("*"));
}

static bool is_origin(struct text origin)
{
    const char *end = origin.bytes + origin.length;
    const char *host = memmem(origin.bytes, origin.length, "://", 3);
    if (!host || host == origin.bytes || host + 3 == end)
        return false;
    for (const char *at = host + 3; at < end; at++)
        if (strchr("/?#@*", *at) || (uint8_t)*at > '~')
            return false;
    return true;
}

bool cors_check_origins(const char *origins, struct error *error)
{
    for (struct text origin; origins && (origin = next_origin(&origins)).length;)
        if (!is_any(origin) && !is_origin(origin))
            return error_invalid(error,
                                 "--cors-origin has %s, but takes * or origins such as "
                                 "https://app.example:8443, in ASCII, with no path or wildcard",
                                 quote(origin).text);
    return true;
}

// What Access-Control-Allow-Origin should say, or NULL.
static const char *grant(const char *origins, const char *origin)
{
    for (struct text each; (each = next_origin(&origins)).length;) {
        if (is_any(each))
            return "*";
        if (origin && text_equal_folded(each, origin))
            return origin;
    }
    return NULL;
}

bool cors_allows(const char *origins, const char *origin)
{
    return grant(origins, origin);
}

// Of an origin, or of a Host header.
static struct text host_of(const char *text)
{
    const char *scheme_end = strstr(text, "://"), *host = scheme_end ? scheme_end + 3 : text;
    return *host == '[' ? (struct text){host + 1, strcspn(host + 1, "]")}
                        : (struct text){host, strcspn(host, ":")};
}

static bool is_loopback_name(struct text host)
{
    char name[INET_ADDRSTRLEN] = "";
    struct in_addr address;
    if (host.length < sizeof name)
        memcpy(name, host.bytes, host.length);
    if (inet_pton(AF_INET, name, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return !strcmp(name, "::1") || !strcmp(name, "localhost") || drop_suffix(&host, ".localhost");
}

// Browsers send Sec-Fetch-Site only to HTTPS and to loopback names.
static bool is_cross_site(const struct headers *headers)
{
    const char *site = headers->values[HEADER_FETCH_SITE], *origin = headers->values[HEADER_ORIGIN];
    const char *host = headers->values[HEADER_HOST];
    if (site || !origin)
        return site && !strcasecmp(site, "cross-site");
    return !host || !text_equal(host_of(origin), host_of(host));
}

// Anyone can point a name of their own at 127.0.0.1, and their page is then of the same site.
bool cors_admits_job(const char *origins, const struct headers *headers, bool on_loopback)
{
    const char *origin = headers->values[HEADER_ORIGIN];
    if (origins && grant(origins, origin))
        return true;
    return !is_cross_site(headers) &&
           (!origin || !on_loopback || is_loopback_name(host_of(origin)));
}

static const char *header(struct MHD_Connection *handle, const char *name)
{
    return MHD_lookup_connection_value(handle, MHD_HEADER_KIND, name);
}

const char *cors_preflight_origin(const char *origins, struct MHD_Connection *handle,
                                  const char *method)
{
    return origins && !strcmp(method, "OPTIONS") && header(handle, "Access-Control-Request-Method")
               ? header(handle, "Origin")
               : NULL;
}

void cors_add_headers(const char *origins, struct MHD_Connection *handle, bool is_preflight,
                      struct MHD_Response *response)
{
    if (!origins)
        return;
    MHD_add_response_header(response, "Vary", "Origin");
    const char *granted = grant(origins, header(handle, "Origin"));
    if (!granted)
        return;
    MHD_add_response_header(response, "Access-Control-Allow-Origin", granted);
    if (is_preflight) {
        MHD_add_response_header(response, "Access-Control-Allow-Methods", "GET, HEAD, POST");
        // The wildcard does not cover Authorization.
        MHD_add_response_header(response, "Access-Control-Allow-Headers", "Authorization, *");
        MHD_add_response_header(response, "Access-Control-Max-Age", PREFLIGHT_SECONDS);
    } else {
        MHD_add_response_header(response, "Access-Control-Expose-Headers", "*");
    }
}
