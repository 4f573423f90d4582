#include "daemon/net/handshake.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct handshake_waker {
    pthread_t thread;
    int epoll, stop_event;
    pthread_mutex_t lock;
    bool active;
    LIST_HEAD(, handshake) suspended;
};

// Under the lock.
static void resume(struct handshake_waker *waker, struct handshake *handshake)
{
    epoll_ctl(waker->epoll, EPOLL_CTL_DEL, handshake->socket, NULL);
    LIST_REMOVE(handshake, link);
    MHD_resume_connection(handshake->handle);
}

static void *resume_when_ready(void *argument)
{
    struct handshake_waker *waker = argument;
    pthread_setname_np(pthread_self(), "handshakes");
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(waker->epoll, &event, 1, -1) != 1)
            continue;
        if (!event.data.ptr)
            return NULL;
        pthread_mutex_lock(&waker->lock);
        resume(waker, event.data.ptr);
        pthread_mutex_unlock(&waker->lock);
    }
}

struct handshake_waker *handshake_waker_create(void)
{
    struct handshake_waker *waker = malloc(sizeof *waker);
    if (!waker)
        return NULL;
    *waker = (struct handshake_waker){.epoll = epoll_create1(EPOLL_CLOEXEC),
                                      .stop_event = eventfd(0, EFD_CLOEXEC),
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .active = true};
    struct epoll_event event = {.events = EPOLLIN};
    if (!epoll_ctl(waker->epoll, EPOLL_CTL_ADD, waker->stop_event, &event) &&
        !pthread_create(&waker->thread, NULL, resume_when_ready, waker))
        return waker;
    handshake_waker_destroy(waker);
    return NULL;
}

void handshake_waker_stop(struct handshake_waker *waker)
{
    if (!waker)
        return;
    eventfd_write(waker->stop_event, 1);
    pthread_join(waker->thread, NULL);
    pthread_mutex_lock(&waker->lock);
    waker->active = false;
    while (!LIST_EMPTY(&waker->suspended))
        resume(waker, LIST_FIRST(&waker->suspended));
    pthread_mutex_unlock(&waker->lock);
}

void handshake_waker_destroy(struct handshake_waker *waker)
{
    if (!waker)
        return;
    close(waker->epoll);
    close(waker->stop_event);
    free(waker);
}

// GnuTLS describes a session only once its handshake is complete.
static bool is_done(struct handshake *handshake)
{
    if (!handshake->done) {
        char *description = gnutls_session_get_desc(handshake->session);
        handshake->done = description != NULL;
        gnutls_free(description);
    }
    return handshake->done;
}

// Passes on the result of a socket call, and its errno.
//
// libmicrohttpd documents suspension only from an access handler or a content reader, and calls
// neither during a handshake. This is as safe as those. GnuTLS is called on the connection's I/O
// thread, from the same place in the event loop and with none of the library's locks held. After it
// returns, as after those, the library looks whether the connection is suspended before it touches
// its epoll state, and has already chosen the next connection to visit.
static ssize_t suspend_if_blocked(struct handshake *handshake, ssize_t result, uint32_t events)
{
    if (result >= 0 || errno != EAGAIN)
        return result;
    if (!is_done(handshake)) {
        struct handshake_waker *waker = handshake->waker;
        struct epoll_event event = {.events = events, .data.ptr = handshake};
        pthread_mutex_lock(&waker->lock);
        if (waker->active && !epoll_ctl(waker->epoll, EPOLL_CTL_ADD, handshake->socket, &event)) {
            MHD_suspend_connection(handshake->handle);
            LIST_INSERT_HEAD(&waker->suspended, handshake, link);
        }
        pthread_mutex_unlock(&waker->lock);
    }
    errno = EAGAIN;
    return result;
}

static ssize_t pull(gnutls_transport_ptr_t context, void *bytes, size_t size)
{
    struct handshake *handshake = context;
    return suspend_if_blocked(handshake, recv(handshake->socket, bytes, size, 0), EPOLLIN);
}

static ssize_t push(gnutls_transport_ptr_t context, const giovec_t *parts, int count)
{
    struct handshake *handshake = context;
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    return suspend_if_blocked(handshake, sendmsg(handshake->socket, &message, MSG_NOSIGNAL),
                              EPOLLOUT);
}

void handshake_begin(struct handshake *handshake, struct handshake_waker *waker,
                     struct MHD_Connection *handle, int socket)
{
    gnutls_session_t session =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    *handshake = (struct handshake){waker, handle, session, .socket = socket};
    gnutls_transport_set_ptr(session, handshake);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_vec_push_function(session, push);
}
