#include "daemon/net/address.h"

#include "api/text/text.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define UNIX_PREFIX "unix:"

// Returns why it could not, or NULL.
static const char *bind_and_listen(struct address *address, const struct sockaddr *where,
                                   socklen_t size)
{
    int fd = socket(where->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, where, size) == 0 && listen(fd, SOMAXCONN) == 0) {
        address->socket = fd;
        return NULL;
    }
    const char *cause = strerror(errno);
    if (fd >= 0)
        close(fd);
    return cause;
}

// A daemon that was killed leaves its socket's file behind.
static void remove_if_stale(const struct sockaddr_un *where)
{
    struct stat status;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (lstat(where->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(fd, (const struct sockaddr *)where, sizeof *where) != 0 && errno == ECONNREFUSED)
        unlink(where->sun_path);
    close(fd);
}

static const char *listen_unix(struct address *address, const char *path)
{
    struct sockaddr_un where = {.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof where.sun_path)
        return "the path must be 1 to 107 bytes long";
    memcpy(where.sun_path, path, strlen(path));
    snprintf(address->name, sizeof address->name, "%s", path);
    address->is_unix = address->is_local = true;
    remove_if_stale(&where);
    return bind_and_listen(address, (struct sockaddr *)&where, sizeof where);
}

static void name_bound(struct address *address)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[INET6_ADDRSTRLEN + 16] = "", port[8] = "";
    getsockname(address->socket, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(address->name, sizeof address->name, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
             port);
    address->is_local = text_starts_with(text_of(host), "127.") || strcmp(host, "::1") == 0;
}

static const char *listen_tcp(struct address *address, const char *text)
{
    const char *colon = strrchr(text, ':');
    char host[NI_MAXHOST], *end;
    if (!colon || strtoul(colon + 1, &end, 10) > UINT16_MAX || *end || end == colon + 1)
        return "expected HOST:PORT or unix:PATH";
    int bracket = *text == '[' && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracket, text + bracket);

    struct addrinfo *found, hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    int status = getaddrinfo(*host ? host : NULL, colon + 1, &hints, &found);
    if (status)
        return gai_strerror(status);
    const char *cause = bind_and_listen(address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    if (!cause)
        name_bound(address);
    return cause;
}

bool address_listen(struct address *address, const char *text, struct error *error)
{
    *address = (struct address){.socket = -1};
    const char *cause = text_starts_with(text_of(text), UNIX_PREFIX)
                            ? listen_unix(address, text + strlen(UNIX_PREFIX))
                            : listen_tcp(address, text);
    return !cause ||
           error_invalid(error, "cannot listen on %s: %s", quote(text_of(text)).text, cause);
}

bool address_listen_abstract(struct address *address, const char *name, struct error *error)
{
    *address = (struct address){.socket = -1, .is_local = true};
    struct sockaddr_un where = {.sun_family = AF_UNIX};
    snprintf(where.sun_path + 1, sizeof where.sun_path - 1, "%s", name + 1);
    snprintf(address->name, sizeof address->name, "%s", name);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(where.sun_path + 1);
    const char *cause = bind_and_listen(address, (struct sockaddr *)&where, (socklen_t)size);
    return !cause || error_invalid(error, "cannot listen on %s: %s", name, cause);
}

void address_close(struct address *address)
{
    if (address->socket < 0)
        return;
    close(address->socket);
    if (address->is_unix)
        unlink(address->name);
    address->socket = -1;
}
