#include "daemon/http/http.h"

#include "api/text/text.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "daemon/http/jobs.h"
#include "daemon/http/pages.h"
#include "daemon/log/log.h"
#include "daemon/net/cors.h"

#include <strings.h>

// A refused body up to this size is read, which keeps its connection open.
#define SMALL_BODY (256 * KIB)

// No reply can be queued in mid-upload, so a body that is refused then is read to its end, or to
// this much beyond --max-body.
#define MAX_OVERRUN GIB

// A target may be a whole URL (RFC 9112, 3.2.2). libmicrohttpd has taken off its query.
static const char *path_of(const char *target)
{
    if (*target == '/' ||
        (strncasecmp(target, "http://", 7) != 0 && strncasecmp(target, "https://", 8) != 0))
        return target;
    const char *path = strchr(strchr(target, '/') + 2, '/');
    return path ? path : "/";
}

static bool check_route(struct request *request, const struct headers *headers, const char *path,
                        const char *method, bool admin)
{
    struct server *server = request->server;
    bool job = route_is_job(request->route);
    bool is_public = route_is_public(request->route) ||
                     (request->route == ROUTE_METRICS && admin && server->config.public_metrics);
    if (!is_public && !server_admits(server, headers_token(headers)))
        return request_refuse(request, ERROR_UNAUTHORIZED, "%s",
                              headers->values[HEADER_AUTHORIZATION]
                                  ? "the bearer token is not this daemon's"
                                  : "this daemon needs the header Authorization: Bearer TOKEN");
    if (request->route == ROUTE_UNKNOWN)
        return request_refuse(request, ERROR_ROUTE, "there is no route %s; jobs go to %s",
                              quote(text_of(path)).text, operation_list("/v1/").text);
    if (job && admin)
        return request_refuse(request, ERROR_ROUTE,
                              "this is the admin listener; jobs go to the address of --listen");
    if (job ? strcmp(method, "POST") != 0
            : strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return request_refuse(request, ERROR_METHOD, "%s takes %s, not %s", path,
                              job ? "POST" : "GET", quote(text_of(method)).text);
    return true;
}

// A browser sends a simple POST for any page, with no preflight. A token would keep that out.
static bool check_page(struct request *request, const struct headers *headers)
{
    const struct server *server = request->server;
    const char *origin = headers->values[HEADER_ORIGIN];
    const struct listener *listener = server->listener; // NULL for a moment, as it starts
    const struct address *address = listener ? listener_address(listener) : NULL;
    return server->config.token_file || !address ||
           cors_admits_job(server->config.cors_origin, headers,
                           address->is_local && !address->is_unix) ||
           request_refuse(request, ERROR_ORIGIN,
                          "a web page at %s may not run jobs; name its origin in --cors-origin",
                          quote(text_of(origin ? origin : "another site")).text);
}

// A preflight carries no token, and is no job.
static bool accept_request(struct request *request, const struct headers *headers, const char *path,
                           const char *method, bool admin)
{
    const char *origins = request->server->config.cors_origin;
    const char *origin = cors_preflight_origin(origins, request->handle, method);
    request->is_preflight = origin;
    if (origin)
        return cors_allows(origins, origin) ||
               request_refuse(request, ERROR_ORIGIN, "the origin %s is not in --cors-origin",
                              quote(text_of(origin)).text);
    return check_route(request, headers, path, method, admin) &&
           (!route_is_job(request->route) ||
            (check_page(request, headers) && jobs_accept(request, headers)));
}

static enum MHD_Result begin(struct request *request, const char *path, const char *method,
                             bool admin)
{
    struct server *server = request->server;
    struct headers headers;
    request->route = route_find(path);
    request->began = request->stage_began = clock_now();
    request->connection->deadline = request->began + server->config.pace.stall_timeout;
    exchange_open(&request->exchange, &server->service,
                  route_is_job(request->route) ? &operations[request->route] : NULL);

    bool framed = headers_read(request->handle, &headers, &request->exchange.job.error) ||
                  request_fail(request);
    headers_request_id(&headers, request->id);
    if (framed && accept_request(request, &headers, path, method, admin))
        return MHD_YES;
    if (framed && headers.length <= SMALL_BODY && !headers.values[HEADER_EXPECT])
        return MHD_YES;
    request->closes = request->connection->linger = true;
    return request_reply_refusal(request);
}

static enum MHD_Result receive(struct request *request, const char *bytes, size_t size)
{
    request_note_progress(request, size);
    request->received += size;
    if (request->accepted && !request->refused && jobs_receive(request, bytes, size))
        return MHD_YES;
    return request->received <= request->server->config.max_body + MAX_OVERRUN ? MHD_YES : MHD_NO;
}

// Called with the headers, with each part of the body, at its end, and after each resumption.
static enum MHD_Result handle(struct server *server, struct MHD_Connection *handle,
                              const char *path, const char *method, const char *version,
                              const char *bytes, size_t *size, void **state, bool admin)
{
    struct request *request = *state;
    if (!request) {
        struct connection *connection = connection_of(handle);
        if (!connection)
            return MHD_NO;
        request = *state = memset(connection->state, 0, offsetof(struct request, exchange));
        request->server = server;
        request->handle = handle;
        request->connection = connection;
        connection->takes_interim = strcmp(version, MHD_HTTP_VERSION_1_0) != 0;
        return begin(request, path_of(path), method, admin);
    }
    if (*size) {
        size_t received = *size;
        *size = 0;
        return receive(request, bytes, received);
    }
    if (request->refused)
        return request_reply_refusal(request);
    if (request->is_preflight)
        return request_reply_empty(request);
    return request->accepted ? jobs_advance(request) : pages_reply(request);
}

static enum MHD_Result handle_main(void *server, struct MHD_Connection *connection,
                                   const char *path, const char *method, const char *version,
                                   const char *bytes, size_t *size, void **state)
{
    return handle(server, connection, path, method, version, bytes, size, state, false);
}

static enum MHD_Result handle_admin(void *server, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *bytes, size_t *size, void **state)
{
    return handle(server, connection, path, method, version, bytes, size, state, true);
}

static void log_request(const struct request *request, unsigned status)
{
    const struct job *job = &request->exchange.job;
    cJSON *line =
        log_begin_rationed(status < MHD_HTTP_BAD_REQUEST ? LEVEL_DEBUG : LEVEL_INFO, "request");
    if (!line)
        return;
    cJSON_AddStringToObject(line, "request_id", request->id);
    cJSON_AddStringToObject(line, "route", route_path(request->route).text);
    cJSON_AddNumberToObject(line, "status", status);
    int64_t microseconds = (request->stage_began - request->began) / MICROSECOND;
    cJSON_AddNumberToObject(line, "ms", (double)microseconds / 1000);
    cJSON_AddNumberToObject(line, "bytes", (double)request->exchange.body.size);
    if (request->refused) {
        cJSON_AddStringToObject(line, "code", error_infos[job->error.code].name);
        cJSON_AddStringToObject(line, "detail", job->error.detail);
    } else if (request->encoded) {
        cJSON_AddStringToObject(line, "engine", engine_names[schedule_engine_used(&job->schedule)]);
        cJSON_AddNumberToObject(line, "keys", (double)request->exchange.key_count);
    }
    log_end(line);
}

static void complete(void *context, struct MHD_Connection *handle, void **state,
                     enum MHD_RequestTerminationCode code)
{
    struct server *server = context;
    struct request *request = *state;
    if (!request)
        return;
    request_end_stage(request, STAGE_DOWNLOAD);
    bool late = code == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED || request->connection->expired;
    unsigned status = request->status;
    if (!status || (code != MHD_REQUEST_TERMINATED_COMPLETED_OK && !request->refused))
        status = error_infos[late ? ERROR_STALLED : ERROR_CANCELLED].status;
    metrics_count_request(server->metrics, request->route, status);
    log_request(request, status);
    if (request->accepted)
        jobs_release(request);

    request->connection->download.began = 0;
    if (request->timed)
        MHD_set_connection_option(handle, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    request->connection->deadline = request->stage_began + server->config.idle_timeout;
    *state = NULL;
}

struct listener_options http_listener_options(struct server *server, bool admin)
{
    return (struct listener_options){.idle_timeout = server->config.idle_timeout,
                                     .pace = server->config.pace,
                                     .state_size = sizeof(struct request),
                                     .handle = admin ? handle_admin : handle_main,
                                     .complete = complete,
                                     .context = server};
}
