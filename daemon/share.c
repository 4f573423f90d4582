#include "daemon/share.h"

#include "core/clock.h"
#include "core/machine.h"
#include "daemon/bus_errors.h"
#include "daemon/interrupter.h"
#include "daemon/lender.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TICK_MS = 50, MOST_LENDERS = REGIONS_MOST + SHARE_MOST_WAITING };
enum { POLLED_LISTENER, POLLED_EVENT, POLLED_LENDERS };

struct share {
    struct server *server;
    struct address address;
    pthread_t thread;
    atomic_bool open;
    // On while descriptors that callers sent may be closed, as a socket's close can linger for
    // ever.
    struct interrupter interrupter;
    size_t most_waiting;
    atomic_size_t waiting;
    size_t count;
    struct lender lenders[MOST_LENDERS];
    struct pollfd polled[POLLED_LENDERS + MOST_LENDERS];
};

static void remove_lender(struct share *share, size_t index)
{
    share->waiting -= !share->lenders[index].region;
    lender_close(&share->lenders[index], &share->server->regions);
    share->lenders[index] = share->lenders[--share->count];
}

// Silent connections cannot keep a caller out.
static void push_out_oldest(struct share *share)
{
    size_t oldest = SIZE_MAX;
    for (size_t i = 0; i < share->count; i++)
        if (!share->lenders[i].region &&
            (oldest == SIZE_MAX || share->lenders[i].deadline < share->lenders[oldest].deadline))
            oldest = i;
    lender_refuse(&share->lenders[oldest], ERROR_BUSY,
                  "too many connections have yet to send their lines");
    remove_lender(share, oldest);
}

static void accept_lender(struct share *share)
{
    int socket = accept4(share->address.socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) { // such as for want of a descriptor
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        return;
    }
    interrupter_set(&share->interrupter, true);
    if (share->waiting == share->most_waiting)
        push_out_oldest(share);
    int64_t deadline = clock_now() + share->server->config.pace.stall_timeout;
    if (lender_open(&share->lenders[share->count], socket, deadline)) {
        share->count++;
        share->waiting++;
    }
    interrupter_set(&share->interrupter, false);
}

// False if the connection is to be closed.
static bool tend(struct share *share, struct lender *lender, bool stirred)
{
    if (lender->region)
        return !stirred && region_check_sound(lender->region, &(struct error){0});
    bool kept = !stirred || lender_listen(lender, share->server);
    share->waiting -= lender->region != NULL;
    if (kept && !lender->region && clock_now() > lender->deadline)
        return lender_refuse(lender, ERROR_STALLED, "the line did not come within --stall-timeout");
    return kept;
}

// A region's connection is polled only for its end.
static void serve_once(struct share *share)
{
    struct regions *regions = &share->server->regions;
    struct pollfd *polled = share->polled + POLLED_LENDERS;
    share->polled[POLLED_LISTENER] = (struct pollfd){share->address.socket, POLLIN, 0};
    share->polled[POLLED_EVENT] = (struct pollfd){regions->unused_event, POLLIN, 0};
    for (size_t i = 0; i < share->count; i++)
        polled[i] =
            (struct pollfd){share->lenders[i].socket, share->lenders[i].region ? 0 : POLLIN, 0};
    poll(share->polled, POLLED_LENDERS + share->count, share->count ? TICK_MS : -1);

    interrupter_set(&share->interrupter, share->waiting > 0);
    for (size_t i = share->count; i-- > 0;)
        if (!tend(share, &share->lenders[i], polled[i].revents))
            remove_lender(share, i);
    interrupter_set(&share->interrupter, false);
    regions_unmap_unused(regions);
    if (share->polled[POLLED_LISTENER].revents)
        accept_lender(share);
}

static void *serve(void *argument)
{
    struct share *share = argument;
    struct regions *regions = &share->server->regions;
    pthread_setname_np(pthread_self(), "share");
    while (share->open)
        serve_once(share);
    interrupter_set(&share->interrupter, true);
    while (share->count)
        remove_lender(share, 0);
    interrupter_close(&share->interrupter);
    for (; regions->count; regions_unmap_unused(regions))
        poll(&(struct pollfd){regions->unused_event, POLLIN, 0}, 1, TICK_MS);
    return NULL;
}

static bool listen_beside(struct address *address, const struct address *http, struct error *error)
{
    char text[sizeof http->name + 16];
    if (http->is_unix)
        snprintf(text, sizeof text, "unix:%s.share", http->name);
    else
        snprintf(text, sizeof text, "@argsortd-%016" PRIx64, thread_random());
    return (http->is_unix ? address_listen : address_listen_abstract)(address, text, error) &&
           fcntl(address->socket, F_SETFL, O_NONBLOCK) == 0;
}

struct share *share_open(struct server *server, const struct address *http, size_t most_waiting,
                         struct error *error)
{
    struct share *share = calloc(1, sizeof *share);
    if (!share) {
        error_out_of_memory(error);
        return NULL;
    }
    share->server = server;
    share->most_waiting = most_waiting;
    server->regions.unused_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (listen_beside(&share->address, http, error)) {
        share->open = true;
        if (server->regions.unused_event >= 0 && bus_errors_catch(&server->regions) &&
            !pthread_create(&share->thread, NULL, serve, share))
            return share;
        share->open = error_set(error, ERROR_BUSY, "cannot start the share socket's thread");
    }
    share_close(share);
    return NULL;
}

void share_close(struct share *share)
{
    if (!share)
        return;
    int event = share->server->regions.unused_event;
    if (atomic_exchange(&share->open, false)) {
        eventfd_write(event, 1);
        pthread_join(share->thread, NULL);
    }
    address_close(&share->address);
    close(event);
    free(share);
}

const char *share_name(const struct share *share)
{
    return share->address.name;
}

size_t share_waiting(const struct share *share)
{
    return share ? share->waiting : 0;
}
