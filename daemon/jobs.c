#include "daemon/jobs.h"

#include "core/clock.h"
#include "core/numbers.h"

#include <inttypes.h>

static enum MHD_Result add_option(void *context, enum MHD_ValueKind kind, const char *name,
                                  size_t name_length, const char *value, size_t value_length)
{
    (void)kind;
    struct exchange *exchange = context;
    struct error *error = &exchange->job.error;
    enum option option;
    bool stray = !name_length && !value; // as in ?a=1&&b=2
    return stray || (option_find((struct text){name, name_length}, &option, error) &&
                     options_add(&exchange->options, option,
                                 (struct text){value ? value : "", value_length}, error))
               ? MHD_YES
               : MHD_NO;
}

static bool admit(struct request *request, const struct headers *headers)
{
    struct server *server = request->server;
    struct exchange *exchange = &request->exchange;
    struct error *error = &exchange->job.error;
    if (request->connection->surplus)
        return error_set(error, ERROR_BUSY, "more than --max-connections (%zu) are open",
                         server->config.max_connections);
    MHD_get_connection_values_n(request->handle, MHD_GET_ARGUMENT_KIND, add_option, exchange);
    if (error->kind || !exchange_expect(exchange, headers->values[HEADER_CONTENT_TYPE],
                                        headers->values[HEADER_CONTENT_ENCODING], headers->length))
        return false;
    return admission_enter(&server->admission, &request->ticket, headers->length,
                           exchange->footprint.likely) ||
           account_refuse(&exchange->job.account);
}

bool jobs_accept(struct request *request, const struct headers *headers)
{
    struct server *server = request->server;
    // Counted before the state is read, so that a drain cannot miss it.
    server->jobs++;
    enum server_state state = server->state;
    request->accepted = state == SERVER_READY;
    if (request->accepted)
        return admit(request, headers) || request_fail(request);
    server->jobs--;
    return request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the daemon is %s",
                          state == SERVER_STARTING ? "starting" : "draining");
}

bool jobs_receive(struct request *request, const char *bytes, size_t size)
{
    struct body *body = &request->exchange.body;
    if (!body_append(body, bytes, size))
        return request_fail(request);
    atomic_store_explicit(&request->ticket.received, body->size, memory_order_relaxed);
    return true;
}

static bool decode(struct request *request)
{
    request->decoded = exchange_decode(&request->exchange);
    request_end_stage(request, STAGE_DECODE);
    return request->decoded;
}

static void encode(struct request *request)
{
    struct exchange *exchange = &request->exchange;
    if (exchange->job.error.kind)
        return;
    request->stage_began = clock_now();
    request->encoded = exchange_encode(exchange);
    request_end_stage(request, STAGE_ENCODE);
    request->ticket.footprint = exchange->job.account.held;
}

static void run_and_resume(void *context)
{
    struct request *request = context;
    struct job *job = &request->exchange.job;
    int64_t patience = request->server->config.queue_timeout;
    request_end_stage(request, STAGE_QUEUE);
    if (request->stage_times[STAGE_QUEUE] > patience)
        error_set(&job->error, ERROR_BUSY, "the job waited longer than --queue-timeout (%g s)",
                  (double)patience / SECOND);
    else if (request->decoded || decode(request))
        scheduler_run(&request->server->scheduler, job);
    encode(request);
    MHD_resume_connection(request->handle);
}

static void post(struct request *request)
{
    const struct exchange *exchange = &request->exchange;
    request->task = (struct task){.run = run_and_resume, .context = request};
    request->stage_began = clock_now();
    workers_post(request->server->scheduler.cpu.workers, &request->task,
                 exchange->body.size * (exchange->body.gzip ? BODY_TYPICAL_INFLATION : 1));
}

static void leave_device(struct job *job, bool ended)
{
    struct request *request = (void *)((char *)job - offsetof(struct request, exchange.job));
    if (ended)
        MHD_resume_connection(request->handle);
    else
        post(request);
}

// False if the job is still under way, and is no longer this thread's to touch.
static bool start(struct request *request)
{
    struct scheduler *scheduler = &request->server->scheduler;
    struct job *job = &request->exchange.job;
    request->started = true;
    request_end_stage(request, STAGE_UPLOAD);
    bool brief = exchange_is_brief(&request->exchange);
    if (brief && (!decode(request) || scheduler_run_if_brief(scheduler, job)))
        return true;
    request->connection->deadline = NO_DEADLINE;
    MHD_suspend_connection(request->handle);
    if (!brief || !scheduler_submit(scheduler, job, leave_device))
        post(request);
    return false;
}

// libmicrohttpd has stopped reading the reply by the time it reports the request complete.
static struct MHD_Response *response_over(const struct iovec *parts, size_t count, size_t *size)
{
    struct MHD_IoVec vectors[REPLY_MOST_PARTS] = {{"", 0}};
    for (size_t i = 0; i < count; i++) {
        vectors[i] = (struct MHD_IoVec){parts[i].iov_base, parts[i].iov_len};
        *size += parts[i].iov_len;
    }
    // A single buffer goes out in one call with the headers.
    return count > 1 ? MHD_create_response_from_iovec(vectors, (unsigned)count, NULL, NULL)
                     : MHD_create_response_from_buffer(*size, (void *)vectors[0].iov_base,
                                                       MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result reply(struct request *request)
{
    const struct exchange *exchange = &request->exchange;
    const struct job *job = &exchange->job;
    size_t size = 0;
    struct MHD_Response *response = response_over(exchange->reply, exchange->reply_parts, &size);
    if (!response)
        return MHD_NO;
    int64_t queue = (request->stage_times[STAGE_QUEUE] += job->queue_time) / MICROSECOND;
    int64_t sort = (request->stage_times[STAGE_SORT] = job->sort_time) / MICROSECOND;
    char timing[96];
    snprintf(timing, sizeof timing,
             "queue;dur=%" PRId64 ".%03" PRId64 ", sort;dur=%" PRId64 ".%03" PRId64, queue / 1000,
             queue % 1000, sort / 1000, sort % 1000);
    MHD_add_response_header(response, "Argsortd-Engine", engine_names[job_engine(job)]);
    MHD_add_response_header(response, "Server-Timing", timing);
    metrics_count_job(request->server->metrics, job_engine(job), exchange->key_count);
    return request_reply(request, MHD_HTTP_OK, exchange_content_type(exchange), response, size);
}

enum MHD_Result jobs_advance(struct request *request)
{
    if (!request->started && !start(request))
        return MHD_YES;
    if (!request->encoded)
        encode(request);
    if (request->encoded)
        return reply(request);
    request_fail(request);
    return request_reply_refusal(request);
}

void jobs_release(struct request *request)
{
    struct server *server = request->server;
    if (request->status == MHD_HTTP_OK) {
        request->stage_times[STAGE_TOTAL] = request->stage_began - request->began;
        metrics_time_stages(server->metrics, request->stage_times);
    }
    exchange_close(&request->exchange);
    admission_leave(&server->admission, &request->ticket);
    server->jobs--;
}
