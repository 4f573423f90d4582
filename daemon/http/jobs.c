#include "daemon/http/jobs.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "daemon/http/reply.h"
#include "daemon/shm/ranges.h"

struct query_string {
    struct exchange *exchange;
    struct ranges ranges;
};

static bool add_option(struct query_string *query, struct text name, struct text value)
{
    struct error *error = &query->exchange->job.error;
    size_t range = range_named(name);
    enum option option;
    if (range < RANGES)
        return ranges_add(&query->ranges, range, value, error);
    if (option_find(name, &option, error))
        return options_add(&query->exchange->options, option, value, error);
    error_append(error, ", input, output");
    return false;
}

static bool add_options(struct query_string *query, char *rest)
{
    for (struct text name, value; query_next(&rest, &name, &value);)
        if (!add_option(query, name, value))
            return false;
    return true;
}

static bool refuse_body(struct exchange *exchange)
{
    return error_option(&exchange->job.error, "input stands for the body, which must be empty");
}

static bool claim_memory(struct request *request)
{
    return admission_claim(&request->server->admission, &request->ticket,
                           exchange_footprint(&request->exchange)) ||
           account_refuse(&request->exchange.job.account, 0);
}

static bool admit(struct request *request, const struct headers *headers)
{
    struct server *server = request->server;
    struct exchange *exchange = &request->exchange;
    struct error *error = &exchange->job.error;
    if (request->connection->surplus)
        return error_set(error, ERROR_BUSY, "more than --max-connections (%zu) are open",
                         server->config.max_connections);
    struct query_string query = {.exchange = exchange};
    if (!add_options(&query, query_reveal(&request->connection->query)) ||
        !ranges_resolve(&query.ranges, &server->regions, exchange))
        return false;
    size_t length = headers->length;
    if (exchange->input.bytes) {
        if (length && length != LENGTH_UNKNOWN)
            return refuse_body(exchange);
        request->ticket.received = length = exchange->input.length;
    }
    request->ticket.length = length;
    return exchange_expect(exchange, headers->values[HEADER_CONTENT_TYPE],
                           headers->values[HEADER_CONTENT_ENCODING], length) &&
           claim_memory(request);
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
    return request_refuse(request, ERROR_NOT_READY, "the daemon is %s",
                          state == SERVER_STARTING ? "starting" : "draining");
}

bool jobs_receive(struct request *request, const char *bytes, size_t size)
{
    struct body *body = &request->exchange.body;
    if (!(body->borrowed ? refuse_body(&request->exchange) : body_append(body, bytes, size)))
        return request_fail(request);
    atomic_store_explicit(&request->ticket.received, body->size, memory_order_relaxed);
    return true;
}

static void encode(struct request *request)
{
    struct exchange *exchange = &request->exchange;
    if (exchange->job.error.code)
        return;
    request->stage_began = clock_now();
    request->encoded = exchange_encode(exchange);
    request_end_stage(request, STAGE_ENCODE);
    request->ticket.footprint = exchange->job.account.held;
    request->ticket.answered = request->stage_began;
}

static bool read_step(struct request *request)
{
    struct exchange *exchange = &request->exchange;
    return schedule_check_wanted(&exchange->job.schedule, &exchange->job.error) &&
           exchange_read(exchange) && claim_memory(request);
}

static void work_and_resume(void *context);

// All of a job's waits for a thread count toward one timeout.
static void post(struct request *request)
{
    size_t weight = exchange_weight(&request->exchange);
    int64_t deadline = request->stage_began + request->server->config.queue_timeout -
                       request->stage_times[STAGE_QUEUE];
    request->tier = workers_tier(weight);
    request->task =
        (struct task){work_and_resume, request, deadline, .token = &request->connection->hung_up};
    workers_post(request->server->workers, &request->task, weight);
}

static bool check_wait(struct request *request)
{
    struct job *job = &request->exchange.job;
    return clock_now() <= request->task.deadline
               ? schedule_check_wanted(&job->schedule, &job->error)
               : error_set(&job->error, ERROR_QUEUE_TIMEOUT,
                           "the job waited too long for a thread");
}

