#include "daemon/net/listener.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "daemon/log/log.h"
#include "daemon/net/linger.h"
#include "daemon/net/sweep.h"

#include <errno.h>
#include <gnutls/abstract.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

// libmicrohttpd zeroes all of this for every request, and reads a body in halves of it.
#define CONNECTION_MEMORY (64 * KIB)
#define SURPLUS_TIMEOUT (2 * SECOND)

// How long a surplus connection has to make its probe, before a newcomer may push it out.
#define SURPLUS_GRACE (50 * MILLISECOND)
#define ROOM_TIMEOUT SECOND

// libmicrohttpd's own thread pool gives a burst of connections to whichever thread wakes first, so
// each I/O thread is a daemon of its own, and connections are dealt to the least busy.
struct io_thread {
    struct listener *listener;
    struct MHD_Daemon *daemon;
    atomic_size_t load;
    struct certificate *last_certificate; // of a closed connection, whose TLS state may not be gone
};

struct listener {
    struct listener_options options;
    struct address address;
    struct lingerer *linger;
    struct handshake_waker *waker; // NULL without TLS
    pthread_t acceptor;
    atomic_bool accepting;
    pthread_mutex_t lock;
    struct connection *connections;
    atomic_size_t count;
    struct io_thread threads[];
};

static int socket_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

struct connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static struct connection *open_connection(struct listener *listener, struct MHD_Connection *handle)
{
    int socket = socket_of(handle);
    struct connection *connection = malloc(sizeof *connection + listener->options.state_size);
    if (!connection)
        return NULL;
    bool is_unix = listener->address.is_unix;
    size_t max_unseen = download_max_unseen(socket, is_unix);
    pthread_mutex_lock(&listener->lock);
    bool surplus = listener->count++ >= listener->options.max_connections;
    int64_t timeout = surplus ? SURPLUS_TIMEOUT : listener->options.idle_timeout;
    int64_t now = clock_now();
    *connection = (struct connection){now + timeout,
                                      .opened = now,
                                      .surplus = surplus,
                                      .is_unix = is_unix,
                                      .socket = socket,
                                      .watch_lock = PTHREAD_MUTEX_INITIALIZER,
                                      .max_unseen = max_unseen,
                                      .next = listener->connections};
    if (listener->connections)
        listener->connections->previous = connection;
    listener->connections = connection;
    pthread_mutex_unlock(&listener->lock);
    if (listener->options.certificate) {
        connection->certificate = certificate_present(listener->options.certificate, handle);
        handshake_begin(&connection->handshake, listener->waker, handle, socket);
    }
    return connection;
}

// As when libmicrohttpd has itself refused a request that is too long.
static bool has_unread_bytes(int socket)
{
    int count;
    return ioctl(socket, FIONREAD, &count) == 0 && count > 0;
}

// This precedes the closing of the socket, so a sweep never meets a reused descriptor.
static void close_connection(struct io_thread *thread, struct connection *connection)
{
    struct listener *listener = thread->listener;
    certificate_release(thread->last_certificate);
    thread->last_certificate = connection->certificate;
    pthread_mutex_lock(&listener->lock);
    *(connection->previous ? &connection->previous->next : &listener->connections) =
        connection->next;
    if (connection->next)
        connection->next->previous = connection->previous;
    listener->count--;
    pthread_mutex_unlock(&listener->lock);
    if (connection->linger || has_unread_bytes(connection->socket))
        linger_add(listener->linger, connection->socket);
    free(connection);
}

static void notify(void *context, struct MHD_Connection *handle, void **connection,
                   enum MHD_ConnectionNotificationCode event)
{
    struct io_thread *thread = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *connection = open_connection(thread->listener, handle);
        if (!*connection) // no sweep would ever close it
            shutdown(socket_of(handle), SHUT_RDWR);
        return;
    }
    thread->load--;
    if (*connection)
        close_connection(thread, *connection);
}

static void *take_query(void *context, const char *target, struct MHD_Connection *handle)
{
    (void)context;
    struct hidden_query query = query_hide((char *)target);
    struct connection *connection = connection_of(handle);
    if (connection)
        connection->query = query;
    return NULL;
}

static void sleep_for(int64_t time)
{
    struct timespec span = clock_timespec(time);
    nanosleep(&span, NULL);
}

// NULL if the listener is full.
static struct io_thread *least_busy(struct listener *listener)
{
    struct io_thread *least = listener->threads;
    size_t total = 0;
    for (size_t i = 0; i < listener->options.threads; i++) {
        total += listener->threads[i].load;
        least = listener->threads[i].load < least->load ? &listener->threads[i] : least;
    }
    return total < listener->options.max_connections + listener->options.surplus ? least : NULL;
}

// Silent connections must not keep a probe out. Returns how long to wait before looking again.
static int64_t expire_oldest_surplus(struct listener *listener)
{
    struct connection *oldest = NULL;
    pthread_mutex_lock(&listener->lock);
    for (struct connection *each = listener->connections; each; each = each->next)
        oldest = each->surplus && !each->expired ? each : oldest;
    bool due = oldest && clock_now() - oldest->opened > SURPLUS_GRACE;
    if (due)
        sweep_expire(oldest);
    pthread_mutex_unlock(&listener->lock);
    return due ? 100 * MICROSECOND : MILLISECOND;
}

