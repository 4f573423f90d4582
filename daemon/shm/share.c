#include "daemon/shm/share.h"

#include "core/base/clock.h"
#include "core/base/machine.h"
#include "daemon/shm/bus_errors.h"
#include "daemon/shm/client.h"
#include "daemon/shm/interrupter.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TICK_MS = 50, MAX_CLIENTS = REGIONS_MAX + SHARE_MAX_WAITING };
enum { POLLED_LISTENER, POLLED_EVENT, POLLED_CLIENTS };

struct share {
    struct share_policy *policy;
    struct address address;
    pthread_t thread;
    atomic_bool open;
    // On while descriptors that callers sent may be closed, as a socket's close can linger for
    // ever.
    struct interrupter interrupter;
    size_t max_waiting;
    atomic_size_t waiting;
    size_t count;
    struct share_client clients[MAX_CLIENTS];
    struct pollfd polled[POLLED_CLIENTS + MAX_CLIENTS];
};

static void remove_client(struct share *share, size_t index)
{
    share->waiting -= !share->clients[index].region;
    share_client_close(&share->clients[index], share->policy->regions);
    share->clients[index] = share->clients[--share->count];
}

// Silent connections cannot keep a caller out.
static void push_out_oldest(struct share *share)
{
    size_t oldest = SIZE_MAX;
    for (size_t i = 0; i < share->count; i++)
        if (!share->clients[i].region &&
            (oldest == SIZE_MAX || share->clients[i].deadline < share->clients[oldest].deadline))
            oldest = i;
    share_client_refuse(&share->clients[oldest], ERROR_BUSY,
                        "too many connections have yet to send their lines");
    remove_client(share, oldest);
}

static void accept_client(struct share *share)
{
    int socket = accept4(share->address.socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) { // such as for want of a descriptor
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        return;
    }
    interrupter_set(&share->interrupter, true);
    if (share->waiting == share->max_waiting)
        push_out_oldest(share);
    int64_t deadline = clock_now() + share->policy->stall_timeout;
    if (share_client_open(&share->clients[share->count], socket, deadline)) {
        share->count++;
        share->waiting++;
    }
    interrupter_set(&share->interrupter, false);
}

// False if the connection is to be closed.
static bool tend(struct share *share, struct share_client *client, bool stirred)
{
    if (client->region)
        return !stirred && region_check_intact(client->region, &(struct error){0});
    bool kept = !stirred || share_client_listen(client, share->policy);
    share->waiting -= client->region != NULL;
    if (kept && !client->region && clock_now() > client->deadline)
        return share_client_refuse(client, ERROR_STALLED,
                                   "the line did not come within --stall-timeout");
    return kept;
}

// A region's connection is polled only for its end.
static void serve_once(struct share *share)
{
    struct regions *regions = share->policy->regions;
    struct pollfd *polled = share->polled + POLLED_CLIENTS;
    share->polled[POLLED_LISTENER] = (struct pollfd){share->address.socket, POLLIN, 0};
    share->polled[POLLED_EVENT] = (struct pollfd){regions->unused_event, POLLIN, 0};
    for (size_t i = 0; i < share->count; i++)
        polled[i] =
            (struct pollfd){share->clients[i].socket, share->clients[i].region ? 0 : POLLIN, 0};
    poll(share->polled, POLLED_CLIENTS + share->count, share->count ? TICK_MS : -1);

    interrupter_set(&share->interrupter, share->waiting > 0);
    for (size_t i = share->count; i-- > 0;)
        if (!tend(share, &share->clients[i], polled[i].revents))
            remove_client(share, i);
    interrupter_set(&share->interrupter, false);
    regions_unmap_unused(regions);
    if (share->polled[POLLED_LISTENER].revents)
        accept_client(share);
}

static void *serve(void *argument)
{
    struct share *share = argument;
    struct regions *regions = share->policy->regions;
    pthread_setname_np(pthread_self(), "share");
    while (share->open)
        serve_once(share);
    interrupter_set(&share->interrupter, true);
    while (share->count)
        remove_client(share, 0);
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

struct share *share_open(struct share_policy *policy, const struct address *http,
                         size_t max_waiting, struct error *error)
{
    struct share *share = calloc(1, sizeof *share);
    if (!share) {
        error_out_of_memory(error);
        return NULL;
    }
    share->policy = policy;
    share->max_waiting = max_waiting;
    policy->regions->unused_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (listen_beside(&share->address, http, error)) {
        share->open = true;
        if (policy->regions->unused_event >= 0 && bus_errors_catch(policy->regions) &&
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
    int event = share->policy->regions->unused_event;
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
