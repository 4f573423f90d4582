// Sorts keys that lie in memory shared with a daemon on this node: cc -o share share.c && ./share
// 8080
#define _GNU_SOURCE 1 // NOLINT: for memfd_create and its seals
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

enum { COUNT = 6, SIZE = 4096 };
static char reply[8192];

static int dial(const struct sockaddr *address, socklen_t size)
{
    int link = socket(address->sa_family, SOCK_STREAM, 0);
    if (link < 0 || connect(link, address, size) != 0)
        err(1, "cannot reach the daemon");
    return link;
}

// Makes a request that has no body, and returns what follows `wanted` in the reply.
static const char *call(uint16_t port, const char *request, const char *wanted)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int link = dial((struct sockaddr *)&address, sizeof address);
    dprintf(link, "%s HTTP/1.0\r\nContent-Type: application/octet-stream\r\n\r\n", request);
    ssize_t length = recv(link, reply, sizeof reply - 1, MSG_WAITALL);
    reply[length > 0 ? length : 0] = '\0';
    close(link);
    const char *found = strstr(reply, wanted);
    if (!found)
        errx(1, "expected %s in this reply:\n%s", wanted, reply);
    return found + strlen(wanted);
}

// The region lasts as long as the connection that this returns.
static int share(uint16_t port, int memory, char id[static 64])
{
    struct sockaddr_un address = {.sun_family = AF_UNIX}; // an abstract name follows a zero byte
    sscanf(call(port, "GET /v1/info", "\"share_socket\":\"@"), "%106[^\"]", address.sun_path + 1);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    int link = dial((struct sockaddr *)&address, (socklen_t)size);

    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof memory)] = {0};
    struct iovec line = {"{}\n", 3};
    struct msghdr message = {.msg_iov = &line,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof memory), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &memory, sizeof memory);
    char answer[1024] = "";
    if (sendmsg(link, &message, MSG_NOSIGNAL) < 0 || read(link, answer, sizeof answer - 1) < 0 ||
        sscanf(answer, "{\"region\":\"%63[^\"]", id) != 1)
        errx(1, "the daemon did not take the memory: %s", answer);
    return link;
}

// Share once, and use the region for many jobs. The link closes as the process ends.
static void *make_region(uint16_t port, char id[64])
{
    int memory = memfd_create("keys", MFD_ALLOW_SEALING);
    if (memory < 0 || fallocate(memory, 0, 0, SIZE) || fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK))
        err(1, "cannot make the memory");
    void *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (bytes == MAP_FAILED)
        err(1, "cannot map the memory");
    share(port, memory, id);
    return bytes;
}

int main(int argc, char **argv)
{
    uint16_t port = argc > 1 ? (uint16_t)strtoul(argv[1], NULL, 10) : 8080;
    char input[64], output[64], job[256];
    float *keys = make_region(port, input);
    const uint32_t *indices = make_region(port, output); // apart, where no device can reach them

    memcpy(keys, (float[COUNT]){2.5F, -1, 7, 0.5F, -1, 3}, COUNT * sizeof *keys);
    snprintf(job, sizeof job, "POST /v1/argsort?dtype=float32&input=%s:0:%zu&output=%s:0:%d", input,
             COUNT * sizeof *keys, output, SIZE);
    size_t length = strtoul(call(port, job, "Argsortd-Output-Length:"), NULL, 10);
    for (size_t i = 0; i < length / sizeof *indices; i++)
        printf("keys[%u] = %g\n", indices[i], keys[indices[i]]);
    return 0;
}