static void deal(struct listener *listener, int socket, const struct sockaddr *peer, socklen_t size)
{
    int64_t deadline = clock_now() + ROOM_TIMEOUT;
    struct io_thread *least;
    while (!(least = least_busy(listener))) {
        if (!listener->accepting || clock_now() > deadline) {
            close(socket);
            return;
        }
        sleep_for(expire_oldest_surplus(listener));
    }
    least->load++;
    if (MHD_add_connection(least->daemon, socket, peer, size) == MHD_NO)
        least->load--;
}

// Such as the whole machine having no descriptor to spare.
static void warn_of_failure(const struct listener *listener, int cause)
{
    cJSON *line = log_begin_rationed(LEVEL_WARN, "cannot accept connections");
    if (!line)
        return;
    cJSON_AddStringToObject(line, "address", listener->address.name);
    cJSON_AddStringToObject(line, "detail", strerror(cause));
    log_end(line);
}

static void *accept_connections(void *argument)
{
    struct listener *listener = argument;
    pthread_setname_np(pthread_self(), "acceptor");
    for (bool warned = false; listener->accepting;) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int socket = accept4(listener->address.socket, (struct sockaddr *)&peer, &size,
                             SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket >= 0) {
            warned = false;
            deal(listener, socket, (struct sockaddr *)&peer, size);
        } else if (errno != ECONNABORTED && errno != EINTR && listener->accepting) {
            if (!warned)
                warn_of_failure(listener, errno);
            warned = true;
            sleep_for(10 * MILLISECOND);
        }
    }
    return NULL;
}

// libmicrohttpd insists on a source of certificates, which certificate_present then replaces.
static int no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities,
                          int authority_count, const gnutls_pk_algorithm_t *algorithms,
                          int algorithm_count, gnutls_pcert_st **chain, unsigned *length,
                          gnutls_privkey_t *key)
{
    (void)session, (void)authorities, (void)authority_count, (void)algorithms;
    (void)algorithm_count, (void)chain, (void)length, (void)key;
    return -1;
}

static bool start_thread(struct listener *listener, struct io_thread *thread)
{
    const struct listener_options *options = &listener->options;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, no_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME |
                     MHD_USE_NO_LISTEN_SOCKET | (options->certificate ? MHD_USE_TLS : 0);
    thread->listener = listener;
    // clang-format off
    thread->daemon = MHD_start_daemon(flags, 0, NULL, NULL, options->handle, options->context,
        MHD_OPTION_NOTIFY_COMPLETED, options->complete, options->context,
        MHD_OPTION_NOTIFY_CONNECTION, notify, thread,
        MHD_OPTION_URI_LOG_CALLBACK, take_query, NULL,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_LIMIT, UINT_MAX, // deal() keeps the limit
        MHD_OPTION_ARRAY, options->certificate ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
    return thread->daemon != NULL;
}

static bool start(struct listener *listener, struct error *error)
{
    if (!address_listen(&listener->address, listener->options.address, error))
        return false;
    for (size_t i = 0; i < listener->options.threads; i++)
        if (!start_thread(listener, &listener->threads[i]))
            return error_invalid(error, "cannot start the I/O threads");
    listener->linger = linger_create(listener->options.lingering);
    listener->waker = listener->options.certificate ? handshake_waker_create() : NULL;
    listener->accepting = true;
    if (listener->linger && (listener->waker || !listener->options.certificate) &&
        !pthread_create(&listener->acceptor, NULL, accept_connections, listener))
        return true;
    listener->accepting = false;
    return error_invalid(error, "cannot start the listener's threads");
}

struct listener *listener_open(const struct listener_options *options, struct error *error)
{
    struct listener *listener =
        calloc(1, sizeof *listener + options->threads * sizeof(struct io_thread));
    if (!listener) {
        error_set(error, ERROR_BUSY, "out of memory");
        return NULL;
    }
    listener->options = *options;
    listener->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (start(listener, error))
        return listener;
    listener_close(listener);
    return NULL;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    if (atomic_exchange(&listener->accepting, false)) {
        shutdown(listener->address.socket, SHUT_RDWR);
        pthread_join(listener->acceptor, NULL);
    }
    address_close(&listener->address);
    handshake_waker_stop(listener->waker);
    for (size_t i = 0; i < listener->options.threads && listener->threads[i].daemon; i++) {
        MHD_stop_daemon(listener->threads[i].daemon);
        certificate_release(listener->threads[i].last_certificate);
    }
    handshake_waker_destroy(listener->waker);
    linger_destroy(listener->linger);
    free(listener);
}

void listener_sweep(struct listener *listener)
{
    pthread_mutex_lock(&listener->lock);
    sweep_connections(listener->connections, &listener->options.pace);
    pthread_mutex_unlock(&listener->lock);
}

size_t listener_connections(const struct listener *listener)
{
    return listener->count;
}

const struct address *listener_address(const struct listener *listener)
{
    return &listener->address;
}
