#include "daemon/shm/client.h"

#include "daemon/log/log.h"
#include "daemon/net/problem.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

bool share_client_open(struct share_client *client, int socket, int64_t deadline)
{
    *client = (struct share_client){socket, deadline, .memfd = -1,
                                    .line = malloc(SHARE_CLIENT_LONGEST_LINE + 1)};
    if (!client->line)
        close(socket);
    return client->line != NULL;
}

static void drop_greeting(struct share_client *client)
{
    if (client->memfd >= 0)
        close(client->memfd);
    client->memfd = -1;
    free(client->line);
    client->line = NULL;
}

// Unread bytes would reset the connection, and could carry its other end, which would keep it open.
static void stop_reading(const struct share_client *client)
{
    char bin[4096];
    shutdown(client->socket, SHUT_RD);
    while (recv(client->socket, bin, sizeof bin, 0) > 0)
        continue;
}

// The line goes out first, so that whoever finds the region gone can read why.
void share_client_close(struct share_client *client, struct regions *regions)
{
    struct error error;
    if (client->region && !region_check_intact(client->region, &error))
        share_client_refuse(client, error.code, error.detail);
    if (client->region)
        regions_end(regions, client->region);
    drop_greeting(client);
    stop_reading(client);
    close(client->socket);
}

// A new socket's buffer has room for a line.
static bool send_line(const struct share_client *client, const char *text)
{
    struct iovec parts[] = {{(void *)text, strlen(text)}, {"\n", 1}};
    return sendmsg(client->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                   MSG_NOSIGNAL) > 0;
}

bool share_client_refuse(const struct share_client *client, enum error_code code,
                         const char *detail)
{
    char *problem = problem_print(code, detail);
    if (problem)
        send_line(client, problem);
    cJSON_free(problem);
    cJSON *line = log_begin_rationed(LEVEL_INFO, client->region ? "a region was ended"
                                                                : "a region was refused");
    if (line) {
        cJSON_AddNumberToObject(line, "status", error_infos[code].status);
        cJSON_AddStringToObject(line, "detail", detail);
        log_end(line);
    }
    return false;
}

// The kernel closes the descriptors that the control buffer has no room for.
static ssize_t receive(struct share_client *client)
{
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(int))];
    struct iovec room = {client->line + client->length, SHARE_CLIENT_LONGEST_LINE - client->length};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(client->socket, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == sizeof control) {
        if (client->memfd >= 0) {
            close(client->memfd);
            client->too_many = true;
        }
        memcpy(&client->memfd, CMSG_DATA(header), sizeof client->memfd);
    }
    client->too_many |= size > 0 && (message.msg_flags & MSG_CTRUNC);
    return size;
}

static bool check_line(const struct share_client *client, struct share_policy *policy, bool *direct)
{
    cJSON *greeting = cJSON_ParseWithOpts(client->line, NULL, true);
    const cJSON *field = cJSON_GetObjectItemCaseSensitive(greeting, "token");
    const char *sent = cJSON_GetStringValue(field);
    bool formed = strlen(client->line) == client->length && cJSON_IsObject(greeting) &&
                  (!field || sent || cJSON_IsNull(field));
    bool allowed = !policy->tokens || (sent && tokens_include(policy->tokens, text_of(sent)));
    *direct = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(greeting, "direct"));
    cJSON_Delete(greeting);
    if (!formed)
        return share_client_refuse(client, ERROR_INVALID,
                                   "the line must be {} or {\"token\":\"TOKEN\"}");
    return allowed || share_client_refuse(client, ERROR_UNAUTHORIZED,
                                          "the line's token is missing, or is not this daemon's");
}

static bool answer(struct share_client *client, struct share_policy *policy)
{
    bool direct;
    if (!check_line(client, policy, &direct))
        return false;
    if (client->memfd < 0 || client->too_many)
        return share_client_refuse(client, ERROR_INVALID,
                                   "exactly one descriptor must come with the line, by SCM_RIGHTS");
    if (policy->draining)
        return share_client_refuse(client, ERROR_NOT_READY, "the daemon is draining");
    struct error error;
    client->region = regions_add(policy->regions, client->memfd, direct, &error);
    if (!client->region)
        return share_client_refuse(client, error.code, error.detail);
    drop_greeting(client);
    stop_reading(client);
    char text[128];
    snprintf(text, sizeof text, "{\"region\":\"%s\",\"size\":%zu}", client->region->id,
             client->region->buffer.capacity);
    return send_line(client, text);
}

bool share_client_listen(struct share_client *client, struct share_policy *policy)
{
    ssize_t size = receive(client);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR;
    if (size == 0)
        return client->length &&
               share_client_refuse(client, ERROR_INVALID, "the line must end with a newline");
    char *end = memchr(client->line + client->length, '\n', (size_t)size);
    client->length += (size_t)size;
    if (!end)
        return client->length < SHARE_CLIENT_LONGEST_LINE ||
               share_client_refuse(client, ERROR_INVALID, "the line is longer than 4,096 bytes");
    *end = '\0';
    client->length = (size_t)(end - client->line);
    return answer(client, policy);
}
