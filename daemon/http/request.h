// One HTTP request, and the replies it can be given. It lives in its connection, and belongs to
// that connection's I/O thread except while it is suspended.
#ifndef DAEMON_HTTP_REQUEST_H
#define DAEMON_HTTP_REQUEST_H

#include "daemon/net/headers.h"
#include "daemon/net/listener.h"
#include "daemon/service/metrics.h"
#include "daemon/service/server.h"

struct request {
    struct server *server;
    struct MHD_Connection *handle;
    struct connection *connection;
    enum route route;
    char id[REQUEST_ID_SIZE];
    bool refused;    // with the job's error, which is sent at the end of the body
    unsigned status; // once it is answered
    bool is_preflight;
    bool closes;     // the connection, after the reply
    bool timed;      // by libmicrohttpd
    size_t received; // of the body, kept or not
    int64_t began, stage_began;
    int64_t stage_times[STAGES];

    // A job's own.
    bool accepted, started, yielded, needs_hand_off, encoded, settled;
    char last_byte; // of an exposed reply, while it is held back
    size_t tier;    // of the thread pool that it was last posted to
    struct ticket ticket;
    struct task task;
    struct exchange exchange;
};

// Both return false. The second is for an error that the job has already.
__attribute__((format(printf, 3, 4))) bool
request_refuse(struct request *request, enum error_code code, const char *format, ...);
bool request_fail(struct request *request);

// Resumes the suspended connection once the device has settled, as core/engine/scheduler.h
// explains.
void request_settle(struct request *request);

// Counts the time since the last stage ended toward this one.
void request_end_stage(struct request *request, enum stage stage);

// Each queues a reply. The first consumes `response`, which may be NULL for want of memory.
// A reply with no content has no `content_type`.
enum MHD_Result request_reply(struct request *request, unsigned status, const char *content_type,
                              struct MHD_Response *response, size_t size);
enum MHD_Result request_reply_text(struct request *request, const char *content_type,
                                   struct text text);
enum MHD_Result request_reply_empty(struct request *request);
enum MHD_Result request_reply_refusal(struct request *request);

// Moves the deadline on for bytes that have arrived.
void request_note_progress(struct request *request, size_t size);

#endif
