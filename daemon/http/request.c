#include "daemon/http/request.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "daemon/log/log.h"
#include "daemon/net/cors.h"
#include "daemon/net/problem.h"

#include <stdarg.h>

// A reply this small is not worth a timer: its deadline comes about as soon.
#define SMALL_REPLY (64 * KIB)

// The status page may use only the daemon's own files, and can never turn text into markup.
#define CONTENT_SECURITY_POLICY                                                                    \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                                \
    "require-trusted-types-for 'script'; trusted-types 'none'"

bool request_refuse(struct request *request, enum error_code code, const char *format, ...)
{
    struct error *error = &request->exchange.job.error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
    error->code = code;
    request->refused = true;
    return false;
}

bool request_fail(struct request *request)
{
    static const char *const flags[ERROR_CODES] = {[ERROR_MEMORY_LIMIT] = " (--memory)",
                                                   [ERROR_MEMORY_BUSY] = " (--memory)",
                                                   [ERROR_QUEUE_TIMEOUT] = " (--queue-timeout)"};
    struct error *error = &request->exchange.job.error;
    request->refused = true;
    if (flags[error->code])
        error_append(error, flags[error->code]);
    exchange_close(&request->exchange);
    admission_leave(&request->server->admission, &request->ticket);
    return false;
}

static void resume(void *context, bool settled)
{
    (void)settled;
    MHD_resume_connection(((struct request *)context)->handle);
}

void request_settle(struct request *request)
{
    request->settled = true;
    schedule_settle_later(&request->exchange.job.schedule, resume, request);
}

void request_end_stage(struct request *request, enum stage stage)
{
    int64_t now = clock_now();
    request->stage_times[stage] += now - request->stage_began;
    request->stage_began = now;
}

// Time is earned at the minimum rate, but no more than the stall timeout can be saved up.
void request_note_progress(struct request *request, size_t size)
{
    const struct pace *pace = &request->server->config.pace;
    int64_t earned = request->connection->deadline + pace_time_allowed(pace, size);
    int64_t most = clock_now() + pace->stall_timeout;
    request->connection->deadline = earned < most ? earned : most;
}

// The sweep follows a download over TCP. On a Unix socket only libmicrohttpd sees its progress, so
// it times the pauses in a long one.
static void time_download(struct request *request, size_t size)
{
    const struct pace *pace = &request->server->config.pace;
    struct connection *connection = request->connection;
    int64_t now = clock_now();
    int64_t pause = pace->stall_timeout + pace_time_allowed(pace, connection->max_unseen);
    connection->deadline = now + pause + pace_time_allowed(pace, size);
    connection->download.began = connection->is_unix ? 0 : now;
    request->timed = connection->is_unix && size > SMALL_REPLY;
    if (request->timed)
        MHD_set_connection_option(request->handle, MHD_CONNECTION_OPTION_TIMEOUT,
                                  (unsigned)divide_up((size_t)pause, SECOND));
}

enum MHD_Result request_reply(struct request *request, unsigned status, const char *content_type,
                              struct MHD_Response *response, size_t size)
{
    if (!response)
        return MHD_NO;
    if (content_type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    MHD_add_response_header(response, "X-Request-Id", request->id);
    cors_add_headers(request->server->config.cors_origin, request->handle, request->is_preflight,
                     response);
    if (request->closes || request->connection->surplus ||
        request->server->state == SERVER_DRAINING)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    request->status = status;
    time_download(request, size);
    enum MHD_Result result = MHD_queue_response(request->handle, status, response);
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *copy_of(struct text text)
{
    return text.bytes ? MHD_create_response_from_buffer(text.length, (void *)text.bytes,
                                                        MHD_RESPMEM_MUST_COPY)
                      : NULL;
}

enum MHD_Result request_reply_text(struct request *request, const char *content_type,
                                   struct text text)
{
    struct MHD_Response *response = copy_of(text);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Security-Policy", CONTENT_SECURITY_POLICY);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    return request_reply(request, MHD_HTTP_OK, content_type, response, text.length);
}

enum MHD_Result request_reply_empty(struct request *request)
{
    return request_reply(request, MHD_HTTP_NO_CONTENT, NULL, copy_of(text_of("")), 0);
}

enum MHD_Result request_reply_refusal(struct request *request)
{
    const struct error *error = &request->exchange.job.error;
    unsigned status = error_infos[error->code].status;
    char *text = problem_print(error->code, error->detail);
    struct MHD_Response *response = text ? copy_of(text_of(text)) : NULL;
    cJSON_free(text);
    if (!response)
        return MHD_NO;

    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW,
                                route_is_job(request->route) ? "POST" : "GET, HEAD");
    return request_reply(request, status, "application/problem+json", response, 0);
}
