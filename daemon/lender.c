#include "daemon/lender.h"

#include "daemon/log.h"
#include "daemon/problem.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

bool lender_open(struct lender *lender, int socket, int64_t deadline)
{
    *lender =
        (struct lender){socket, deadline, .memfd = -1, .line = malloc(LENDER_LONGEST_LINE + 1)};
    if (!lender->line)
        close(socket);
    return lender->line != NULL;
}

static void drop_greeting(struct lender *lender)
{
    if (lender->memfd >= 0)
        close(lender->memfd);
    lender->memfd = -1;
    free(lender->line);
    lender->line = NULL;
}

// Unread bytes would reset the connection, and could carry its other end, which would keep it open.
static void stop_reading(const struct lender *lender)
{
    char bin[4096];
    shutdown(lender->socket, SHUT_RD);
    while (recv(lender->socket, bin, sizeof bin, 0) > 0)
        continue;
}

// The line goes out first, so that whoever finds the region gone can read why.
void lender_close(struct lender *lender, struct regions *regions)
{
    struct error error;
    if (lender->region && !region_check_sound(lender->region, &error))
        lender_refuse(lender, error.code, error.detail);
    if (lender->region)
        regions_end(regions, lender->region);
    drop_greeting(lender);
    stop_reading(lender);
    close(lender->socket);
}

// A new socket's buffer has room for a line.
static bool send_line(const struct lender *lender, const char *text)
{
    struct iovec parts[] = {{(void *)text, strlen(text)}, {"\n", 1}};
    return sendmsg(lender->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                   MSG_NOSIGNAL) > 0;
}

bool lender_refuse(const struct lender *lender, enum error_code code, const char *detail)
{
    char *problem = problem_print(code, detail);
    if (problem)
        send_line(lender, problem);
    cJSON_free(problem);
    cJSON *line = log_begin_rationed(LEVEL_INFO, lender->region ? "a region was ended"
                                                                : "a region was refused");
    if (line) {
        cJSON_AddNumberToObject(line, "status", error_infos[code].status);
        cJSON_AddStringToObject(line, "detail", detail);
        log_end(line);
    }
    return false;
}

// The kernel closes the descriptors that the control buffer has no room for.
static ssize_t receive(struct lender *lender)
{
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(int))];
    struct iovec room = {lender->line + lender->length, LENDER_LONGEST_LINE - lender->length};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(lender->socket, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == sizeof control) {
        if (lender->memfd >= 0) {
            close(lender->memfd);
            lender->too_many = true;
        }
        memcpy(&lender->memfd, CMSG_DATA(header), sizeof lender->memfd);
    }
    lender->too_many |= size > 0 && (message.msg_flags & MSG_CTRUNC);
    return size;
}

static bool check_line(const struct lender *lender, struct server *server, bool *direct)
{
    cJSON *greeting = cJSON_ParseWithOpts(lender->line, NULL, true);
    const cJSON *field = cJSON_GetObjectItemCaseSensitive(greeting, "token");
    const char *sent = cJSON_GetStringValue(field);
    bool formed = strlen(lender->line) == lender->length && cJSON_IsObject(greeting) &&
                  (!field || sent || cJSON_IsNull(field));
    bool allowed = server_admits(server, sent);
    *direct = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(greeting, "direct"));
    cJSON_Delete(greeting);
    if (!formed)
        return lender_refuse(lender, ERROR_INVALID, "the line must be {} or {\"token\":\"TOKEN\"}");
    return allowed || lender_refuse(lender, ERROR_UNAUTHORIZED,
                                    "the line's token is missing, or is not this daemon's");
}

static bool answer(struct lender *lender, struct server *server)
{
    bool direct;
    if (!check_line(lender, server, &direct))
        return false;
    if (lender->memfd < 0 || lender->too_many)
        return lender_refuse(lender, ERROR_INVALID,
                             "exactly one descriptor must come with the line, by SCM_RIGHTS");
    if (server->state == SERVER_DRAINING)
        return lender_refuse(lender, ERROR_NOT_READY, "the daemon is draining");
    struct error error;
    lender->region = regions_add(&server->regions, lender->memfd, direct, &error);
    if (!lender->region)
        return lender_refuse(lender, error.code, error.detail);
    drop_greeting(lender);
    stop_reading(lender);
    char text[128];
    snprintf(text, sizeof text, "{\"region\":\"%s\",\"size\":%zu}", lender->region->id,
             lender->region->buffer.capacity);
    return send_line(lender, text);
}

bool lender_listen(struct lender *lender, struct server *server)
{
    ssize_t size = receive(lender);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR;
    if (size == 0)
        return lender->length &&
               lender_refuse(lender, ERROR_INVALID, "the line must end with a newline");
    char *end = memchr(lender->line + lender->length, '\n', (size_t)size);
    lender->length += (size_t)size;
    if (!end)
        return lender->length < LENDER_LONGEST_LINE ||
               lender_refuse(lender, ERROR_INVALID, "the line is longer than 4,096 bytes");
    *end = '\0';
    lender->length = (size_t)(end - lender->line);
    return answer(lender, server);
}