// A job that proves heavier than it looked moves to the tier where it belongs.
static void work_and_resume(void *context)
{
    struct request *request = context;
    struct exchange *exchange = &request->exchange;
    struct job *job = &exchange->job;
    request_end_stage(request, STAGE_QUEUE);
    bool intact = check_wait(request) && job_check_intact(job);
    while (intact && exchange->progress != ALL_READ) {
        intact = read_step(request);
        request_end_stage(request, STAGE_DECODE);
        if (intact && workers_tier(exchange_weight(exchange)) > request->tier) {
            post(request);
            return;
        }
    }
    if (intact && job_perform(job)) {
        request_end_stage(request, STAGE_SORT);
        if (schedule_check_wanted(&job->schedule, &job->error))
            encode(request);
    }
    MHD_resume_connection(request->handle);
}

static void leave_device(void *context, bool ended)
{
    struct request *request = context;
    request_end_stage(request, STAGE_SORT);
    if (ended)
        MHD_resume_connection(request->handle);
    else
        post(request);
}

// True if that is the end of the job, for better or worse.
static bool work_briefly(struct request *request)
{
    struct exchange *exchange = &request->exchange;
    while (exchange->progress != ALL_READ)
        if (!read_step(request))
            return true;
    request_end_stage(request, STAGE_DECODE);
    if (!job_perform_if_brief(&exchange->job))
        return false;
    request_end_stage(request, STAGE_SORT);
    return true;
}

// libmicrohttpd 0.9.75 resumes a connection by doing what it last waited for. Were that a read, it
// would find the end of a half-closed caller's input, and hang up. A call of the handler that does
// nothing is repeated at once, and leaves it waiting for the handler.
static bool must_yield(struct request *request)
{
    bool must = !request->yielded;
    request->yielded = true;
    return must;
}

static void suspend(struct request *request)
{
    request->connection->deadline = NO_DEADLINE;
    connection_watch(request->connection, true);
    MHD_suspend_connection(request->handle);
}

// True if the job is over, without another thread's help.
static bool start(struct request *request)
{
    if (request->ticket.length == LENGTH_UNKNOWN) {
        request->ticket.length = request->received;
        exchange_guess(&request->exchange);
    }
    request_end_stage(request, STAGE_UPLOAD);
    return !claim_memory(request) ||
           (exchange_reads_briefly(&request->exchange) && work_briefly(request));
}

// The job is then no longer this thread's to touch.
static void hand_off(struct request *request)
{
    struct exchange *exchange = &request->exchange;
    request->needs_hand_off = false;
    exchange->job.schedule.token = &request->connection->hung_up;
    suspend(request);
    if (exchange->progress != ALL_READ || !exchange_ends_briefly(exchange) ||
        !job_submit(&exchange->job, leave_device, request))
        post(request);
}

// What came of importable memory waits for the device to settle. An exposed reply does so at its
// end.
static bool must_settle(const struct request *request)
{
    return !request->settled && job_must_settle(&request->exchange.job) &&
           !reply_is_exposed(request);
}

enum MHD_Result jobs_advance(struct request *request)
{
    struct job *job = &request->exchange.job;
    if (!request->started) {
        request->started = true;
        request->needs_hand_off = !start(request);
    }
    if (request->needs_hand_off) {
        if (!must_yield(request))
            hand_off(request);
        return MHD_YES;
    }
    if (request->yielded)
        connection_watch(request->connection, false);
    if (!request->encoded)
        encode(request);
    if (must_settle(request)) {
        if (!must_yield(request)) {
            suspend(request);
            request_settle(request);
        }
        return MHD_YES;
    }
    if (job_check_intact(job) && request->encoded)
        return reply_send(request);
    request_fail(request);
    return job->error.code == ERROR_CANCELLED ? MHD_NO : request_reply_refusal(request);
}

// The pool may have refused it early in its growth, so it is taken to need twice what it had.
static void remember_if_crowded_out(struct request *request)
{
    const struct exchange *exchange = &request->exchange;
    const struct job *job = &exchange->job;
    size_t length = request->ticket.length;
    if (job->error.code == ERROR_MEMORY_BUSY)
        admission_note_refusal(&request->server->admission,
                               length == LENGTH_UNKNOWN ? request->received : length,
                               max_size(exchange_footprint(exchange), 2 * job->account.refused));
}

void jobs_release(struct request *request)
{
    struct server *server = request->server;
    if (request->status == MHD_HTTP_OK) {
        request->stage_times[STAGE_TOTAL] = request->stage_began - request->began;
        metrics_time_stages(server->metrics, request->stage_times);
    }
    remember_if_crowded_out(request);
    exchange_close(&request->exchange);
    admission_leave(&server->admission, &request->ticket);
    server->jobs--;
}
