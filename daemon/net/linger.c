#include "daemon/net/linger.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT (30 * SECOND)

enum { TICK_MS = 1000 };

struct lingerer {
    pthread_t thread;
    int inbox[2]; // a pipe of descriptors
    size_t capacity;
    atomic_size_t held; // counts those in the inbox too
    size_t count;
    struct pollfd sockets[1 + LINGER_MAX_SOCKETS]; // the first is the inbox
    int64_t deadlines[1 + LINGER_MAX_SOCKETS];
    char bin[256 * KIB];
};

// False once the inbox is closed.
static bool admit(struct lingerer *linger)
{
    int socket;
    if (read(linger->inbox[0], &socket, sizeof socket) != sizeof socket)
        return false;
    linger->sockets[linger->count] = (struct pollfd){socket, POLLIN, 0};
    linger->deadlines[linger->count++] = clock_now() + TIMEOUT;
    return true;
}

// On TCP, MSG_TRUNC drops the bytes without copying them.
static bool has_ended(struct lingerer *linger, int socket)
{
    ssize_t size = recv(socket, linger->bin, sizeof linger->bin, MSG_DONTWAIT | MSG_TRUNC);
    return size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
}

static void *discard_input(void *argument)
{
    struct lingerer *linger = argument;
    pthread_setname_np(pthread_self(), "linger");
    for (bool open = true; open;) {
        poll(linger->sockets, linger->count, linger->count > 1 ? TICK_MS : -1);
        open = !linger->sockets[0].revents || admit(linger);
        int64_t now = clock_now();
        for (size_t i = linger->count - 1; i > 0; i--) {
            struct pollfd *socket = &linger->sockets[i];
            if (!open || now > linger->deadlines[i] ||
                (socket->revents && has_ended(linger, socket->fd))) {
                close(socket->fd);
                linger->held--;
                *socket = linger->sockets[--linger->count];
                linger->deadlines[i] = linger->deadlines[linger->count];
            }
        }
    }
    return NULL;
}

struct lingerer *linger_create(size_t capacity)
{
    struct lingerer *linger = calloc(1, sizeof *linger);
    if (linger && pipe2(linger->inbox, O_CLOEXEC) == 0) {
        linger->capacity = capacity;
        linger->sockets[linger->count++] = (struct pollfd){linger->inbox[0], POLLIN, 0};
        if (pthread_create(&linger->thread, NULL, discard_input, linger) == 0)
            return linger;
        close(linger->inbox[0]);
        close(linger->inbox[1]);
    }
    free(linger);
    return NULL;
}

void linger_destroy(struct lingerer *linger)
{
    if (!linger)
        return;
    close(linger->inbox[1]);
    pthread_join(linger->thread, NULL);
    close(linger->inbox[0]);
    free(linger);
}

void linger_add(struct lingerer *linger, int socket)
{
    int copy = linger->held++ < linger->capacity ? dup(socket) : -1;
    shutdown(socket, SHUT_WR);
    if (copy >= 0 && write(linger->inbox[1], &copy, sizeof copy) == sizeof copy)
        return;
    if (copy >= 0)
        close(copy);
    linger->held--;
}
