#include "daemon/http/reply.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

#include <inttypes.h>

#define BLOCK (256 * KIB) // of an exposed reply; it stays in the cache until it is sent

bool reply_is_exposed(const struct request *request)
{
    const struct exchange *exchange = &request->exchange;
    for (size_t i = 0; i < exchange->reply_parts; i++)
        if (account_find_exposed(&exchange->job.account, exchange->reply[i].iov_base))
            return true;
    return false;
}

static void copy_out(const struct exchange *exchange, size_t at, char *to, size_t size)
{
    for (const struct iovec *part = exchange->reply; size; part++) {
        size_t skipped = min_size(at, part->iov_len),
               taken = min_size(size, part->iov_len - skipped);
        to = mempcpy(to, (const char *)part->iov_base + skipped, taken);
        at -= skipped;
        size -= taken;
    }
}

// A block goes out only if no loss is known once it has been copied. The last byte is held back
// until the device has settled, so a reply that may be damaged is always cut short.
static ssize_t read_exposed(void *context, uint64_t at, char *to, size_t room)
{
    struct request *request = context;
    struct job *job = &request->exchange.job;
    size_t left = request->exchange.reply_size - at, size = min_size(room, left);
    if (!request->settled) {
        copy_out(&request->exchange, at, to, size);
        request->last_byte = to[size - 1];
    } else {
        *to = request->last_byte;
    }
    bool waits =
        size == left && !request->settled && schedule_must_settle(&job->schedule, &job->account);
    if (!job_check_intact(job)) {
        request->refused = true;
        request->status = error_infos[job->error.code].status;
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    if (waits && size == 1) {
        MHD_suspend_connection(request->handle);
        request_settle(request);
    }
    return (ssize_t)(size - waits);
}

// libmicrohttpd has stopped reading the reply by the time it reports the request complete.
static struct MHD_Response *response_for(struct request *request, size_t size)
{
    const struct exchange *exchange = &request->exchange;
    if (reply_is_exposed(request))
        return MHD_create_response_from_callback(size, BLOCK, read_exposed, request, NULL);
    struct MHD_IoVec vectors[REPLY_MAX_PARTS] = {{"", 0}};
    for (size_t i = 0; i < exchange->reply_parts; i++)
        vectors[i] = (struct MHD_IoVec){exchange->reply[i].iov_base, exchange->reply[i].iov_len};
    // A single buffer goes out in one call with the headers.
    return exchange->reply_parts > 1
               ? MHD_create_response_from_iovec(vectors, (unsigned)exchange->reply_parts, NULL,
                                                NULL)
               : MHD_create_response_from_buffer(size, (void *)vectors[0].iov_base,
                                                 MHD_RESPMEM_PERSISTENT);
}

enum MHD_Result reply_send(struct request *request)
{
    const struct exchange *exchange = &request->exchange;
    const struct schedule *schedule = &exchange->job.schedule;
    enum engine_id engine = schedule_engine_used(schedule);
    size_t size = exchange->delivered ? 0 : exchange->reply_size;
    struct MHD_Response *response = response_for(request, size);
    if (!response)
        return MHD_NO;
    int64_t queue = (request->stage_times[STAGE_QUEUE] += schedule->device_wait) / MICROSECOND;
    int64_t sort = (request->stage_times[STAGE_SORT] -= schedule->device_wait) / MICROSECOND;
    char timing[96];
    snprintf(timing, sizeof timing,
             "queue;dur=%" PRId64 ".%03" PRId64 ", sort;dur=%" PRId64 ".%03" PRId64, queue / 1000,
             queue % 1000, sort / 1000, sort % 1000);
    MHD_add_response_header(response, "Argsortd-Engine", engine_names[engine]);
    MHD_add_response_header(response, "Server-Timing", timing);
    if (exchange->delivered) {
        char length[24];
        snprintf(length, sizeof length, "%zu", exchange->reply_size);
        MHD_add_response_header(response, "Argsortd-Output-Length", length);
    }
    metrics_count_job(request->server->metrics, engine, exchange->key_count,
                      exchange->input.bytes || exchange->output.iov_base);
    return request_reply(request, MHD_HTTP_OK, exchange_content_type(exchange), response, size);
}
